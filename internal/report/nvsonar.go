package report

import "github.com/gpuwhy/gpuwhy/internal/gpu"

// ReasonsIn returns the clock-event reasons of one sample, with NVSonar's names and severities.
func ReasonsIn(sample gpu.Sample) []Reason { return newThrottle(readings{sample}).Reasons }
