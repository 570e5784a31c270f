package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Ranks of confidence.
const (
	unsure   = 0.1
	doubtful = 0.4
	mixed    = 0.6
	likely   = 0.75
	// From sure on, the readings rule the other verdicts out.
	sure, surest = 0.8, 0.95
)

const (
	// The utilisation of a polled GPU moves about once a second.
	sureAfterSeconds = 10
	// Another loss is worth a mention from this share of what would make it the verdict,
	notableLoss = 0.6
	// and another kind of work from this share of the job's time.
	notableWork = 0.2
)

// IsOfTheClock reports whether the verdict says what holds the clock down.
func (v Verdict) IsOfTheClock() bool {
	return v == PowerLimited || v == ThermalThrottled || v == ClockLimited
}

// look is what an explanation needs to know besides the time that it is about.
type look struct {
	card     *card
	watched  float64 // seconds, in all
	profiled bool
}

// explain turns the totals into words, under the verdict of the leading share.
func (t *totals) explain(lead *share, l look) Diagnosis {
	e := t.evidenceFor(lead, l.card)
	e.watched = l.watched
	verdict, c := lead.rule.verdict, lead.rule.explain(e)
	d := Diagnosis{Verdict: verdict, Cause: lead.rule.cause, Rule: lead.rule.name, Time: e.time, Readings: e.all.Clone()}

	busy := kernelBusy(e.all)
	if e.standing == inJob {
		busy = kernelBusy(&t.job.all.Sample)
		if d.Readings.Has(gpu.Busy) {
			d.Readings.Set(gpu.Busy, busy)
		}
		t.qualify(c, lead, e, l.profiled)
		d.Cost = t.cost(l.card, lead.witness)
	}
	c.hearServer(lead.rule, e)
	d.Evidence, d.Detail, d.Missing, d.Advice = e.facts(busy), c.detail, e.askFor(c.missing), c.advice
	d.Cause = cmp.Or(c.cause, d.Cause)
	d.Confidence = twoDecimals(min(surest, c.confidence))
	if e.standing == inJob && lead.rule != &waitsForVideo { // beside a full video engine, the kernels do not matter
		t.addOtherVerdicts(&d, l)
	}
	if verdict == Unknown {
		d.Missing = e.askForUnknown(c.missing)
		d.Advice = append(d.Advice, adviseReadings(d.Missing)...)
	}
	return d
}

func twoDecimals(x float64) float64 { return math.Round(x*100) / 100 }

// qualify says what a claim about a job assumes and leaves open.
func (t *totals) qualify(c *claim, lead *share, e *evidence, profiled bool) {
	r := lead.rule
	if r.verdict == Unknown && known(kernelBusy(e.all)) && r != &loadWithoutProcess && !slices.Contains(c.missing, needKernels) {
		c.adding("%s", lossesPhrase(e))
	}
	if r.use == Throttled && e.fullClockSure && r != &restingState {
		c.adding("At %.0f MHz the job would take at most %.0f%% less time.", e.fullClock, e.percent(Throttled))
	}
	if lead.sums != nil && e.limitAssumed && known(e.power) && !e.counters.present() {
		which := "default"
		if e.powerLimit != e.card.watts && e.powerLimit == e.working.Value(gpu.PowerLimitMax) {
			which = "highest"
		}
		c.adding("The power limit is assumed to be this card's %s, %.0f W.", which, e.powerLimit).lacking(needPower).atMost(likely)
		if r.verdict == Underutilized && e.powerFlat() && !known(e.clock) {
			c.adding("Power is so flat that a limit lowered to %.0f W would read the same.", e.power).atMost(doubtful)
			c.advice = slices.Insert(c.advice, 0, Advice{1, "Rule out a lowered power limit", "The log does not state the limit.",
				[]string{"See the current one: " + smi(e.card, "-q -d POWER")}})
		}
	}
	if r.use == Throttled && e.card.topClock > 0 && !known(maxSMClock(e.working)) {
		c.lacking(needClocks).atMost(likely)
	}
	if e.powerShare >= atLimitShare && !e.fullClockSure && r.verdict != PowerLimited && !slices.Contains(c.missing, needClocks) {
		c.adding("Power is at its limit; only the clocks would show what that costs.").lacking(needClocks)
	}
	if (r.use == Throttled && !e.fullClockSure) || (r.isKindOfWork() && r.verdict.IsOfTheClock()) {
		c.adding("The clock that the card would otherwise reach is not known, so the account may miss some of the cost.")
	}
	if e.sharers != nil && r.verdict != Stalled {
		c.namingSharers(e)
	}
	if rate := e.all.Value(gpu.PCIeReceive) + e.all.Value(gpu.PCIeTransmit); rate > 0 && r.use != Copying && !e.all.Has(gpu.CopyWait) &&
		e.card.pcieLoad(e.all) >= linkIdleBelow && !e.worksHard() {
		c.adding("PCIe carries %.1f GB/s, so copies may be what it waits for.", rate/1e9).advising(lessUrgent([]Advice{adviseCopies(e)})...)
	}
	if r.verdict == Underutilized || r == &hostWaits {
		c.doubtingFit(e)
	}
	if r.use == Waiting || r.use == Copying {
		c.namingFarNode(e)
	}
	if r.isKindOfWork() {
		c.doubtingEdges(e.traced())
	}
	if e.sums.borrowed != nil {
		c.adding("The counters are from an nsys capture of the same work.")
	}
	if !profiled && e.time.Job() < sureAfterSeconds {
		c.atMost(0.7)
	}
	rivals := t.seconds(func(other *rule) bool { return other.isLoss() == r.isLoss() && other.use.InJob() })
	own := t.seconds(func(other *rule) bool { return other.isLoss() == r.isLoss() && other.verdict == r.verdict })
	const clearMajority = 2.0 / 3
	if r != &noRequests && (own < clearMajority*rivals || (r.from == gaps && e.time.Share(Working) > clearMajority)) {
		c.atMost(mixed)
	}
	if e.serverRests() {
		return
	}
	if stopped := t.unexplainedStops(e); !profiled && r.isKindOfWork() && stopped >= lossesMatter*(stopped+e.time.Job()) {
		// If they are waits, the kind of work is not the limit.
		c.adding("This leaves out %s with no work, in stops that may be waits for the host or pauses between runs.", Brief(duration(stopped)))
		if c.atMost(doubtful); !e.canAskFor(gpu.MemoryUsed) || e.watched < fairLook {
			c.lacking(needLonger).advice = []Advice{adviseWatching()}
		} else {
			c.lacking(needMemoryUsed).advice = []Advice{adviseLoggingMemory()}
		}
	} else if !profiled && e.time[Held] >= e.time.Job() && t.outside.all.Value(gpu.MemoryUsed) >= bareContext {
		held := fmt.Sprintf("For another %s it held memory and did no work.", Brief(duration(e.time[Held])))
		c.adding("%s", held).advising(adviseRelease(e.card, held))
	}
}

