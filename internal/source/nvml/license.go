package nvml

import (
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// licenseEvery is long because a license is leased for hours.
const licenseEvery = time.Minute

func vgpuLicense(h ml.Device) reader {
	return func(s *gpu.Sample) ml.Return {
		answer, ret := get("nvmlDeviceGetGridLicensableFeatures_v4", h.GetGridLicensableFeatures)
		if ret == ml.SUCCESS {
			features := answer.GridLicensableFeatures[:]
			features = features[:min(uint32(len(features)), answer.LicensableFeaturesCount)]
			s.SetFlag(gpu.VGPULicensed, answer.IsGridLicenseSupported != 0 &&
				slices.ContainsFunc(features, func(f ml.GridLicensableFeature) bool { return f.FeatureState != 0 }))
		}
		return ret
	}
}
