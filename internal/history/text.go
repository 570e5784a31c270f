package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/mitchellh/go-wordwrap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/drift"
	"github.com/gpuwhy/gpuwhy/internal/inert"
)

// The live view shows this text too, so it fits 80 columns.
const (
	textWidth  = 78
	labelWidth = 13
	minutes    = "2006-01-02 15:04"
	// The JSON has every score.
	listedScores = 5
)

// Text shows each GPU: what has degraded first, then the figures, then the days.
func Text(gpus []GPU) string {
	var pages []string
	for _, g := range gpus {
		var t text
		t.heading(g)
		t.checks(g.Checks)
		t.figures(g)
		t.scores(g.Scores)
		t.days(g.Days)
		pages = append(pages, t.String())
	}
	return strings.Join(pages, "\n")
}

type text struct{ strings.Builder }

func (t *text) line(format string, args ...any) {
	t.WriteString(strings.TrimRight(inert.Line(fmt.Sprintf(format, args...)), " ") + "\n")
}

func (t *text) entry(label string, items ...string) {
	for _, item := range items {
		for line := range strings.Lines(wordwrap.WrapString(inert.Line(item), textWidth-2-labelWidth)) {
			t.line("  %-*s%s", labelWidth, label, strings.TrimSuffix(line, "\n"))
			label = ""
		}
	}
}

func (t *text) heading(g GPU) {
	has := func(status drift.Status) bool {
		return slices.ContainsFunc(g.Checks, func(c drift.Check) bool { return c.Status == status })
	}
	answer := "no degradation found"
	switch {
	case has(drift.Degraded):
		answer = "degraded"
	case !has(drift.Steady):
		answer = "too little history to compare"
	case has(drift.Unknown):
		answer = "steady where it can be compared"
	}
	t.line("GPU %d (%s): %s", g.Index, g.Name, answer)
	switch {
	case g.UUID == nil:
		t.entry("UUID", "unknown: from NVSonar, matched to no single GPU")
	case g.Imported:
		t.entry("UUID", *g.UUID, "with NVSonar's entries of the same index and name")
	default:
		t.entry("UUID", *g.UUID)
	}
}

func (t *text) checks(checks []drift.Check) {
	for _, group := range []struct {
		label  string
		status drift.Status
	}{{"Degraded", drift.Degraded}, {"Steady", drift.Steady}, {"Unknown", drift.Unknown}} {
		// Each thing is said once: six benchmarks mostly lack the same.
		var sayings []string
		names := map[string][]string{}
		for _, c := range checks {
			if c.Status == drift.Degraded {
				c.Name += " (" + string(c.Severity) + ")"
			}
			if saying := strings.TrimSpace(c.Detail + " " + c.Action); c.Status == group.status {
				if names[saying] = append(names[saying], c.Name); len(names[saying]) == 1 {
					sayings = append(sayings, saying)
				}
			}
		}
		for i, saying := range sayings {
			sayings[i] = strings.Join(names[saying], ", ") + ": " + saying
		}
		t.entry(group.label, sayings...)
	}
}

func (t *text) figures(g GPU) {
	if t.line(""); g.Entries == 0 {
		return
	}
	t.entry("Samples", fmt.Sprintf("%d in %s, %s to %s", g.Samples, english.Plural(g.Entries, "entry", "entries"), g.From.Format(minutes), g.To.Format(minutes)))
	t.entry("Health", g.Health.text(""))
	t.entry("Faults", strings.Join(g.Faults, ", "))
	t.entry("Temperature", g.Temperature.text(" C"))
	t.entry("Utilization", g.Busy.text("%"))
	if g.Throttled != nil {
		t.entry("Throttled", figure(g.Throttled, "%")+" of the time")
	}
	if g.ECC != nil {
		t.entry("ECC errors", fmt.Sprintf("%s corrected, %s uncorrected since the driver loaded", figure(g.ECC.Corrected, ""), figure(g.ECC.Uncorrected, "")))
	}
	if len(g.Halves) == 2 {
		var trends []string
		add := func(name string, earlier, later *float64, unit string) {
			if earlier != nil && later != nil {
				trends = append(trends, name+" "+figure(earlier, "")+" to "+figure(later, unit))
			}
		}
		a, b := g.Halves[0], g.Halves[1]
		add("temperature", a.Temperature.mean(), b.Temperature.mean(), " C")
		add("utilization", a.Busy.mean(), b.Busy.mean(), "%")
		add("throttled", a.Throttled, b.Throttled, "%")
		add("clock under load", a.LoadedClock, b.LoadedClock, " MHz")
		if len(trends) > 0 {
			t.entry("Trends", "Earlier half to later, whatever the load: "+strings.Join(trends, ", "))
		}
	}
}

func (t *text) scores(scores []PastScore) {
	values, units := map[string][]string{}, map[string]string{}
	for _, s := range scores {
		value := fmt.Sprintf("%.1f", s.Value)
		if s.Shared {
			value += " (shared GPU)"
		}
		if units[s.ID] != s.Unit {
			values[s.ID], units[s.ID] = nil, s.Unit
		}
		values[s.ID] = append(values[s.ID], value)
	}
	var items []string
	for _, id := range slices.Sorted(maps.Keys(values)) {
		items = append(items, fmt.Sprintf("%s in %s: %s", id, units[id], strings.Join(values[id][max(0, len(values[id])-listedScores):], ", ")))
	}
	t.entry("Benchmarks", items...)
}

func (t *text) days(days []Period) {
	const columns = "  %-10s %6s %5s %5s %6s %9s %7s  %s"
	if len(days) > 0 {
		t.line("")
		t.line(columns, "Day", "Health", "Temp", "Util", "Power", "Throttled", "New ECC", "Mostly")
	}
	for _, d := range days {
		health, errors, verdict := "-", "-", "-"
		if d.Health != nil {
			health = figure(&d.Health.Min, "")
		}
		if d.NewErrors != nil {
			errors = figure(d.NewErrors.Corrected, "") + "/" + figure(d.NewErrors.Uncorrected, "")
		}
		if d.Verdict != nil {
			verdict = *d.Verdict
		}
		t.line(columns, d.From.Format(time.DateOnly), health, figure(d.Temperature.mean(), " C"), figure(d.Busy.mean(), "%"),
			figure(d.Power, " W"), figure(d.Throttled, "%"), errors, verdict)
	}
}

func figure(value *float64, unit string) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%s", *value, unit)
}

func (r *Range) mean() *float64 {
	if r == nil {
		return nil
	}
	return &r.Mean
}

func (r *Range) text(unit string) string {
	if r == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.0f to %.0f%s, mean %.0f%[3]s", r.Min, r.Max, unit, r.Mean)
}
