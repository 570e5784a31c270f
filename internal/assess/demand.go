package assess

import (
	"iter"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// WithDemand adds what a server shows to each observation of its GPUs' log. A trace needs no such witness.
func WithDemand(stream gpu.Stream, demand *gpu.Demand) gpu.Stream {
	if recording, inMemory := stream.(*gpu.Recording); demand == nil || (inMemory && recording.Profiled) {
		return stream
	}
	return witnessedStream{stream, demand}
}

type witnessedStream struct {
	gpu.Stream
	demand *gpu.Demand
}

func (s witnessedStream) Rounds() iter.Seq[[]gpu.Observation] {
	return func(yield func([]gpu.Observation) bool) {
		for round := range s.Stream.Rounds() {
			for i := range round {
				round[i].Demand = s.demand
			}
			if !yield(round) {
				return
			}
		}
	}
}
