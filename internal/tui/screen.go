package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.screen(), "\n"))
	view.AltScreen = true
	return view
}

// screen returns exactly as many lines as the terminal has, none of them wider.
func (m *model) screen() []string {
	if m.width <= 0 || m.height <= 0 {
		return nil
	}
	height := max(0, m.height-2)
	fixed, scrolling := m.body(height)
	m.page = max(0, height-len(fixed))
	offset := max(0, min(m.offsets[m.tab], len(scrolling)-m.page))
	m.offsets[m.tab] = offset

	body := slices.Concat(fixed, scrolling[offset:], make([]string, height))[:height]
	lines := slices.Concat([]string{m.header()}, body, []string{m.footer(len(scrolling) - offset - m.page)})[:m.height]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	return lines
}

func (m *model) body(height int) (fixed, scrolling []string) {
	switch {
	case m.tab == historyTab:
		return nil, m.historyPane()
	case m.tab == reportTab && m.Replay != nil:
		return nil, m.reportPane(selected(m.GPUs, m.Replay.Reports, func(g report.GPU) int { return g.Identity.Index }))
	case m.frame.err != nil: // old readings must not pass for live ones
		return nil, styled(red, flow("The GPUs cannot be read: "+m.frame.err.Error()+". Trying again.", m.width))
	case m.tab == benchmarkTab:
		return m.benchmarkPane()
	case len(m.frame.rows) == 0:
		return nil, flow("None of the selected GPUs is here now.", m.width)
	case m.tab == peaksTab:
		return m.peaks()
	case m.tab == reportTab:
		var gpus []report.GPU
		for _, s := range m.show(m.frame.rows) {
			gpus = append(gpus, s.GPU)
		}
		return nil, m.reportPane(gpus)
	}
	return m.overview(height)
}

func (m *model) reportPane(gpus []report.GPU) []string {
	return flowReport(render.TextAt(m.width, report.OfGPUs(gpus)), m.width)
}

func (m *model) header() string {
	var tabs string
	for t, name := range tabNames {
		if tab(t) == m.tab {
			tabs += reverse.Bold(true).Render(fmt.Sprintf("[%d %s]", t+1, name))
		} else {
			tabs += fmt.Sprintf(" %s %s ", faint.Render(fmt.Sprint(t+1)), name)
		}
	}
	status := m.status()
	room := m.width - ansi.StringWidth(tabs+status)
	if room < 0 {
		tabs = reverse.Bold(true).Render(fmt.Sprintf("[%d %s]", m.tab+1, tabNames[m.tab]))
	}
	if subject := m.subject(); ansi.StringWidth(subject) < room {
		status = faint.Render(subject) + " " + status
	}
	return spread(tabs, status, m.width)
}

func (m *model) subject() string {
	switch {
	case m.Replay != nil:
		return clean(filepath.Base(m.Replay.Path))
	case len(m.frame.rows) > 0 && m.frame.rows[0].device.Driver != "":
		return clean("driver " + m.frame.rows[0].device.Driver)
	}
	return ""
}

func (m *model) status() string {
	badge := yellow.Reverse(true).Bold(true)
	switch {
	case m.Replay != nil && m.frozen:
		return badge.Render(" REPLAY, FROZEN ")
	case m.Replay != nil && m.frame.length == 0:
		return badge.Render(" REPLAY ") + " whole"
	case m.Replay != nil:
		return badge.Render(" REPLAY ") + " " + stopwatch(m.frame.at) + "/" + stopwatch(m.frame.length)
	case m.frozen:
		return badge.Render(" FROZEN ")
	case m.frame.err != nil:
		return red.Reverse(true).Bold(true).Render(" DOWN ")
	}
	return green.Render("live ")
}

func stopwatch(d time.Duration) string {
	if d >= time.Hour {
		return fmt.Sprintf("%dh%02d", int(d.Hours()), int(d.Minutes())%60)
	}
	return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
}

// footer lists the keys that do something now.
func (m *model) footer(linesBelow int) string {
	var keys []string
	offer := func(when bool, key, action string) {
		if when {
			keys = append(keys, bold.Render(key)+" "+faint.Render(action))
		}
	}
	several := len(m.frame.rows) > 1
	offer(true, "q", "quit")
	offer(true, "←→", "tabs")
	offer(several && (m.tab == overviewTab || m.tab == benchmarkTab), "↑↓", "GPU")
	offer(several && m.tab == overviewTab && !m.zoomed, "Enter", "zoom")
	offer(m.tab == overviewTab && m.zoomed, "Esc", "all GPUs")
	offer(m.tab == benchmarkTab && m.noBenchmark() == "" && !m.benchmarking(), "b", "run")
	offer(m.tab == benchmarkTab && m.benchmarking(), "Esc", "stop")
	offer(m.tab == historyTab && m.History != nil, "r", "read again")
	offer(m.frame.length > 0, "f", "forward")
	offer(!m.frozen && (m.Replay == nil || m.frame.length > 0), "p", "freeze")
	offer(m.frozen, "p", "resume")
	var more string
	switch {
	case linesBelow > 0:
		more = " " + bold.Render("PgDn") + faint.Render(fmt.Sprintf(" %d more ", linesBelow))
	case m.offsets[m.tab] > 0:
		more = " " + bold.Render("PgUp") + faint.Render(" back ")
	}
	return spread(" "+strings.Join(keys, "  "), more, m.width)
}
