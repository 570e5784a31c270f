package diagnose

import (
	"fmt"
	"slices"
)

// A verdict that holds for this share of the working time is worth acting on.
const notableShare = 0.1

// overall is the verdict that holds for most of the working time, with the
// evidence of its longest phase and the cost of all the work.
func (g *recorded) overall(phases []Phase, episodes []episode) Diagnosis {
	if len(phases) == 0 {
		return judge(nil, setting{card: &g.card})
	}
	seconds, total, awake := map[Verdict]float64{}, 0.0, 0.0
	for _, p := range phases {
		weight := p.Duration.Seconds()
		switch p.Verdict {
		case Idle:
			continue
		case LightLoad: // hours of a desktop must not outvote the job that was recorded
			weight *= g.all[p.from:p.to].mean(activity) / 100
		}
		seconds[p.Verdict] += weight
		total, awake = total+weight, awake+p.Duration.Seconds()
	}
	// A blip or two in a long silence is the driver or a starting process.
	if seconds[LightLoad] == total && g.all.peak(peakBusy) < realBurst.at && total < 1 && g.all.mean(activity) < anyWork.at {
		clear(seconds)
	}
	lead := Idle
	for _, v := range Verdicts {
		if seconds[v] > seconds[lead] {
			lead = v
		}
	}
	d := longestOf(phases, lead).Diagnosis
	if lead == Idle {
		return d
	}
	if seconds[lead] < total*2/3 || (lead != LightLoad && seconds[lead] < awake/2) {
		d.Confidence = min(d.Confidence, 0.6)
	}
	d.Also, d.Advice = slices.Clone(d.Also), slices.Clone(d.Advice)
	for _, v := range Verdicts {
		if v == lead || v == Unknown || seconds[v] < notableShare*total {
			continue
		}
		d.Detail += fmt.Sprintf(" For %.0f%% of the working time the verdict is %s.", 100*seconds[v]/total, v)
		if v == LightLoad { // a job's start and end are no reason to share its GPU
			d.alsoHolds(v, nil)
		} else {
			d.alsoHolds(v, longestOf(phases, v).Advice)
		}
	}
	d.noteFinalStall(phases)
	if lead != LightLoad {
		d.Cost = costOfAll(d.Cost, phases)
		d.noteLongWaits(g.longWaits(episodes), total)
	}
	return d
}

// longestOf returns the first phase where none has the verdict.
func longestOf(phases []Phase, v Verdict) *Phase {
	longest := &phases[0]
	for i := range phases {
		if p := &phases[i]; p.Verdict == v && (longest.Verdict != v || p.Duration > longest.Duration) {
			longest = p
		}
	}
	return longest
}

// noteFinalStall puts first a stall that the job never came out of, however
// long it worked before.
func (d *Diagnosis) noteFinalStall(phases []Phase) {
	for _, p := range slices.Backward(phases) {
		if p.Verdict == Idle || p.Verdict == LightLoad {
			continue
		}
		if p.Verdict == Stalled && d.Verdict != Stalled {
			d.Detail += " The work ends in a stall of " + Brief(p.Duration) + "."
			d.alsoHolds(Stalled, nil)
			d.Advice = slices.Concat(p.Advice, d.Advice)
		}
		return
	}
}

// costOfAll averages each cost that the leading phase has over all phases that have it.
func costOfAll(lead Cost, phases []Phase) Cost {
	mean := func(of func(Cost) *float64) *float64 {
		if of(lead) == nil {
			return nil
		}
		sum, seconds := 0.0, 0.0
		for _, p := range phases {
			if share := of(p.Cost); share != nil {
				sum, seconds = sum+*share*p.Duration.Seconds(), seconds+p.Duration.Seconds()
			}
		}
		return costShare(sum / seconds)
	}
	return Cost{
		Waiting:      mean(func(c Cost) *float64 { return c.Waiting }),
		ClockToPower: mean(func(c Cost) *float64 { return c.ClockToPower }),
		ClockToHeat:  mean(func(c Cost) *float64 { return c.ClockToHeat }),
		ClockToOther: mean(func(c Cost) *float64 { return c.ClockToOther }),
	}
}

// longWaits adds up the seconds of the idle phases that are a cycle's waits.
func (g *recorded) longWaits(episodes []episode) float64 {
	seconds := 0.0
	for i := 1; i < len(episodes); i++ {
		if _, ok := g.cycleAt(episodes[i-1].to); ok {
			seconds += g.all[episodes[i-1].to:episodes[i].from].seconds()
		}
	}
	return seconds
}

func (d *Diagnosis) noteLongWaits(waits, work float64) {
	share := waits / (waits + work)
	if d.Cost.Waiting != nil {
		d.Cost.Waiting = costShare(share + (1-share)**d.Cost.Waiting)
	}
	if share >= notableWaits.at && d.Verdict != DataStarved {
		d.Detail += fmt.Sprintf(" Long stops that come regularly take %.0f%% of the time: a job's waits, or the rests between a script's runs.", 100*share)
		d.alsoHolds(DataStarved, []Advice{adviseStarved(share)})
	}
}
