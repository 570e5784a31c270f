package assess

import (
	"maps"
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

const (
	// LongestLook is as long as a person is kept waiting for a steady answer.
	LongestLook = 30 * time.Second
	// An answer must hold this long, as many jobs stall only every few seconds.
	steadyFor = 10 * time.Second
	// GPUs that hold no memory have no job that could be between two steps.
	steadyForFree = 3 * time.Second
	// A share of the time that moves by less than this leads to the same advice.
	sameShare = 0.05
)

// Steadiness tells when watching for longer would not change the answer. The zero value is ready.
type Steadiness struct {
	answer map[string]diagnose.Assessment
	since  time.Duration
}

// Take is given the assessments of all that was seen so far, and reports whether they have held.
func (s *Steadiness) Take(elapsed time.Duration, answer map[string]diagnose.Assessment) bool {
	if !maps.EqualFunc(s.answer, answer, sameAnswer) {
		s.answer, s.since = answer, elapsed
	}
	needed := steadyForFree
	for _, a := range answer {
		if a.Time[diagnose.Free] < a.Time.Total() {
			needed = steadyFor
		}
	}
	return elapsed-s.since >= needed
}

func sameAnswer(a, b diagnose.Assessment) bool {
	for _, use := range diagnose.Uses {
		if math.Abs(a.Time[use]/a.Time.Total()-b.Time[use]/b.Time.Total()) > sameShare {
			return false
		}
	}
	return a.Verdict == b.Verdict && a.Cause == b.Cause
}
