package tui

import (
	"context"
	"math"
	"slices"

	tea "charm.land/bubbletea/v2"
)

type tab int

const (
	overviewTab tab = iota
	reportTab
	benchmarkTab
	historyTab
	peaksTab
	tabCount
)

var tabNames = [tabCount]string{"Overview", "Report", "Benchmark", "History", "Peaks"}

// model is the state of the screen. Only Bubble Tea's loop touches it.
type model struct {
	Config
	ctx   context.Context
	board *board
	frame frame

	width, height int
	tab           tab
	chosen        string // a device's id, which stays when rows come and go
	top           int    // the first row in sight
	offsets       [tabCount]int
	page          int // the lines that the pane showed last
	zoomed        bool
	frozen        bool

	history    job
	benchmarks map[int]*job

	users userNames
}

func newModel(ctx context.Context, config Config, b *board) *model {
	return &model{Config: config, ctx: ctx, board: b, benchmarks: map[int]*job{}}
}

func (m *model) Init() tea.Cmd { return m.nextFrame }

func (m *model) nextFrame() tea.Msg { return m.board.next(m.ctx) }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case frame:
		if !m.frozen {
			m.frame = message
		}
		return m, m.nextFrame
	case jobDone:
		*message.job = job{text: message.text, err: message.err}
	case tea.KeyPressMsg:
		return m, m.press(message.String())
	}
	return m, nil
}

func (m *model) press(key string) tea.Cmd {
	switch key {
	case "q", "Q", "ctrl+c":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "1", "2", "3", "4", "5":
		return m.turnTo(tab(key[0] - '1'))
	case "tab", "right", "l":
		return m.turnTo((m.tab + 1) % tabCount)
	case "shift+tab", "left", "h":
		return m.turnTo((m.tab + tabCount - 1) % tabCount)
	case "down", "j":
		m.step(1)
	case "up", "k":
		m.step(-1)
	case "end", "G":
		m.step(math.MaxInt32)
	case "home", "g":
		m.step(-math.MaxInt32)
	case "pgdown", "space":
		m.offsets[m.tab] += max(1, m.page-1)
	case "pgup":
		m.offsets[m.tab] -= max(1, m.page-1)
	case "p":
		m.frozen = !m.frozen
	case "f":
		m.frozen = false
		signal(m.board.skip)
	default:
		return m.pressOnTab(key)
	}
	return nil
}

func (m *model) pressOnTab(key string) tea.Cmd {
	switch {
	case m.tab == overviewTab && (key == "enter" || key == "esc"):
		m.zoomed, m.offsets[overviewTab] = key == "enter" && !m.zoomed, 0
	case m.tab == benchmarkTab && key == "b":
		return m.startBenchmark()
	case m.tab == benchmarkTab && key == "esc":
		m.stopBenchmark()
	case m.tab == historyTab && key == "r":
		return m.readHistory()
	}
	return nil
}

func (m *model) turnTo(t tab) tea.Cmd {
	if m.tab = t; t == historyTab {
		return m.readHistory()
	}
	return nil
}

// step moves among the GPUs where one is chosen, and else scrolls. View bounds the offsets.
func (m *model) step(by int) {
	rows := m.frame.rows
	if (m.tab != overviewTab && m.tab != benchmarkTab) || len(rows) < 2 {
		m.offsets[m.tab] += by
		return
	}
	m.chosen, m.offsets[m.tab] = rows[max(0, min(m.cursor()+by, len(rows)-1))].device.ID(), 0
}

func (m *model) cursor() int {
	return max(0, slices.IndexFunc(m.frame.rows, func(r row) bool { return r.device.ID() == m.chosen }))
}
