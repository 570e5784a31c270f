package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Phase is a part of a recording with one verdict.
type Phase struct {
	// Start counts from the source's first sample, of any GPU.
	Start      float64 `json:"start_seconds"`
	StartTime  string  `json:"start_time,omitempty"`
	Seconds    float64 `json:"duration_seconds"`
	Bottleneck string  `json:"bottleneck"`
	Confidence float64 `json:"confidence"`
	Detail     string  `json:"detail"`
	// PowerLimit is given where the recording has work under several.
	PowerLimit float64 `json:"power_limit_w,omitempty"`
	Cost       *Cost   `json:"cost"`

	lostSeconds float64
	broken      bool
	// from says when it began. Its length leaves out a hole in the samples, so until says when one with a hole ended.
	from, until string
	firstStep   string
}

func newPhases(phases []diagnose.Phase, holes []diagnose.Hole, clock Clock) []Phase {
	return each(phases, func(p diagnose.Phase) Phase {
		start := max(0, p.Start.Sub(clock.Start).Seconds())
		end, until := start+p.Duration.Seconds(), ""
		for _, h := range holes {
			if opens := h.End.Sub(clock.Start).Seconds() - h.Seconds; opens > start && opens < end-leastAbsence {
				end += h.Seconds
				until = clock.At(end)
			}
		}
		return Phase{
			until: until, firstStep: firstStepText(each(p.Advice, newRecommendation)),
			Start: round(start, 6), StartTime: clock.stamp(p.Start), from: clock.At(start), Seconds: round(p.Duration.Seconds(), 6),
			Bottleneck: string(p.Verdict), Confidence: p.Confidence, Detail: p.Detail, PowerLimit: p.PowerLimit, Cost: new(Cost(p.Cost)),
			broken:      p.Time[diagnose.Broken] > p.Time.Total()/2,
			lostSeconds: lostIn(p.Time),
		}
	})
}

// A report lists about this many phases, and up to this many more of each kind of incident. The JSON has them all.
const (
	listedPhases    = 8
	listedIncidents = 5
	listedLimits    = 40
)

func (p Phase) limitText() string {
	switch {
	case p.PowerLimit == 0:
		return ""
	case p.Cost.ClockToPower == nil || *p.Cost.ClockToPower < 0.005:
		return fmt.Sprintf(" at a limit of %.0f W", p.PowerLimit)
	}
	return fmt.Sprintf(" at a limit of %.0f W, which costs at most %.0f%%", p.PowerLimit, 100**p.Cost.ClockToPower)
}

func (p Phase) words() string {
	if p.broken && p.Bottleneck == string(diagnose.Unknown) {
		return CannotBeRead
	}
	return diagnose.Verdict(p.Bottleneck).Info().Words
}

func (p Phase) timeText() string { return " for " + Brief(p.Seconds) + " from " + p.from }

func (p Phase) isIncident() bool { return diagnose.Verdict(p.Bottleneck).IsIncident() }

// isPlainLoss is true of a phase that no small change in a share would turn into work.
func (p Phase) isPlainLoss() bool {
	const leastSeconds, leastShare = 20, 0.4
	return p.lostSeconds >= max(leastSeconds, leastShare*p.Seconds)
}

func incidentsOf(phases []Phase) []Phase {
	return slices.DeleteFunc(slices.Clone(phases), func(p Phase) bool { return !p.isIncident() })
}

