package nvml

import (
	"math"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// nvlinkEvery is long because the state takes a call for each link.
const nvlinkEvery = 10 * time.Second

func nvlinkTraffic() []field {
	const allLinks = math.MaxUint32
	traffic := func(id uint32, r gpu.Reading) field {
		var moved counter
		return field{id: id, scope: allLinks, store: func(s *gpu.Sample, kibibytes, at float64) {
			s.Set(r, 1024*moved.rate(kibibytes, at))
		}}
	}
	return []field{
		traffic(ml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, gpu.NVLinkReceive),
		traffic(ml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, gpu.NVLinkTransmit),
	}
}

// nvlinkLoad sets the traffic against the card's own rate, which is asked for once a link is up.
func nvlinkLoad(h ml.Device) reader {
	var linkRate float64 // bytes/s each way
	store := func(_ *gpu.Sample, megabytes, _ float64) {
		if megabytes > 0 && megabytes < 1e6 {
			linkRate = megabytes * 1e6
		}
	}
	askRate := &probe{every: nvlinkEvery, read: fields(h,
		field{id: ml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, store: store}, field{id: ml.FI_DEV_NVLINK_GET_SPEED, store: store})}
	return func(s *gpu.Sample) ml.Return {
		links, traffic := s.Value(gpu.NVLinksUp), max(s.Value(gpu.NVLinkReceive), s.Value(gpu.NVLinkTransmit))
		ret := notAsked
		if links > 0 && linkRate == 0 {
			ret = askRate.take(s)
		}
		if links > 0 && linkRate > 0 && gpu.BytesPerSecond.Plausible(traffic) {
			s.Set(gpu.NVLinkLoad, 100*traffic/(links*linkRate))
		}
		return ret
	}
}

func nvlinkHealth(h ml.Device) reader {
	var links int
	var errorCounts reader
	countLinks := fields(h, field{id: ml.FI_DEV_NVLINK_LINK_COUNT, store: func(_ *gpu.Sample, count, _ float64) {
		links = int(min(count, ml.NVLINK_MAX_LINKS))
	}})
	return func(s *gpu.Sample) ml.Return {
		if errorCounts == nil {
			if ret := countLinks(s); ret != ml.SUCCESS {
				return ret
			}
			if links <= 0 {
				return ml.ERROR_NOT_SUPPORTED
			}
			errorCounts = nvlinkErrors(h, links)
		}
		s.Set(gpu.NVLinks, float64(links))
		s.Set(gpu.NVLinksUp, linksUp(h, links))
		if ret := errorCounts(s); !unsupported(ret) {
			return ret
		}
		return notAsked
	}
}

// linksUp is NaN where the state of a link is in doubt, so that it does not count as down.
func linksUp(h ml.Device, links int) float64 {
	up, answered := 0.0, false
	for link := range links {
		state, ret := getOf("nvmlDeviceGetNvLinkState", h.GetNvLinkState, link)
		if ret != ml.SUCCESS && ret != ml.ERROR_NOT_SUPPORTED {
			return math.NaN()
		}
		answered = answered || ret == ml.SUCCESS
		if ret == ml.SUCCESS && state == ml.FEATURE_ENABLED {
			up++
		}
	}
	if !answered {
		return math.NaN()
	}
	return up
}

// nvlinkErrors adds up the error counters of all links. One that fails to answer
// keeps its last count, or its return would look like new errors.
func nvlinkErrors(h ml.Device, links int) reader {
	ids := []uint32{
		ml.FI_DEV_NVLINK_ERROR_DL_REPLAY, ml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, ml.FI_DEV_NVLINK_ERROR_DL_CRC,
		ml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, // Blackwell has this one instead
	}
	counts := make([]float64, links*len(ids))
	wanted := make([]field, len(counts))
	for i := range wanted {
		wanted[i] = field{id: ids[i%len(ids)], scope: uint32(i / len(ids)), store: func(_ *gpu.Sample, count, _ float64) { counts[i] = count }}
	}
	read := fields(h, wanted...)
	return func(s *gpu.Sample) ml.Return {
		ret := read(s)
		if ret == ml.SUCCESS {
			sum := 0.0
			for _, count := range counts {
				sum += count
			}
			s.Set(gpu.NVLinkErrors, sum)
		}
		return ret
	}
}
