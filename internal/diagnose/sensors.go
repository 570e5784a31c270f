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

// note also drops the power that only the card's name shows to be impossible.
func (l *sensorLog) note(c *card, s *gpu.Sample, dropped gpu.ReadingSet) {
	if s.Value(gpu.Power) > c.mostPower() {
		s.Remove(gpu.Power)
		dropped.Add(gpu.Power)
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

func adviseSensor(c *card) Advice {
	return Advice{1, "Clear the faulty sensor", "The driver acts on its own false reading.", []string{
		"Shut the machine down and start it again: a sensor can stick after a suspend",
		"If it stays, try another driver version, and send the vendor: " + smi(c, "-q"),
	}}
}
