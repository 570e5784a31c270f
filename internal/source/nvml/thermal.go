package nvml

import (
	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func temperature(h ml.Device) reader {
	return either(
		number(gpu.Temperature, 1, "nvmlDeviceGetTemperatureV", func() (int32, ml.Return) {
			sensor, ret := h.GetTemperatureV().V1()
			return sensor.Temperature, ret
		}),
		number(gpu.Temperature, 1, "nvmlDeviceGetTemperature", with(h.GetTemperature, ml.TEMPERATURE_GPU)),
	)
}

var memoryTemperature = field{id: ml.FI_DEV_MEMORY_TEMP, store: func(s *gpu.Sample, celsius, _ float64) {
	if celsius > 0 { // zero stands for no sensor
		s.Set(gpu.MemoryTemperature, celsius)
	}
}}

func thermalLimits(h ml.Device) reader {
	thresholds := []struct {
		kind    ml.TemperatureThresholds
		reading gpu.Reading
	}{
		{ml.TEMPERATURE_THRESHOLD_SHUTDOWN, gpu.TemperatureShutdown},
		{ml.TEMPERATURE_THRESHOLD_SLOWDOWN, gpu.TemperatureSlowdown},
		{ml.TEMPERATURE_THRESHOLD_GPU_MAX, gpu.TemperatureTarget},
		{ml.TEMPERATURE_THRESHOLD_ACOUSTIC_CURR, gpu.TemperatureTarget}, // a GeForce's target, below its maximum
	}
	return func(s *gpu.Sample) ml.Return {
		for _, threshold := range thresholds {
			celsius, ret := getOf("nvmlDeviceGetTemperatureThreshold", h.GetTemperatureThreshold, threshold.kind)
			if ret == ml.SUCCESS {
				setLimit(s, threshold.reading, float64(celsius))
			} else if !unsupported(ret) && ret != ml.ERROR_INVALID_ARGUMENT {
				return ret
			}
		}
		if s.Has(gpu.TemperatureSlowdown) {
			return ml.SUCCESS
		}
		if ret := limitsFromMargins(h, s); s.Empty() {
			return ret
		}
		return ml.SUCCESS
	}
}

// setLimit keeps the lower of two limits, and no value that is a margin or a placeholder.
func setLimit(s *gpu.Sample, r gpu.Reading, celsius float64) {
	if celsius >= 40 && celsius <= 150 && !(s.Value(r) < celsius) {
		s.Set(r, celsius)
	}
}

// limitsFromMargins serves Ada and later, which state each limit as the margin
// left when it is reached. The margin is zero at today's temperature plus today's margin.
func limitsFromMargins(h ml.Device, s *gpu.Sample) ml.Return {
	margin, ret := get("nvmlDeviceGetMarginTemperature", h.GetMarginTemperature)
	if ret != ml.SUCCESS {
		return ret
	}
	var current gpu.Sample
	if ret := temperature(h)(&current); ret != ml.SUCCESS {
		return ret
	}
	zero := current.Value(gpu.Temperature) + float64(margin.MarginTemperature)
	limit := func(id uint32, r gpu.Reading) field {
		return field{id: id, store: func(s *gpu.Sample, left, _ float64) { setLimit(s, r, zero-left) }}
	}
	return fields(h,
		limit(ml.FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT, gpu.TemperatureShutdown),
		limit(ml.FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, gpu.TemperatureSlowdown),
		limit(ml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT, gpu.TemperatureTarget),
	)(s)
}
