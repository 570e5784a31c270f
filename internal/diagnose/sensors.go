package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A sensor that wakes up gives junk for a sample or two. One that does for this many in a row is at fault.
const lastingJunk = 4

// sensorLog counts the impossible values of each reading.
type sensorLog map[gpu.Reading]*junk

type junk struct{ all, inARow int }

// note also drops what only the card's name or its load shows to be impossible.
func (l *sensorLog) note(c *card, s *gpu.Sample, dropped gpu.ReadingSet) {
	if s.Value(gpu.Power) > c.mostPower() {
		s.Remove(gpu.Power)
		dropped.Add(gpu.Power)
	}
	// A zero at work is a sensor that has stopped, or a filler for one that the card lacks.
	if kernelBusy(s) >= clockMattersFrom {
		for _, r := range [...]gpu.Reading{gpu.Power, gpu.Temperature} {
			if s.Value(r) == 0 {
				s.Remove(r)
				if c.Origin.Kind != gpu.OtherOrigin {
					dropped.Add(r)
				}
			}
		}
	}
	for r, j := range *l {
		if s.Has(r) {
			j.inARow = 0
		}
	}
	for r := range dropped.All() {
		if *l == nil {
			*l = sensorLog{}
		}
		if (*l)[r] == nil {
			(*l)[r] = new(junk)
		}
		(*l)[r].all++
		(*l)[r].inARow++
	}
}

func (l sensorLog) isFaulty(r gpu.Reading) bool { return l[r] != nil && l[r].inARow >= lastingJunk }

func (l sensorLog) findings(c *card, live bool) []Finding {
	if len(l) == 0 {
		return nil
	}
	var lasting, passing []string
	for _, r := range slices.Sorted(maps.Keys(l)) {
		if l.isFaulty(r) {
			lasting = append(lasting, columnOf(r))
		} else {
			passing = append(passing, fmt.Sprintf("%d of %s", l[r].all, columnOf(r)))
		}
	}
	switch {
	case len(lasting) > 0:
		advice := adviseSensor(c)
		return []Finding{fault("sensor_fault", Warning, 20, "The driver keeps giving impossible values of "+strings.Join(lasting, " and ")+
			", which were left out: the sensor or the driver is at fault.", advice.Title, advice.Actions...)}
	case !live:
		return []Finding{{Name: "impossible_readings", Severity: Info, Detail: "Impossible readings were left out: " + strings.Join(passing, ", ") + "."}}
	}
	return nil
}

// mainReadings are those that a sound GPU which gives them once gives always.
var mainReadings = [...]gpu.Reading{gpu.Busy, gpu.MemoryBusy, gpu.Power, gpu.Temperature, gpu.SMClock, gpu.Fan}

// lapses holds, for each of mainReadings, how long it has been missing.
type lapses [len(mainReadings)]struct {
	everRead         bool
	samples          int
	seconds, longest float64
}

func (l *lapses) note(s *gpu.Sample, seconds float64) {
	for i, r := range mainReadings {
		if lapse := &l[i]; s.Has(r) {
			lapse.everRead, lapse.samples, lapse.seconds, lapse.longest = true, 0, 0, max(lapse.longest, lapse.seconds)
		} else if lapse.everRead {
			lapse.samples, lapse.seconds = lapse.samples+1, lapse.seconds+firstKnown(seconds, 0)
		}
	}
}

func (l *lapses) had(r gpu.Reading) bool {
	i := slices.Index(mainReadings[:], r)
	return i >= 0 && l[i].everRead
}

// findings is empty for one reading alone, and for the two that MIG takes away.
func (l *lapses) findings(c *card) []Finding {
	var stopped []string
	onlyUtilization, longest := true, 0.0
	for i, r := range mainReadings {
		// A logger may ask for some readings less often than for others.
		if lapse := &l[i]; lapse.samples >= lastingJunk && lapse.seconds >= max(stallSeconds, 2*min(lapse.longest, longestWait)) && !c.sensors.isFaulty(r) {
			stopped, longest = append(stopped, columnOf(r)), max(longest, lapse.seconds)
			onlyUtilization = onlyUtilization && (r == gpu.Busy || r == gpu.MemoryBusy)
		}
	}
	if len(stopped) < 2 || onlyUtilization {
		return nil
	}
	detail := fmt.Sprintf("The driver has given no value of %s for %s, though it did before.", strings.Join(stopped, ", "), Brief(duration(longest)))
	return []Finding{fault("readings_stopped", Critical, 45, detail, "Get the GPU's readings back", "Look for its XID: dmesg | grep Xid", resetAction(c))}
}

func adviseSensor(c *card) Advice {
	return Advice{1, "Clear the faulty sensor", "The driver acts on its own false reading.", []string{
		"Shut the machine down and start it again: a sensor can stick after a suspend",
		"If it stays, try another driver version, and send the vendor: " + smi(c, "-q"),
	}}
}
