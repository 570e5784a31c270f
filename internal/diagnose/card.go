package diagnose

import (
	"cmp"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// card is what is known of a GPU besides the time that is judged.
type card struct {
	gpu.Device
	model
	owners []gpu.Owner
	trace  *gpu.Trace

	highestClock, highestPower, highestMemoryBusy highest
	// freeClock is the highest clock seen while power was off its limit: one that the cap did not set.
	freeClock   highest
	limits      limitLog
	sensors     sensorLog
	lapses      lapses
	containment containment
	// noSetLimit: the driver was asked for the limit that -pl sets, and has none.
	noSetLimit   bool
	neighbours   neighbourhood
	everCapped   bool
	widestLink   float64 // lanes
	mostLinksUp  float64
	throttleHeat float64 // °C; 0 is not read
	spinPower    float64 // W, as when it last spun for another GPU
	hasDesktop   bool
}

// highest is the highest value that two of three readings in a row reached, so that one odd reading never sets it.
type highest struct{ value, previous, beforePrevious float64 }

func (h *highest) add(x float64) {
	if x > h.value {
		h.value = max(h.value, min(x, max(h.previous, h.beforePrevious)))
	}
	if known(x) {
		h.previous, h.beforePrevious = x, h.previous
	}
}

func (h *highest) get() float64 { return cmp.Or(h.value, absent) }

func (c *card) identify(device *gpu.Device) {
	if device.Name != c.Name {
		c.model = modelOf(device.Name)
	}
	c.Device = *device
}

func (c *card) learn(s *gpu.Sample) {
	clock := smClock(s)
	c.highestClock.add(clock)
	c.limits.learn(s)
	if !AtPowerLimit(s) && notOver(s.Value(gpu.EventPowerCap), flagged) {
		c.freeClock.add(clock)
	}
	c.throttleHeat = firstKnown(s.Value(gpu.TemperatureTarget), c.throttleHeat)
	c.mostLinksUp = greatest(c.mostLinksUp, s.Value(gpu.NVLinksUp))
	c.widestLink = greatest(c.widestLink, s.Value(gpu.PCIeWidth))
	c.noSetLimit = c.Origin.Kind == gpu.FromQuery && c.Origin.Columns.Has(gpu.PowerLimitSet) && !s.Has(gpu.PowerLimitSet) && s.Has(gpu.Power)
	c.everCapped = c.everCapped || s.Value(gpu.EventPowerCap) >= flagged
	// A sensor that is waking up gives junk, so only what is read at work counts.
	if notUnder(kernelBusy(s), quietBelow) {
		c.highestPower.add(s.Value(gpu.Power))
		c.highestMemoryBusy.add(s.Value(gpu.MemoryBusy))
		c.hasDesktop = c.hasDesktop || drawsDesktop(s)
	}
}

const (
	// The driver takes up to this much memory for itself, and a desktop up to this much.
	driverMemory, desktopMemory = 512 * gpu.MiB, 2048 * gpu.MiB
	// A CUDA context takes more than this; a display server with no screen takes less.
	leastContext = 64 * gpu.MiB
)

// holdsMemory is true unless the readings show that nobody holds the GPU.
func (c *card) holdsMemory(o *gpu.Observation) bool {
	hasContext := slices.ContainsFunc(o.Processes, func(p gpu.Process) bool { return p.Memory == nil || *p.Memory >= leastContext })
	used := o.Sample.Value(gpu.MemoryUsed)
	switch {
	case c.SharedMemory || !known(used):
		return hasContext || o.Processes == nil
	case c.hasDesktop:
		return used >= desktopMemory
	}
	return hasContext || used >= driverMemory
}

// atItsLimit is true of all the work in a sweep of limits, and of such a mean power.
func (c *card) atItsLimit(watts float64) bool {
	return len(c.limits.settings) > 1 || (c.limits.watts > 0 && watts >= atLimitShare*float64(c.limits.watts))
}

// mostPower is more than any card of the model draws, even for an instant.
func (c *card) mostPower() float64 {
	const laptop, overDefault = 300, 3
	if c.laptop {
		return laptop
	}
	return overDefault * cmp.Or(c.watts, absent)
}

// powerLimit falls back on the default, the model's or the highest allowed: the first that the card has not drawn more than.
func (c *card) powerLimit(s *gpu.Sample) (watts float64, assumed bool) {
	if stated := s.Value(gpu.PowerLimit); stated > 0 {
		return stated, false
	}
	for _, limit := range [...]float64{s.Value(gpu.PowerLimitDefault), c.watts, s.Value(gpu.PowerLimitMax)} {
		if limit > 0 && c.Instance == "" && c.highestPower.value*atLimitShare <= limit {
			return limit, true
		}
	}
	return absent, false
}

const (
	consumerReachedShare = 0.8
	// Few data-centre cards state more MHz than this, and few others less.
	dataCentreTop = 2000
	// Every card since Pascal boosts to this many MHz or more.
	lowestBoost = 1300
)

// reaches reports whether the card runs at the stated top clock when nothing holds it down.
func (c *card) reaches(stated float64) bool {
	return stated > 0 && (c.dataCentre || (!c.consumer && stated <= dataCentreTop))
}

// sustainsBest is true where a higher power limit has shown what clock this work can keep up.
func (c *card) sustainsBest() bool {
	return c.limits.best > 0 && c.limits.best >= consumerReachedShare*c.highestClock.value
}

// fullClock estimates the clock that the GPU would run at if nothing held it
// down. It errs low, so that the loss is not overstated. Sure is false where
// neither a top clock nor a clock seen backs it.
func (c *card) fullClock(s *gpu.Sample) (clock float64, sure bool) {
	stated, now, seen := maxSMClock(s), smClock(s), c.highestClock.value
	switch {
	case c.reaches(stated):
		return stated, true
	case c.sustainsBest():
		return c.limits.best, true
	case stated > 0:
		return max(consumerReachedShare*stated, min(stated, seen)), true
	case c.topClock > 0:
		return c.topClock, true
	case c.freeClock.value >= (1-noise/100.0)*now && seen >= lowestBoost:
		return seen, true
	}
	return max(seen, lowestBoost), seen >= lowestBoost && seen*(1-clockDown) >= now
}

func (c *card) linkLoad(s *gpu.Sample) float64 { return greatest(c.pcieLoad(s), c.nvlinkLoad(s)) }

// pcieLoad adds both directions: a job that copies in and then out keeps the link
// busy all the time while each direction shows half. A link that is not known
// is taken for Gen 4 x16, the middle of what is in use.
func (c *card) pcieLoad(s *gpu.Sample) float64 {
	load := s.Value(gpu.PCIeReceiveLoad) + s.Value(gpu.PCIeTransmitLoad)
	if !known(load) && s.Has(gpu.PCIeReceive) {
		generation := firstKnown(s.Value(gpu.PCIeMaxGen, gpu.PCIeGen), cmp.Or(c.pcieGen, 4))
		capacity := gpu.PCIeRate(float64(int(generation+0.5)), firstKnown(s.Value(gpu.PCIeWidth), 16))
		load = 100 * (s.Value(gpu.PCIeReceive) + s.Value(gpu.PCIeTransmit)) / capacity
	}
	return min(100, load)
}

// nvlinkLoad takes a link that is not known for one of Volta to Hopper.
func (c *card) nvlinkLoad(s *gpu.Sample) float64 {
	if load, ok := s.Get(gpu.NVLinkLoad); ok {
		return load
	}
	if links := s.Value(gpu.NVLinksUp); links > 0 {
		return min(100, 100*max(s.Value(gpu.NVLinkReceive), s.Value(gpu.NVLinkTransmit))/(links*cmp.Or(c.nvlinkRate, 25e9)))
	}
	return absent
}
