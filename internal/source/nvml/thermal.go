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

func statedLimits(h ml.Device) reader {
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
		if s.Empty() {
			return ml.ERROR_NOT_SUPPORTED
		}
		return ml.SUCCESS
	}
}

// setLimit keeps the lower of two limits, and no value that is a margin or a placeholder.
func setLimit(s *gpu.Sample, r gpu.Reading, celsius float64) {
	if celsius >= 30 && celsius <= 150 && !(s.Value(r) < celsius) {
		s.Set(r, celsius)
	}
}

// limitsFromMargin serves Ada and later, which state each limit as the margin left when it is reached.
// The temperature at which no margin is left moves with the load, so it holds for one sample only.
func limitsFromMargin(h ml.Device) reader {
	offsets := &probe{every: once, read: fields(h,
		plainField(ml.FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT, gpu.TemperatureShutdown),
		plainField(ml.FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, gpu.TemperatureSlowdown),
		plainField(ml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT, gpu.TemperatureTarget),
	)}
	return func(s *gpu.Sample) ml.Return {
		if s.Has(gpu.TemperatureSlowdown) {
			return notAsked
		}
		margin, ret := get("nvmlDeviceGetMarginTemperature", h.GetMarginTemperature)
		if ret != ml.SUCCESS {
			return ret
		}
		left := gpu.Sample{Time: s.Time}
		if ret := offsets.take(&left); ret != ml.SUCCESS && ret != notAsked {
			return ret
		}
		offsets.worked = !left.Empty()
		for r, offset := range left.All() {
			setLimit(s, r, s.Value(gpu.Temperature)+float64(margin.MarginTemperature)-offset)
		}
		return ml.SUCCESS
	}
}
