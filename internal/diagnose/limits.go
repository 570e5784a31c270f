package diagnose

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A laptop's limit moves every few seconds. One that somebody set holds for longer than this many.
	settingSeconds = 20
	mostSettings   = 64
)

// limitLog follows a card's work under each power limit that it was set to, as in a sweep of caps.
type limitLog struct {
	settings map[int]*setting // by watts
	// best is the highest clock that the work sustained under a limit that did not hold it down.
	best float64

	open  setting
	watts int
	last  time.Time
}

// setting holds the means under load, over about the latest minute.
type setting struct{ clock, power, memoryBusy, slowed mean }

func wattsOf(s *gpu.Sample) int { return int(math.Round(firstKnown(s.Value(gpu.PowerLimit), 0))) }

func (l *limitLog) learn(s *gpu.Sample) {
	seconds := min(settingSeconds, s.Time.Sub(l.last).Seconds())
	if watts := wattsOf(s); watts != l.watts || seconds < 0 {
		l.watts, l.open = watts, setting{}
	}
	l.last = s.Time
	if l.watts == 0 || notOver(kernelBusy(s), underLoadFrom) {
		return
	}
	now := l.settings[l.watts]
	if now == nil {
		now = &l.open
	}
	now.clock.follow(smClock(s), seconds)
	now.power.follow(s.Value(gpu.Power), seconds)
	now.memoryBusy.follow(s.Value(gpu.MemoryBusy), seconds)
	now.slowed.follow(greatest(slowdownFlag(s), s.Value(gpu.EventClockSetting)), seconds)
	if now == &l.open && now.clock.weight >= settingSeconds && len(l.settings) < mostSettings {
		if l.settings == nil {
			l.settings = map[int]*setting{}
		}
		l.settings[l.watts] = new(l.open)
	}
	if len(l.settings) > 1 {
		l.findBest()
	}
}

func (l *limitLog) findBest() {
	l.best = 0
	for watts, s := range l.settings {
		if s.power.get() < pinnedAtLimit*float64(watts) && notOver(s.slowed.get(), flagged) {
			l.best = max(l.best, s.clock.value)
		}
	}
}

// settingOf is the sample's limit in watts if it is one of several that were set, and otherwise 0.
func (l *limitLog) settingOf(s *gpu.Sample) int {
	if len(l.settings) < 2 || l.settings[wattsOf(s)] == nil {
		return 0
	}
	return wattsOf(s)
}
