package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func peak(r *row) *gpu.Sample { return &r.peaks }

var peakColumns = []column{
	labelColumn,
	nameColumn(11),
	gaugeColumn(busy, 1, 0, peak),
	gaugeColumn(memoryBusy, 7, 0, peak),
	gaugeColumn(sms, 8, 0, peak),
	gaugeColumn(tensor, 9, 0, peak),
	gaugeColumn(dram, 10, 0, peak),
	gaugeColumn(memory, 2, 0, peak),
	gaugeColumn(power, 3, 0, peak),
	gaugeColumn(temperature, 4, 0, peak),
	gaugeColumn(clock, 5, 0, peak),
	{title: "Time by verdict", rank: 6, least: 22, stretch: timeByVerdict,
		cell: func(s shown) string { return timeByVerdict(s, 0) }},
}

func (m *model) peaks() (fixed, scrolling []string) {
	lines := table(peakColumns, m.show(m.frame.rows), -1, m.width)
	title := "  The highest readings since the view opened."
	if m.Replay != nil {
		title = "  The highest readings of what has been replayed."
	}
	return []string{title, lines[0]}, lines[1:]
}

// timeByVerdict has the longest verdict, and as many others as fit.
func timeByVerdict(s shown, width int) string {
	var total time.Duration
	for _, spent := range s.spent {
		total += spent
	}
	var parts []string
	for _, v := range slices.SortedFunc(maps.Keys(s.spent), func(a, b diagnose.Verdict) int {
		return cmp.Or(cmp.Compare(s.spent[b], s.spent[a]), cmp.Compare(a, b))
	}) {
		if percent := 100 * s.spent[v].Seconds() / total.Seconds(); percent >= 1 {
			parts = append(parts, fmt.Sprintf("%.0f%% %s", percent, wordingOf(v)))
		}
	}
	for len(parts) > 1 && ansi.StringWidth(strings.Join(parts, ", ")) > width {
		parts = parts[:len(parts)-1]
	}
	return strings.Join(parts, ", ")
}
