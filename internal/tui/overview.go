package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

func now(r *row) *gpu.Sample { return &r.now }

var overviewColumns = []column{
	labelColumn,
	nameColumn(9),
	{title: "Verdict", least: 17, cell: func(s shown) string { return s.verdict().String() }},
	{title: "Health", rank: 1, cell: shown.health},
	{title: "!", rank: 2, blank: true, cell: shown.alerts},
	gaugeColumn(busy, 3, 4, now),
	{title: "Trend", rank: 7, least: 10,
		cell: func(s shown) string { return busy.cell(&s.peaks) },
		stretch: func(s shown, width int) string {
			return s.verdict().style.Render(busy.chart(s.row, width, sparkEighths)[0])
		}},
	gaugeColumn(sms, 8, 4, now),
	gaugeColumn(tensor, 12, 4, now),
	gaugeColumn(dram, 13, 4, now),
	gaugeColumn(memory, 4, 5, now),
	gaugeColumn(power, 5, 7, now),
	gaugeColumn(temperature, 6, 2, now),
	gaugeColumn(clock, 11, 4, now),
	{title: "Process", rank: 10, most: 24, cell: func(s shown) string {
		if len(s.Processes) == 0 {
			return ""
		}
		return processName(largestFirst(s.Processes)[0])
	}},
}

const (
	// The verdict's sentence and the first advice; it leaves 16 rows at 24 lines.
	leastPanel = 4
	// With fewer lines than this, the advice comes before the charts.
	roomyPanel = 14
	// The panel lists this many processes; the zoomed one lists all.
	listedProcesses = 3
)

// overview returns the table, and the panel on the chosen GPU that scrolls under it.
func (m *model) overview(height int) (fixed, scrolling []string) {
	room := max(1, height-leastPanel-2)
	if m.zoomed {
		room = 1
	}
	rows, cursor := m.visibleRows(room)
	fixed = append(table(overviewColumns, rows, cursor, m.width), m.rule(rows[cursor], len(rows)))
	return fixed, m.panel(rows[cursor], height-len(fixed))
}

// visibleRows scrolls only as far as the chosen GPU needs.
func (m *model) visibleRows(room int) (rows []shown, cursor int) {
	all, cursor := m.frame.rows, m.cursor()
	m.top = max(0, min(max(m.top, cursor-room+1), cursor, len(all)-room))
	return m.show(all[m.top:min(len(all), m.top+room)]), cursor - m.top
}

func (m *model) show(rows []row) []shown {
	all := make([]shown, len(rows))
	for i := range rows {
		all[i] = shown{&rows[i], rows[i].report(m.frame.source, m.Window)}
	}
	return all
}

// rule names the chosen GPU, and tells of the rows that are out of sight.
func (m *model) rule(s shown, visible int) string {
	var hidden string
	if all := m.frame.rows; visible < len(all) {
		hidden = fmt.Sprintf(" rows %d-%d of %d ", m.top+1, m.top+visible, len(all))
		if slices.ContainsFunc(m.show(slices.Concat(all[:m.top], all[m.top+visible:])), func(s shown) bool { return s.alerts() != "" }) {
			hidden += red.Bold(true).Render("! in others") + " "
		}
	}
	verdict := s.verdict()
	title := faint.Render("─ ") + bold.Render(clean(s.device.Label())+": ") + verdict.style.Bold(true).Render(verdict.words)
	if s.Analysis.Bottleneck != "unknown" && !s.failed {
		title += fmt.Sprintf(", confidence %.2f", s.Analysis.Confidence)
	}
	if s.device.Name != "" {
		title += faint.Render(" ─ ") + clean(s.device.Name)
	}
	line := strings.Repeat("─", max(0, m.width-ansi.StringWidth(title+hidden)-1))
	return spread(title+" "+faint.Render(line), hidden, m.width)
}

func (m *model) panel(s shown, height int) []string {
	answer := flow("  "+s.Analysis.Detail, m.width)
	processes := m.processes(s.Processes)
	s.Processes = nil
	accountText, evidenceText, adviceText := render.TextParts(m.width, s.Subject())
	account, evidence, advice := flowReport(accountText, m.width), flowReport(evidenceText, m.width), flowReport(adviceText, m.width)
	readings := charts(s.row, m.width, height-len(answer)-len(account)-len(advice)-len(processes)-len(evidence)/2-4)

	parts := [][]string{slices.Concat(answer, account), readings, processes, advice, evidence}
	if height < roomyPanel {
		parts = [][]string{slices.Concat(answer, advice), readings, processes, slices.Concat(account, evidence)}
	}
	var lines []string
	for _, part := range parts {
		if len(part) > 0 && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, part...)
	}
	return lines
}

func (m *model) processes(all []report.Process) (lines []string) {
	label := "  Processes   "
	for i, p := range largestFirst(all) {
		if i == listedProcesses && !m.zoomed {
			return append(lines, label+faint.Render(fmt.Sprintf("and %d more; Enter lists them", len(all)-i)))
		}
		line := faint.Render(label) + fit(processName(p), 23)
		if p.MemoryMiB != nil {
			line += fmt.Sprintf("%7d MiB", *p.MemoryMiB)
		}
		if p.Utilization != nil {
			line += fmt.Sprintf("%5d%% busy", *p.Utilization)
		}
		if p.CPU != nil {
			line += fmt.Sprintf("%5d%% CPU", *p.CPU)
		}
		if p.UID != nil {
			line += "  " + clean(m.users.of(*p.UID))
		}
		lines, label = append(lines, line), spaces(len(label))
	}
	return lines
}

func largestFirst(processes []report.Process) []report.Process {
	size := func(p report.Process) int { return *cmp.Or(p.MemoryMiB, new(0)) }
	return slices.SortedStableFunc(slices.Values(processes), func(a, b report.Process) int { return size(b) - size(a) })
}
