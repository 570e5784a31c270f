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
			needed := answer.IsGridLicenseSupported != 0
			licensed := slices.ContainsFunc(features, func(f ml.GridLicensableFeature) bool { return f.FeatureState != 0 })
			s.SetFlag(gpu.VGPULicensed, needed && licensed)
			// A card that is passed through lists features too, and may run with none of them enabled.
			wanted := slices.ContainsFunc(features, func(f ml.GridLicensableFeature) bool {
				return f.FeatureEnabled != 0 || f.FeatureCode == uint32(ml.GRID_LICENSE_FEATURE_CODE_VGPU)
			})
			s.SetFlag(gpu.VGPUUnlicensed, needed && wanted && !licensed)
		}
		return ret
	}
}
