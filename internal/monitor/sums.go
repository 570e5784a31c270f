package monitor

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// averaged holds the readings that change too fast for one poll to stand for a collection interval.
var averaged = [...]gpu.Reading{
	gpu.Busy, gpu.MemoryBusy, gpu.EncoderBusy, gpu.DecoderBusy, gpu.Power,
	gpu.SMActive, gpu.SMIssue, gpu.Occupancy, gpu.TensorActive, gpu.FP64Active, gpu.FP32Active, gpu.FP16Active, gpu.IntegerActive, gpu.DRAMActive,
}

// Sums adds up utilisation and power over time, so that each reader can take the means since it last looked.
// They are whole numbers, whose differences stay exact however long they have grown, even past an overflow.
type Sums [len(averaged)]struct{ weighted, milliseconds int64 }

const thousandths = 1000

func (s *Sums) add(sample *gpu.Sample, elapsed time.Duration) {
	for i, reading := range averaged {
		if value, ok := sample.Get(reading); ok {
			s[i].weighted += int64(math.Round(value*thousandths)) * elapsed.Milliseconds()
			s[i].milliseconds += elapsed.Milliseconds()
		}
	}
}

// SetMeans stores in the sample the mean of each reading that was taken since the earlier sums.
func (s *Sums) SetMeans(sample *gpu.Sample, earlier *Sums) {
	for i, reading := range averaged {
		if elapsed := s[i].milliseconds - earlier[i].milliseconds; elapsed > 0 {
			sample.Set(reading, float64(s[i].weighted-earlier[i].weighted)/float64(elapsed)/thousandths)
		}
	}
}
