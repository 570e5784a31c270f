package job

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// MaxPhases is the most names that one job may give.
	MaxPhases = 256
	// The observations that each phase holds back for the judge's preview.
	phaseHead = 512
	// No round comes later than this.
	latestRound = time.Minute
)

// Phase is all the time that one name was open.
type Phase struct {
	Name     string
	Entries  int
	Duration time.Duration
	// Assessments is in the order of the job's GPUs.
	Assessments []diagnose.Assessment
}

type phases struct {
	inOrder []*phase
	byName  map[string]*phase
	refused bool
	wanted  func(gpu.Device) bool
	// edges wait for the rounds from before them, which come late.
	edges []edge
}

// edge is the start or the end of a visit to a phase.
type edge struct {
	at     time.Time
	name   string
	enters bool
}

type phase struct {
	Phase
	open  int
	since time.Time
	// sampled is the phase's own clock, on which its visits follow one another with no gap.
	sampled time.Duration
	look    assess.Look
}

func (all *phases) mark(e edge) {
	all.edges = append(all.edges, e)
	all.catchUp(e.at.Add(-latestRound))
}

// catchUp opens and closes the phases up to a time.
func (all *phases) catchUp(until time.Time) {
	for ; len(all.edges) > 0 && !all.edges[0].at.After(until); all.edges = all.edges[1:] {
		if e := all.edges[0]; e.enters {
			all.enter(e.at, e.name)
		} else {
			all.leave(e.at, e.name)
		}
	}
}

func (all *phases) enter(now time.Time, name string) {
	p := all.byName[name]
	if p == nil {
		if len(all.inOrder) == MaxPhases {
			all.refused = true
			return
		}
		if all.byName == nil {
			all.byName = map[string]*phase{}
		}
		p = &phase{Phase: Phase{Name: name}, look: assess.Look{Window: diagnose.DefaultWindow, Head: phaseHead, Wanted: all.wanted}}
		all.inOrder, all.byName[name] = append(all.inOrder, p), p
	}
	if p.Entries, p.open = p.Entries+1, p.open+1; p.open == 1 {
		p.since = now
	}
}

func (all *phases) leave(now time.Time, name string) {
	if p := all.byName[name]; p != nil && p.open > 0 {
		if p.open--; p.open == 0 {
			p.Duration += now.Sub(p.since)
		}
	}
}

// take gives a round to the phases that were open ever since the round before. A
// sample tells of the time before it, so one that straddles a phase's edge is about other work.
func (all *phases) take(previous, now time.Time, round []gpu.Observation) {
	all.catchUp(now.Add(-time.Nanosecond)) // a phase that ends with the round has it
	for _, p := range all.inOrder {
		if p.open == 0 || p.since.After(previous) {
			continue
		}
		p.sampled += now.Sub(previous)
		restamped := slices.Clone(round)
		for i := range restamped {
			// XIDs are reported for the whole job.
			restamped[i].Sample.Time, restamped[i].XIDs = time.Unix(0, 0).Add(p.sampled), nil
		}
		p.look.Observe(restamped)
	}
}

func (all *phases) judge(now time.Time, gpus []gpu.Track) []Phase {
	all.catchUp(now)
	var judged []Phase
	for _, p := range all.inOrder {
		result := p.Phase
		if p.open > 0 {
			result.Duration += now.Sub(p.since)
		}
		result.Assessments = assess.InOrder(p.look.Result(), gpus)
		judged = append(judged, result)
	}
	return judged
}