// phasesToList keeps, in order of time, the costliest phase of each verdict, the longest and the costliest of all,
// and the costliest incidents of each kind, so that a short stall shows beside days of other losses.
func phasesToList(phases []Phase) []Phase {
	if len(phases) < 2 {
		return nil
	}
	// The steps of a sweep are what its reader came for.
	if len(phases) <= listedLimits && slices.ContainsFunc(phases, func(p Phase) bool { return p.PowerLimit > 0 }) {
		return phases
	}
	longest := slices.SortedStableFunc(slices.Values(phases), func(a, b Phase) int { return cmp.Compare(b.Seconds, a.Seconds) })
	costliest := slices.SortedStableFunc(slices.Values(longest), func(a, b Phase) int { return cmp.Compare(b.lostSeconds, a.lostSeconds) })
	var listed []Phase
	add := func(p Phase) {
		if !slices.Contains(listed, p) {
			listed = append(listed, p)
		}
	}
	for _, p := range firstOfEachVerdict(costliest, 1) {
		add(p)
	}
	add(longest[0])
	for i := range phases {
		for _, p := range []Phase{longest[i], costliest[i]} {
			if len(listed) < listedPhases {
				add(p)
			}
		}
	}
	for _, p := range firstOfEachVerdict(incidentsOf(costliest), listedIncidents) {
		add(p)
	}
	slices.SortStableFunc(listed, func(a, b Phase) int { return cmp.Compare(a.Start, b.Start) })
	return listed
}

func firstOfEachVerdict(phases []Phase, count int) (first []Phase) {
	taken := map[string]int{}
	for _, p := range phases {
		if taken[p.Bottleneck] < count {
			taken[p.Bottleneck]++
			first = append(first, p)
		}
	}
	return first
}

func phasesBlock(phases, listed []Phase) Block {
	if len(listed) == 0 {
		return Block{}
	}
	width, total := 8, 0.0
	for _, p := range listed {
		width = max(width, len(p.from))
	}
	figure := tableFigure("Time by verdict", "phases", append(numberColumns("From", "For"), Column{"Phase", KeyColumn}, Column{"Why", ProseColumn}),
		each(listed, func(p Phase) Row {
			return rowOf(p.from, Brief(p.Seconds), p.Bottleneck, p.Detail+filled(" It has a hole, and ends at %s.", p.until))
		}))
	block := Block{Label: "Phases", Figure: figure, Lines: each(listed, func(p Phase) string {
		return fmt.Sprintf("from %-*s for %-8s %s", width, p.from, Brief(p.Seconds), p.Bottleneck) + p.limitText() + filled(", with a hole, until %s", p.until)
	})}
	verdicts, seconds := timeByVerdict(phases)
	for _, verdict := range verdicts {
		total += seconds[verdict]
	}
	for _, verdict := range verdicts {
		figure.Division = withShare(figure.Division, verdict, Brief(seconds[verdict]), seconds[verdict]/total)
	}
	if len(listed) < len(phases) {
		totals := strings.Join(each(verdicts, func(v string) string { return v + " " + Brief(seconds[v]) }), ", ")
		choice := choiceText(len(incidentsOf(listed)), len(incidentsOf(phases)))
		block.Items = []Item{{Text: fmt.Sprintf("%d in all: %s. %s", len(phases), totals, choice)}}
		figure.Note = fmt.Sprintf("%d phases in all. %s", len(phases), choice)
	}
	return block
}

// choiceText says which phases are listed, so that a reader knows whether there were more incidents.
func choiceText(shown, incidents int) string {
	switch {
	case incidents == 0:
		return "The longest and the costliest:"
	case shown == incidents:
		return "The longest, the costliest, and every stall or throttle:"
	}
	return fmt.Sprintf("The longest, the costliest, and %d of %d stalls or throttles:", shown, incidents)
}

// sharedBy reports whether another GPU had the same verdict at some time in the phase.
func (p Phase) sharedBy(others []Phase) bool {
	return slices.ContainsFunc(others, func(o Phase) bool {
		return o.Bottleneck == p.Bottleneck && o.Start <= p.Start+p.Seconds && p.Start <= o.Start+o.Seconds
	})
}

// timeByVerdict returns the verdicts, the longest first, and the seconds of each.
func timeByVerdict(phases []Phase) ([]string, map[string]float64) {
	seconds := map[string]float64{}
	for _, phase := range phases {
		seconds[phase.Bottleneck] += phase.Seconds
	}
	return longestFirst(seconds), seconds
}

func longestFirst(seconds map[string]float64) []string {
	return slices.SortedFunc(maps.Keys(seconds), func(a, b string) int {
		return cmp.Or(cmp.Compare(seconds[b], seconds[a]), cmp.Compare(a, b))
	})
}
