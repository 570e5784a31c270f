package diagnose

import (
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// card is what a GPU has shown of itself at other times than the one judged.
type card struct {
	gpu.Device
	// owners holds those of a live GPU, where they are known.
	owners       []gpu.Owner
	highestClock float64 // MHz
	// freeClock is the highest clock seen while power was off its limit: one
	// that the cap did not set.
	freeClock         float64
	highestPower      float64 // W
	mostLinksUp       float64
	highestMemoryBusy float64 // %
}

func newCard(device gpu.Device) card {
	return card{Device: device, highestClock: absent, freeClock: absent, highestPower: absent, mostLinksUp: absent, highestMemoryBusy: absent}
}

func (c *card) learn(s moment) {
	c.highestClock = greatest(c.highestClock, smClock(s))
	// A sensor that is waking up gives junk, so only power drawn at work counts.
	if !quiet(s) {
		c.highestPower = greatest(c.highestPower, power(s))
	}
	c.highestMemoryBusy = greatest(c.highestMemoryBusy, s.Value(gpu.MemoryBusy))
	c.mostLinksUp = greatest(c.mostLinksUp, s.Value(gpu.NVLinksUp))
	if !atPowerLimit(s) && !(s.Value(gpu.EventPowerCap) > 0) {
		c.freeClock = greatest(c.freeClock, smClock(s))
	}
}

// halfRateTensors is true of GeForce cards, which run tensor work that
// accumulates in FP32 (all BF16 does) at half rate: the counter stops at 50.
func (c *card) halfRateTensors() bool { return strings.Contains(strings.ToLower(c.Name), "geforce") }

const (
	// Data-centre cards reach their stated top clock. Others state the top of
	// the voltage curve, and run up to a fifth below it with nothing wrong.
	consumerReachedShare = 0.8
	// Few data-centre cards state more MHz than this, and few others less.
	dataCentreTop = 2000
	// Every card since Pascal boosts to this many MHz or more.
	lowestBoost = 1300
)

var (
	fastDataCentreName = regexp.MustCompile(`\b(L\d\d?S?|G?B\d00)\b`)
	consumerName       = regexp.MustCompile(`GeForce|Quadro|RTX|TITAN`)
)

// reaches reports whether the card runs at the stated top clock when nothing holds it down.
func (c *card) reaches(stated float64) bool {
	if stated > dataCentreTop {
		return fastDataCentreName.MatchString(c.Name)
	}
	return known(stated) && !consumerName.MatchString(c.Name)
}

// fullClock estimates the clock that the GPU would run at if nothing held it
// down. It errs low, so that the loss is not overstated. Sure is false where
// neither the stated top clock nor a clock seen backs it.
func (c *card) fullClock(stated, working float64) (clock float64, sure bool) {
	if c.reaches(stated) {
		return stated, true
	}
	if known(stated) {
		return greatest(consumerReachedShare*stated, min(stated, c.highestClock)), true
	}
	if c.freeClock >= 0.97*working && c.highestClock >= lowestBoost {
		return c.highestClock, true
	}
	return greatest(c.highestClock, lowestBoost), c.highestClock >= 1.1*working
}
