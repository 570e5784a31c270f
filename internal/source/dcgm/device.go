package dcgm

import (
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// device is what one GPU's earlier samples show about its next.
type device struct {
	previous gpu.Slot
	spare    gpu.Sample // storage for the next
	started  bool

	// The latest samples' utilisation with its peak, and the mean of it and of the engine's activity.
	glimpses                 [keptGlimpses]float64
	count                    int
	peak, meanBusy, meanSeen float64
}

// A job that works a tenth of the time shows at work in this many glimpses, 99 times in 100.
const keptGlimpses = 44

func (d *device) observe(row *gpu.GridRow) (all []gpu.Observation) {
	slots := row.Slots()
	all = make([]gpu.Observation, 0, len(slots))
	for i, slot := range slots {
		if d.started && d.repeats(slot) {
			continue
		}
		before, isFirst := d.previous, !d.started
		d.previous, d.started = gpu.Slot{Sample: d.spare, Owners: slot.Owners, LatchedXID: slot.LatchedXID}, true
		d.previous.CopyFrom(&slot.Sample)
		d.spare = before.Sample

		o := slot.Observation(row.Device)
		o.Impossible = o.Sample.DropImpossible()
		complete(&o.Sample, &before.Sample)
		d.settleBusy(&o.Sample, slots[i+1:min(len(slots), i+keptGlimpses)])
		if o.LatchedXID != before.LatchedXID && o.LatchedXID > 0 && o.Device.Instance == "" {
			o.XIDs = []gpu.XID{{Time: slot.Time, Code: o.LatchedXID, BeforeStart: isFirst}}
		}
		all = append(all, o)
	}
	return all
}

// repeats is true of a scrape that came before DCGM had read the GPU again.
func (d *device) repeats(slot *gpu.Slot) bool {
	const jitter = time.Second
	before := &d.previous
	if slot.Time.Sub(before.Time) >= Interval-jitter || slot.LatchedXID != before.LatchedXID || !slices.Equal(slot.Owners, before.Owners) {
		return false
	}
	for reading, value := range slot.All() {
		if value != before.Value(reading) {
			return false
		}
	}
	return true
}

// complete works out the readings that DCGM gives only in parts.
func complete(s, before *gpu.Sample) {
	for _, sensor := range [...]gpu.Reading{gpu.Temperature, gpu.MemoryTemperature} {
		if s.Value(sensor) == 0 { // there is none
			s.Remove(sensor)
		}
	}
	if reserved, _ := s.Get(gpu.MemoryReserved); !s.Has(gpu.MemoryTotal) {
		s.Set(gpu.MemoryTotal, s.Value(gpu.MemoryUsed)+s.Value(gpu.MemoryFree)+reserved)
	}
	if !s.Has(gpu.PowerLimit) {
		s.Set(gpu.PowerLimit, s.Value(gpu.PowerLimitSet))
	}
	if s.Has(gpu.EventIdle) || (!s.Has(gpu.PowerCapTime) && !s.Has(gpu.SoftThermalTime)) {
		return
	}
	for flag, counter := range gpu.ReasonTimes {
		if seconds := s.Value(counter) - before.Value(counter); seconds >= 0 {
			s.Set(flag, min(100, 100*seconds/s.Time.Sub(before.Time).Seconds()))
		}
	}
}

// settleBusy chooses between the utilisation, which is a glimpse, and the engine's activity, which is the mean of the
// interval. The latter is better unless it has failed: it can stay 0 under load, or read low after hours.
func (d *device) settleBusy(s *gpu.Sample, next []*gpu.Slot) {
	glimpse, mean := s.Value(gpu.Busy), s.Value(gpu.GraphicsActive)
	if math.IsNaN(glimpse) || math.IsNaN(mean) {
		s.Set(gpu.Busy, mean)
		return
	}
	forgotten := d.glimpses[d.count%keptGlimpses]
	if d.glimpses[d.count%keptGlimpses] = glimpse; glimpse >= d.peak {
		d.peak = glimpse
	} else if forgotten == d.peak {
		d.peak = slices.Max(d.glimpses[:])
	}
	d.count++
	weight := 1 / float64(min(d.count, keptGlimpses))
	d.meanBusy, d.meanSeen = d.meanBusy+weight*(glimpse-d.meanBusy), d.meanSeen+weight*(mean-d.meanSeen)

	const atWork, nothing, enough = 20, 0.1, 10
	stuck := glimpse >= atWork && mean < nothing
	readsLow := d.count >= enough && d.meanBusy >= 2*d.meanSeen+atWork
	if stuck || readsLow {
		for _, counter := range gpu.Counters {
			s.Remove(counter)
		}
		s.Remove(gpu.PCIeReceive)
		s.Remove(gpu.PCIeTransmit)
		return
	}
	peak := d.peak
	if d.count < keptGlimpses {
		for _, slot := range next {
			if later := slot.Value(gpu.Busy); later > peak && later <= 100 {
				peak = later
			}
		}
	}
	s.Set(gpu.Busy, mean)
	s.Set(gpu.BusyPeak, peak)
	// The glimpse of the memory may have fallen in a gap or in a burst, so it is scaled to the interval too.
	if glimpse >= atWork {
		s.Set(gpu.MemoryBusy, min(100, s.Value(gpu.MemoryBusy)*mean/glimpse))
	} else if mean >= atWork {
		s.Remove(gpu.MemoryBusy)
	}
}
