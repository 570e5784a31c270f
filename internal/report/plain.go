package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

// WritePlain writes NVSonar's layout, with one key and value a line and nothing wrapped.
func WritePlain(w io.Writer, gpus []GPU) error {
	p := &page{}
	for i, g := range gpus {
		if i > 0 {
			p.line("")
		}
		p.plain(g)
	}
	return p.writeTo(w)
}

func (p *page) plain(g GPU) {
	const unread = "N/A"
	health, m := unread, g.Metrics
	if g.Health != nil {
		health = fmt.Sprintf("%s (%d/100)", g.Health.Grade, g.Health.Score)
	}
	p.line("%s: %s  Health: %s", g.device.Label(), cmp.Or(g.Identity.Name, unread), health)
	value := func(key, text string) { p.line("  %s: %s", key, cmp.Or(text, unread)) }
	ifRead := func(key, text string) {
		if text != "" {
			value(key, text)
		}
	}
	ifRead("File", g.Source.Path)
	value("GPU utilization", filled("%s%%", numeral(m.GPUUtilization)))
	value("Memory controller", filled("%s%%", numeral(m.MemoryUtilization)))
	value("VRAM", cmp.Or(filled("%sGB / %sGB (%s%%)", numeral(m.MemoryUsedGiB), numeral(m.MemoryTotalGiB), numeral(m.MemoryUsedPercent)),
		filled("%sGB", numeral(m.MemoryUsedGiB))))
	value("Clocks", cmp.Or(filled("%s / %s MHz", numeral(m.Clock), numeral(m.MaxClock)), filled("%s MHz", numeral(m.Clock))))
	value("Temperature", filled("%sC", numeral(m.Temperature)))
	value("Driver", g.Identity.Driver)
	value("CUDA", g.Identity.CUDA)
	ifRead("Power", cmp.Or(filled("%sW / %sW (%s%%)", numeral(m.Power), numeral(m.PowerLimit), numeral(m.PowerPercent)), filled("%sW", numeral(m.Power))))
	ifRead("PCIe", filled("Gen%s x%s", numeral(g.PCIe.Generation), numeral(g.PCIe.Width)))
	throttle := strings.Join(each(g.Throttle.Reasons, func(r Reason) string { return r.Name }), ", ")
	if g.Throttle.read {
		throttle = cmp.Or(throttle, "none")
	}
	value("Throttle", throttle)
	p.line("")
	value("Bottleneck", fmt.Sprintf("%s (%.0f%% confidence)", g.Analysis.Bottleneck, 100*g.Analysis.Confidence))
	p.line("  %s", g.Analysis.Detail)

	p.section("Warnings", each(g.Analysis.Warnings, bullet))
	var advice []string
	for _, r := range g.Recommendations {
		advice = append(advice, fmt.Sprintf("[P%d] %s", r.Priority, r.Title))
		advice = append(advice, each(r.Actions, func(action string) string { return "  " + bullet(action) })...)
	}
	p.section("Recommendations", advice)
	processes := each(g.Processes, func(process Process) string {
		return fmt.Sprintf("PID %d %s %s", process.PID, process.Name, filled("%sMB", numeral(process.MemoryMiB)))
	})
	if g.processCount == nil {
		processes = []string{unread}
	} else if len(processes) == 0 {
		processes = []string{"(none)"}
	}
	p.section("Processes", processes)
	p.section("Notes", each(g.Source.Notes, bullet))
}

func bullet(text string) string { return "- " + text }

func (p *page) section(title string, lines []string) {
	if len(lines) > 0 {
		p.line("")
		p.line("  %s:", title)
	}
	for _, line := range lines {
		p.line("    %s", line)
	}
}

// filled is empty unless all its values were read.
func filled(format string, values ...string) string {
	if slices.Contains(values, "") {
		return ""
	}
	return fmt.Sprintf(format, each(values, func(v string) any { return v })...)
}
