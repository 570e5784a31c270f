package diagnose

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// errorCounts are the readings whose growth over hardware.past is a fault.
var errorCounts = [...]gpu.Reading{gpu.ECCCorrected, gpu.PCIeReplays, gpu.NVLinkErrors}

// errorWatch spares a sound GPU the search of its whole history at every round.
type errorWatch struct {
	latest [len(errorCounts)]float64
	rose   time.Time
}

func (w *errorWatch) note(s *gpu.Sample) {
	for i, r := range errorCounts {
		if count, ok := s.Get(r); ok {
			if count > w.latest[i] {
				w.rose = s.Time
			}
			w.latest[i] = count
		}
	}
}

// worthSearching is the history, or nothing if no count has risen since its first sample.
func (w *errorWatch) worthSearching(history stretch) stretch {
	if w.rose.Before(history.start()) {
		return nil
	}
	return history
}
