package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// unread is NVSonar's word for an absent reading.
const unread = "N/A"

// readPairs drops the pairs that were not read.
func readPairs(pairs ...Pair) []Pair {
	return slices.DeleteFunc(pairs, func(p Pair) bool { return p.Value == "" })
}

// sheetReadings has NVSonar's keys and units, for which scripts look.
func (g GPU) sheetReadings() []Pair {
	m := g.Metrics
	memory := after(filled("%sMB", numeral(m.MemoryUsedMiB)), filled(" / %sMB (%s%%)", numeral(m.MemoryTotalMiB), integer(m.MemoryUsedPercent)))
	clocks := cmp.Or(filled("%s / %s MHz", numeral(m.Clock), numeral(m.MaxClock)), filled("%s MHz", numeral(m.Clock)))
	if m.ClockReduction != nil && *m.ClockReduction > 1 {
		clocks += filled(" (%s%% reduced)", integer(m.ClockReduction))
	}
	link := filled("Gen%s x%s", numeral(g.PCIe.Generation), numeral(g.PCIe.Width))
	if g.PCIe.IsDegraded {
		link = after(link, filled(" (max Gen%s x%s)", numeral(g.PCIe.MaxGeneration), numeral(g.PCIe.MaxWidth)))
	}
	return readPairs(
		Pair{"File", g.Source.Path},
		always("GPU utilization", filled("%s%%", numeral(m.GPUUtilization))),
		always("Memory controller", filled("%s%%", numeral(m.MemoryUtilization))),
		always("VRAM", memory),
		always("Clocks", clocks),
		always("Temperature", filled("%sC", numeral(m.Temperature))),
		always("Driver", g.Identity.Driver),
		always("CUDA", g.Identity.CUDA),
		Pair{"Power", after(filled("%sW", integer(m.Power)), filled(" / %sW (%s%%)", integer(m.PowerLimit), integer(m.PowerPercent)))},
		Pair{"PCIe", link},
		always("Throttle", g.Throttle.summary()),
	)
}

// always is a pair that is listed even if it was not read.
func always(key, value string) Pair { return Pair{key, cmp.Or(value, unread)} }

func (g GPU) sheetProcesses() []string {
	switch {
	case g.processCount == nil:
		return []string{unread}
	case len(g.Processes) == 0:
		return []string{"(none)"}
	}
	return each(g.Processes, func(p Process) string {
		return fmt.Sprintf("PID %-8d %-24s %s", p.PID, p.Name, filled("%s MB", numeral(p.MemoryMiB)))
	})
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

func (m Model) sheetReadings() []Pair {
	ms := func(key string, mean *float64) Pair { return always(key, filled("%s ms", numeral(mean))) }
	engine := cmp.Or(m.Engine, &Engine{})
	return readPairs(
		Pair{"Server", m.Server},
		always("Requests", numeral(m.Successes)),
		always("Failed requests", numeral(m.Failures)),
		always("Requests per second", numeral(m.Rate)),
		ms("Request time", m.Request), ms("Queue time", m.Queue), ms("Input time", m.Input),
		ms("Infer time", m.Infer), ms("Output time", m.Output), ms("Overhead time", m.Overhead),
		always("Batch size", numeral(m.BatchSize)),
		Pair{"Cache hit share", numeral(m.CacheHitShare)},
		Pair{"Engine", engine.Name}, Pair{"Tokens per second", numeral(engine.GenerationRate)},
		Pair{"Time to first token", filled("%s ms", numeral(engine.FirstToken.Mean))}, Pair{"Time between tokens", filled("%s ms", numeral(engine.TokenGap.Mean))},
		Pair{"Prefill time", filled("%s ms", numeral(engine.Prefill))}, Pair{"Decode time", filled("%s ms", numeral(engine.Decode))},
		Pair{"GPUs", strings.Join(m.GPUs, ", ")},
	)
}
