package drift

import (
	"fmt"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

const (
	// At 50 °C over the air, this share of the power is 2 °C.
	samePower = 0.04
	// Watts spent in the memory heat the core less, so the mix must agree too, to this many points.
	sameBusy = 10
	// A room and a card's neighbours move it by a few °C.
	hotterFrom = 5
	// Boost wanders by a few % on a sound card.
	slowerFrom = 0.05
	// With more rest than this, the mean clock says how the job is paced.
	fullLoadFrom = 80
	// A reason that shows for less than this % of the time is a P-state change.
	freeBelow = 10
)

func sameMix(past, recent Load) bool {
	return math.Abs(past.Busy-recent.Busy) <= sameBusy && !(math.Abs(past.MemoryBusy-recent.MemoryBusy) > sameBusy)
}

func checkHeat(points []Point) Check {
	const name = "temperature"
	o, enough := comparison{
		usable: func(l Load) bool { return l.Power > 0 && !math.IsNaN(l.Temperature) },
		alike: func(past, recent Load) bool {
			return sameMix(past, recent) && math.Abs(recent.Power-past.Power) <= samePower*past.Power
		},
		value: func(l Load) float64 { return l.Temperature },
	}.run(points)
	if !enough {
		return Check{Name: name, Status: Unknown, Detail: fmt.Sprintf("Needs %d recent and %[1]d earlier days under load at the same power.", fewestDays)}
	}
	check := Check{Name: name, Status: Steady, Detail: fmt.Sprintf("At the same power: %.0f C from %s, %.0f C by %s.", o.past, date(o.from), o.past+o.change(), date(o.till))}
	// All days but one must agree.
	if o.change() >= hotterFrom && o.changes[1] >= hotterFrom/2.0 {
		check.Status, check.Severity = Degraded, diagnose.Warning
		check.Action = "Check the inlet air first, then the fans, dust and the thermal paste."
	}
	return check
}

// checkClock leaves out recent loads whose clock the power limit chose: there a
// hungrier job looks just like a weaker card. In the past they do no harm, as
// they can only make it look slower.
func checkClock(points []Point) Check {
	const name = "clock"
	o, enough := comparison{
		usable: func(l Load) bool { return l.Busy >= fullLoadFrom && l.Clock > 0 && l.Power > 0 },
		alike: func(past, recent Load) bool {
			// A slower clock draws less, so only more power shows a heavier job.
			return recent.Held < freeBelow && sameMix(past, recent) && recent.Power <= (1+samePower)*past.Power
		},
		value: func(l Load) float64 { return l.Clock },
	}.run(points)
	if !enough {
		return Check{Name: name, Status: Unknown, Detail: fmt.Sprintf(
			"Needs %d recent and %[1]d earlier days at a like full load, the recent ones free of the power limit and clock settings.", fewestDays)}
	}
	check := Check{Name: name, Status: Steady, Detail: fmt.Sprintf("Under the same load: %.0f MHz from %s, %.0f MHz by %s.", o.past, date(o.from), o.past+o.change(), date(o.till))}
	if least := -slowerFrom * o.past; o.change() <= least && o.changes[len(o.changes)-2] <= least/2 {
		check.Status, check.Severity = Degraded, diagnose.Warning
		check.Action = "Unless someone locked the clocks, run gpuwhy report under load to see what holds them down."
	}
	return check
}
