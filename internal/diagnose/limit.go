package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

// AtPowerLimit reports whether a sample draws all the power that it may.
func AtPowerLimit(s *gpu.Sample) bool { return atPowerLimit(moment{Sample: s}) }