// lossesPhrase says what the account shows, for where the kind of work is not known.
func lossesPhrase(e *evidence) string {
	phrase := "Almost no time is lost to waiting"
	if waiting := e.percent(Waiting); waiting >= noise {
		phrase = fmt.Sprintf("It waits for the host %.0f%% of the time", waiting)
	} else if e.percent(Working) < 100-2*noise {
		return fmt.Sprintf("Kernels run unhindered %.0f%% of the time.", e.percent(Working))
	} else if e.traced() == nil && e.level >= neverFree && notOver(e.powerShare, fullPipes(e.powerLimit)) {
		phrase = "It never waits for the host, unless within a kernel"
	}
	switch {
	case e.powerShare >= atLimitShare && e.fullClockSure:
		return phrase + ", and power is at the limit."
	case e.powerShare >= fullPipes(e.powerLimit):
		return phrase + ", and such power takes real work."
	}
	return phrase + "."
}

// unexplainedStops is the seconds that a longer look might show to be waits.
func (t *totals) unexplainedStops(e *evidence) float64 {
	if e.watched <= longestUnprovenWait+longestBlock.Seconds() {
		return e.time[Held]
	}
	return t.seconds(only(&oneGap))
}

func (t *totals) addOtherVerdicts(d *Diagnosis, l look) {
	job := d.Time.Job()
	for _, v := range Verdicts {
		if v == d.Verdict || v == Unknown {
			continue
		}
		for _, class := range []struct {
			match func(*rule) bool
			least float64
		}{
			{(*rule).isLoss, notableLoss * lossesMatter},
			{func(r *rule) bool { return r.use == Throttled }, notableLoss * throttlingMatters},
			{(*rule).isKindOfWork, notableWork},
		} {
			match := func(r *rule) bool { return r.verdict == v && class.match(r) }
			if t.seconds(match) >= class.least*job && !slices.Contains(d.Also, v) {
				d.Also = append(d.Also, v)
				d.Advice = append(d.Advice, lessUrgent(t.adviceOf(t.largest("", match), l))...)
			}
		}
	}
}

func (t *totals) adviceOf(x *share, l look) []Advice {
	e := t.evidenceFor(x, l.card)
	e.watched = l.watched
	return x.rule.explain(e).advice
}

// lessUrgent drops the low-priority advice of a secondary verdict, and lowers the rest.
func lessUrgent(all []Advice) []Advice {
	for i := range all {
		all[i].Priority++
	}
	return slices.DeleteFunc(all, func(a Advice) bool { return a.Priority > 3 })
}

func (t *totals) cost(c *card, w *witness) Cost {
	var e evidence
	e.gather(c, &t.job, *w)
	time := t.account()
	rounded := func(x float64) *float64 { return new(math.Round(x*1000) / 1000) }
	clockLostTo := func(v Verdict) *float64 {
		priced := t.seconds(func(r *rule) bool { return r.verdict == v && r.use == Throttled })
		unpriced := t.seconds(func(r *rule) bool { return r.verdict == v && r.use == Working })
		if priced == 0 && (unpriced > 0 || time[Working] == 0 || !e.fullClockSure || e.level < clockMattersFrom) {
			return nil
		}
		return rounded(priced / (time[Throttled] + time[Working]))
	}
	cost := Cost{ClockToPower: clockLostTo(PowerLimited), ClockToHeat: clockLostTo(ThermalThrottled), ClockToOther: clockLostTo(ClockLimited)}
	if known(kernelBusy(e.all)) {
		cost.Waiting = rounded(time.Share(Waiting) + time.Share(Copying) + time.Share(Peers))
	}
	return cost
}
