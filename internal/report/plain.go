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
	for _, g := range gpus {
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
	value("VRAM", after(filled("%sMB", numeral(m.MemoryUsedMiB)), filled(" / %sMB (%s%%)", numeral(m.MemoryTotalMiB), integer(m.MemoryUsedPercent))))
	clocks := cmp.Or(filled("%s / %s MHz", numeral(m.Clock), numeral(m.MaxClock)), filled("%s MHz", numeral(m.Clock)))
	if m.ClockReduction != nil && *m.ClockReduction > 1 {
		clocks += filled(" (%s%% reduced)", integer(m.ClockReduction))
	}
	value("Clocks", clocks)
	value("Temperature", filled("%sC", numeral(m.Temperature)))
	value("Driver", g.Identity.Driver)
	value("CUDA", g.Identity.CUDA)
	ifRead("Power", after(filled("%sW", integer(m.Power)), filled(" / %sW (%s%%)", integer(m.PowerLimit), integer(m.PowerPercent))))
	link := filled("Gen%s x%s", numeral(g.PCIe.Generation), numeral(g.PCIe.Width))
	if g.PCIe.IsDegraded {
		link = after(link, filled(" (max Gen%s x%s)", numeral(g.PCIe.MaxGeneration), numeral(g.PCIe.MaxWidth)))
	}
	ifRead("PCIe", link)
	value("Throttle", g.Throttle.summary())
	p.line("")
	value("Bottleneck", fmt.Sprintf("%s (%.0f%% confidence)", g.Analysis.Bottleneck, 100*g.Analysis.Confidence))
	p.line("  %s", g.Analysis.Detail)
	ifRead("Time", g.Analysis.timeText())
	ifRead("Cause", g.Analysis.causeText())

	p.section("Warnings", g.Analysis.Warnings)
	var advice []string
	for _, r := range g.Recommendations {
		advice = append(advice, fmt.Sprintf("[P%d] %s", r.Priority, r.Title))
		advice = append(advice, each(r.Actions, func(action string) string { return "  " + bullet(action) })...)
	}
	p.section("Recommendations", advice)
	processes := each(g.Processes, func(process Process) string {
		return fmt.Sprintf("PID %-8d %-24s %s", process.PID, process.Name, filled("%s MB", numeral(process.MemoryMiB)))
	})
	if g.processCount == nil {
		processes = []string{unread}
	} else if len(processes) == 0 {
		processes = []string{"(none)"}
	}
	p.section("Processes", processes)
	p.section("Notes", each(g.Source.Notes, bullet))
}

// summary starts with the words for which scripts look in NVSonar's.
func (t Throttle) summary() string {
	switch {
	case !t.read:
		return ""
	case len(t.Reasons) == 0:
		return "No throttling"
	case !t.IsThrottled:
		return "Clock state: " + strings.Join(each(t.Reasons, func(r Reason) string { return r.Name }), ", ")
	}
	lead, worst := "Throttled", t.Reasons[slices.IndexFunc(t.Reasons, func(r Reason) bool { return r.Severity == t.WorstSeverity })]
	if t.WorstSeverity == "critical" {
		lead = "THROTTLED"
	}
	return lead + ": " + worst.Name + " — " + worst.Explanation
}

func integer(x *float64) string {
	if x == nil {
		return ""
	}
	return numeral(whole(*x))
}

// after adds to a value that was read.
func after(value, more string) string {
	if value == "" {
		return ""
	}
	return value + more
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
