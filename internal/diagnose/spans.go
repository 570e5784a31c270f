package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

// Spans returns the seconds that each sample stands for in a verdict. What they leave uncovered is a hole in the data.
func Spans(samples []gpu.Sample) []float64 {
	spans := make([]float64, len(samples))
	for i, m := range newStretch(samples) {
		spans[i] = m.seconds
	}
	return spans
}
