package nvml

import (
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// How often a probe asks the driver. In between, its last answer is reused.
const (
	once      time.Duration = -1
	everyPoll time.Duration = 0
	slowly                  = 5 * time.Second
)

// schedule spaces out a task on the caller's clock, which may step back.
type schedule struct {
	last    time.Time
	started bool
}

func (p *schedule) due(now time.Time, every time.Duration) bool {
	if since := now.Sub(p.last); p.started && since >= 0 && since < every {
		return false
	}
	p.last, p.started = now, true
	return true
}

// reader asks the driver, and stores what it learns in a sample that has its time set.
type reader func(*gpu.Sample) ml.Return

// notAsked is the result of a probe that had no need of the driver. No NVML code is negative.
const notAsked ml.Return = -1

type probe struct {
	every time.Duration
	read  reader

	schedule schedule
	latest   gpu.Sample
	worked   bool
}

func each(every time.Duration, readers ...reader) []*probe {
	probes := make([]*probe, len(readers))
	for i, read := range readers {
		probes[i] = &probe{every: every, read: read}
	}
	return probes
}

// take adds the probe's readings to s.
func (p *probe) take(s *gpu.Sample) ml.Return {
	if p.every == everyPoll {
		return p.read(s)
	}
	wait := p.every
	if p.every == once {
		wait = slowly // between tries
	}
	ret := notAsked
	if (p.every != once || !p.worked) && p.schedule.due(s.Time, wait) {
		p.latest = gpu.Sample{Time: s.Time}
		ret = p.read(&p.latest)
	}
	s.Merge(&p.latest)
	return ret
}

// probeSet is what is still worth asking of one device.
type probeSet struct {
	probes []*probe
}

// sample runs the probes and drops those that were never supported. It fails if
// the device is gone or answers none of them.
func (set *probeSet) sample(now time.Time) (gpu.Sample, error) {
	s := gpu.Sample{Time: now}
	s.Reserve(2 * len(set.probes)) // about what they yield
	answered, failure := false, ml.ERROR_NOT_SUPPORTED
	for i := 0; i < len(set.probes); i++ {
		p := set.probes[i]
		switch ret := p.take(&s); {
		case ret == notAsked:
		case ret == ml.SUCCESS:
			answered, p.worked = true, true
		case endsDevice(ret):
			return gpu.Sample{Time: now}, driverError(ret)
		case unsupported(ret) && !p.worked:
			set.probes = slices.Delete(set.probes, i, i+1)
			i--
		default:
			failure = ret
		}
	}
	if s.Empty() || !answered && failure != ml.ERROR_NOT_SUPPORTED {
		return gpu.Sample{Time: now}, driverError(failure)
	}
	return s, nil
}

type integer interface {
	~int | ~int32 | ~uint32 | ~uint64
}

// number reads one value, of which perUnit make one of the reading's unit.
func number[T integer](r gpu.Reading, perUnit float64, symbol string, call func() (T, ml.Return)) reader {
	return func(s *gpu.Sample) ml.Return {
		value, ret := get(symbol, call)
		if ret == ml.SUCCESS {
			s.Set(r, float64(value)/perUnit)
		}
		return ret
	}
}

// positive is number for a reading whose zero can only be a placeholder.
func positive[T integer](r gpu.Reading, perUnit float64, symbol string, call func() (T, ml.Return)) reader {
	return func(s *gpu.Sample) ml.Return {
		value, ret := get(symbol, call)
		if ret == ml.SUCCESS && value > 0 {
			s.Set(r, float64(value)/perUnit)
		}
		return ret
	}
}

// with binds the argument of a call.
func with[A, T any](call func(A) (T, ml.Return), argument A) func() (T, ml.Return) {
	return func() (T, ml.Return) { return call(argument) }
}

// first keeps the first of a call's two values.
func first[T, U any](call func() (T, U, ml.Return)) func() (T, ml.Return) {
	return func() (T, ml.Return) {
		value, _, ret := call()
		return value, ret
	}
}

// either switches to the older function permanently if the driver lacks the newer.
func either(newer, older reader) reader {
	lacksNewer := false
	return func(s *gpu.Sample) ml.Return {
		if !lacksNewer {
			ret := newer(s)
			lacksNewer = wrongVersion(ret)
			if !lacksNewer {
				return ret
			}
		}
		return older(s)
	}
}
