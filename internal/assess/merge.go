package assess

import (
	"iter"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// merged yields the logs' rounds in order of time. A merged round ends when a log would come again.
func merged(readers []*logReader) iter.Seq[[]gpu.Observation] {
	byTime := func(a, b *logReader) int { return a.round[0].Sample.Time.Compare(b.round[0].Sample.Time) }
	return func(yield func([]gpu.Observation) bool) {
		readers = slices.DeleteFunc(readers, func(r *logReader) bool { return !r.next() })
		var round []gpu.Observation
		for len(readers) > 0 {
			slices.SortStableFunc(readers, byTime)
			round = round[:0]
			var again time.Time
			for i, r := range readers {
				if i > 0 && !r.round[0].Sample.Time.Before(again) && r.round[0].Sample.Time.After(round[0].Sample.Time) {
					break
				}
				at := r.round[0].Sample.Time
				round = appendCopies(round, r.round)
				comes := at.Add(longestRound)
				if r.next() && r.round[0].Sample.Time.Before(comes) {
					comes = r.round[0].Sample.Time
				}
				if i == 0 || comes.Before(again) {
					again = comes
				}
			}
			if !yield(round) {
				return
			}
			readers = slices.DeleteFunc(readers, func(r *logReader) bool { return len(r.round) == 0 })
		}
	}
}

// Samples further apart than this are not from about the same time.
const longestRound = time.Minute

// appendCopies reuses the storage of the samples that the round held before.
func appendCopies(round, more []gpu.Observation) []gpu.Observation {
	for i := range more {
		round = slices.Grow(round, 1)[:len(round)+1]
		o := &round[len(round)-1]
		o.Device, o.XIDs, o.Impossible, o.Err = more[i].Device, more[i].XIDs, more[i].Impossible, more[i].Err
		o.Sample.CopyFrom(&more[i].Sample)
	}
	return round
}
