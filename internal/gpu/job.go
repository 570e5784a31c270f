package gpu

import (
	"math"
	"math/rand/v2"
	"time"
)

// Job is what a recorded run says of the job itself.
type Job struct {
	Steps Steps
	// End is empty, and so is all after it, until the job has ended.
	End      JobEnd
	Duration time.Duration
	// GPUs has the ids of those that count as the job's.
	GPUs []string
}

// JobEnd is the way that a job ended.
type JobEnd string

// The ways to end. Recordings hold these words.
const (
	Finished JobEnd = "finished"
	Failed   JobEnd = "failed"
	Killed   JobEnd = "killed"
)

// StepGroup is one step of a job or, to save room, several in a row.
type StepGroup struct {
	Count int
	// Time is from the start of the first to the start of the next step. It is zero where that is not known.
	Time time.Duration
	// Picked is the time of one of the steps, so that quantiles can be had from groups.
	Picked time.Duration
	// Samples and Tokens are sums, and zero where the job gave none.
	Samples, Tokens float64
}

// Join adds the steps that follow, and keeps the one that was picked.
func (g *StepGroup) Join(next StepGroup) {
	g.Count, g.Time = g.Count+next.Count, g.Time+next.Time
	g.Samples, g.Tokens = g.Samples+next.Samples, g.Tokens+next.Tokens
}

// MaxStepGroups is the most steps that are kept one by one.
const MaxStepGroups = 1 << 14

// Steps is a job's steps in their order, in bounded memory.
type Steps struct {
	Groups []StepGroup
	// Untimed counts the steps besides, which have no time: the first of each process.
	Untimed int
	// MayStartWarm says that the record may have begun after the job did, so that its first step can be like any other.
	MayStartWarm bool
	// groupSize is the count at which the last group is full.
	groupSize int
	// random picks steps in no rhythm that a job could share.
	random rand.PCG
}

// Add appends steps. Neighbours are joined so that there are never more groups than the limit.
func (s *Steps) Add(g StepGroup, limit int) {
	switch last := len(s.Groups) - 1; {
	case g.Time <= 0:
		s.Untimed += g.Count
	case last >= 0 && s.Groups[last].Count < s.groupSize:
		s.Groups[last].Join(g)
		if s.random.Uint64()%uint64(s.Groups[last].Count) < uint64(g.Count) {
			s.Groups[last].Picked = g.Picked
		}
	case len(s.Groups) >= limit:
		s.regroup()
		s.Add(g, limit)
	default:
		s.Groups = append(s.Groups, g)
	}
}

func (s *Steps) regroup() {
	groups := s.Groups
	s.Groups, s.groupSize = groups[:0], 2*max(1, s.groupSize)
	for _, g := range groups {
		s.Add(g, math.MaxInt)
	}
}
