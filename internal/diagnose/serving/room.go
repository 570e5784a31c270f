package serving

import (
	"fmt"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// roomState is whether a model's GPUs could take more work.
type roomState int

const (
	noGPU roomState = iota // none that the server reports: a CPU, or MIG
	unclear
	spare
	saturated
	throttled
)

type room struct {
	state    roomState
	busy     float64 // 0 to 1
	sentence string  // with a space before it
	// fewPolls says that this rests on a poll or two by the server, which can miss the work.
	fewPolls bool
	// remedy is our own advice for a throttled GPU.
	remedy []diagnose.Advice
	// own is our verdict on the GPU, if there is one.
	own diagnose.Diagnosis
}

const (
	// Past fullGPU, more instances only take turns. Under spareGPU, they have time to run in.
	fullGPU  = 0.85
	spareGPU = 0.7
	// A mean of this many polls is no longer luck.
	enoughPolls = 4
)

// roomOn is clear only where all the GPUs agree on whether they have room.
func (s *server) roomOn(uuids []string) room {
	all := room{busy: math.NaN()}
	for i, uuid := range uuids {
		r := s.roomOf(uuid)
		switch {
		case i > 0 && min(r.state, saturated) != min(all.state, saturated):
			return room{state: unclear, busy: math.NaN(), sentence: " Its GPUs are not all equally busy."}
		case i == 0 || r.state > all.state || (r.state == all.state && r.busy > all.busy):
			all = r
		}
	}
	return all
}

func (s *server) roomOf(uuid string) room {
	own, busy := s.watched[uuid], math.NaN()
	for _, fact := range own.Evidence {
		if fact.Name == "gpu_utilization" {
			busy = fact.Value / 100
		}
	}
	r := room{own: own, busy: busy, sentence: fmt.Sprintf(" Its GPU is %s.", own.Verdict)}
	switch own.Verdict {
	case diagnose.Idle, diagnose.LightLoad, diagnose.DataStarved, diagnose.Underutilized:
		r.state = spare
		return r
	case diagnose.PowerLimited, diagnose.ThermalThrottled, diagnose.ClockLimited:
		r.state, r.remedy = throttled, own.Advice[:min(1, len(own.Advice))]
		return r
	case "", diagnose.Unknown:
	default:
		r.state = saturated
		if atLeastOrAbsent(busy, spareGPU) || own.Verdict == diagnose.TransferBound {
			return r
		}
	}
	if !known(busy) {
		polls, sum := s.GPUBusy[uuid], 0.0
		for _, poll := range polls {
			sum += poll
		}
		r.busy, r.fewPolls = per(sum, float64(len(polls))), len(polls) < enoughPolls
	}
	r.sentence = fmt.Sprintf(" Its GPU is %.0f%% busy.", 100*r.busy)
	if r.fewPolls {
		r.sentence = fmt.Sprintf(" Its GPU was %.0f%% busy when %s last polled it.", 100*r.busy, s.Terms.Name)
	}
	switch {
	case r.busy >= fullGPU:
		r.state = saturated
	case r.busy < spareGPU:
		r.state = spare
	case known(r.busy):
		r.state = unclear
	case s.Terms.Name == "":
		r.state, r.sentence = unclear, ""
	default:
		r.state, r.sentence = unclear, " "+s.Terms.Name+" cannot read its GPU."
	}
	return r
}
