package diagnose

import (
	"fmt"
	"math"
	"slices"
)

// claim is one rule's case for a verdict.
//
// Confidence only ever grows with the readings that support a claim, and a
// fallback starts below the rule that it stands in for: so dropping a reading
// never makes a verdict surer.
type claim struct {
	verdict    Verdict
	confidence float64
	detail     string
	missing    []Missing
	advice     []Advice
	// minor marks a claim that holds but costs less than another; it never leads.
	minor bool
	// lost is the share of time or clock that the claim accounts for.
	lost float64
}

func claimOf(verdict Verdict, confidence float64, format string, args ...any) *claim {
	return &claim{verdict: verdict, confidence: confidence, detail: fmt.Sprintf(format, args...), lost: absent}
}

// backedBy adds confidence if a supporting reading is there, and otherwise
// names that reading as missing.
func (c *claim) backedBy(present bool, bonus float64, reading Missing) *claim {
	if present {
		c.confidence += bonus
		return c
	}
	return c.lacking(reading)
}

func (c *claim) lacking(readings ...Missing) *claim {
	c.missing = append(c.missing, readings...)
	return c
}

func (c *claim) advising(advice ...Advice) *claim {
	c.advice = append(c.advice, advice...)
	return c
}

// threshold is a level at which a verdict starts, and the slack by which a
// reading must fall back before it ends, so that a live verdict does not flap.
type threshold struct{ at, slack float64 }

func (e *evidence) reaches(v Verdict, value float64, t threshold) bool {
	if e.incumbent == v {
		return value >= t.at-t.slack
	}
	return value >= t.at
}

func (e *evidence) staysUnder(v Verdict, value float64, t threshold) bool {
	if e.incumbent == v {
		return value < t.at+t.slack
	}
	return value < t.at
}

// rules are in order of precedence: what takes time or clock away comes before
// the kind of work done in the rest.
var rules = []func(*evidence) *claim{
	judgeCapacity, judgeTransfer, judgeLaunches, judgeWaiting, judgeClocks, judgeStall, judgePace, judgeWork,
}

const (
	// A verdict is about a stretch of time, never an instant.
	fewestSamples = 3
	// The utilisation of a polled GPU moves about once a second.
	sureAfterSeconds = 10
	unsureConfidence = 0.1
)

func twoDecimals(x float64) float64 { return math.Round(x*100) / 100 }

func judge(s stretch, set setting) Diagnosis {
	e := gather(s, set)
	claims := e.claims()
	lead := claims[slices.IndexFunc(claims, func(c *claim) bool { return !c.minor })]
	if lead.verdict == Idle || lead.verdict == LightLoad {
		e.busy = e.withSilences().mean(kernelBusy) // here the pauses are the evidence
	} else if e.stopsUnexplained() {
		claims = append(claims, e.doubtStops(lead))
		e.busy *= 1 - e.stopped
	}
	d := Diagnosis{
		Verdict: lead.verdict, Confidence: min(0.95, lead.confidence), Detail: lead.detail,
		Evidence: e.facts(), Missing: lead.missing, Advice: lead.advice, Cost: e.cost(lead, claims),
	}
	if e.powerShare >= nearLimit.at && !e.fullClockSure && d.Verdict != PowerLimited && !slices.Contains(d.Missing, needClocks) {
		d.Detail += " Power is at its limit; only the clocks would show what that costs."
		d.Missing = append(d.Missing, needClocks)
	}
	if !e.profiled && e.job.seconds() < sureAfterSeconds {
		d.Confidence = min(d.Confidence, 0.7)
	}
	d.Confidence = twoDecimals(d.Confidence)
	if e.borrowing && lead.verdict != Idle {
		d.Detail += " The counters are from an nsys capture of the same work."
	}
	for _, other := range claims {
		if other == lead || other.verdict == Unknown || other.verdict == lead.verdict {
			continue
		}
		d.alsoHolds(other.verdict, other.advice)
	}
	if d.Verdict == Unknown {
		d.Advice = append(d.Advice, adviseReadings(d.Missing)...)
	}
	return d
}

func (d *Diagnosis) alsoHolds(v Verdict, advice []Advice) {
	if !slices.Contains(d.Also, v) {
		d.Also = append(d.Also, v)
	}
	for _, a := range advice {
		// What is least urgent when it leads is noise when it does not.
		if a.Priority++; a.Priority <= 3 {
			d.Advice = append(d.Advice, a)
		}
	}
}

// claims returns what holds, in order of precedence. One at least is not minor.
func (e *evidence) claims() []*claim {
	switch {
	case len(e.all) < fewestSamples && !e.profiled && e.amid == nil:
		return []*claim{claimOf(Unknown, unsureConfidence,
			"Too few samples: a verdict needs %d, and there are %d.", fewestSamples, len(e.all)).lacking(needTime)}
	case !known(e.active):
		return []*claim{e.withoutUtilization()}
	}
	if c := judgeRest(e); c != nil {
		return []*claim{c}
	}
	var claims []*claim
	for _, rule := range rules {
		if c := rule(e); c != nil {
			claims = append(claims, c)
			// Readings taken during a spin or a copy say nothing of the kernels.
			if !c.minor && (c.verdict == Stalled || (c.verdict == TransferBound && !e.counters.present())) {
				break
			}
		}
	}
	return claims
}

func (e *evidence) withoutUtilization() *claim {
	if c := judgeHeat(e); c != nil && e.flag(thermalReasons...) >= flagged.at {
		return c.lacking(needUtilization)
	}
	if e.card.Partitioned || e.card.Instance != "" {
		return claimOf(Unknown, unsureConfidence,
			"With MIG on, the driver reports no utilisation for %s.", e.card.Label()).lacking(needMIGCounters)
	}
	return claimOf(Unknown, unsureConfidence, "There is no utilisation reading, so work cannot be told from rest.").
		lacking(needUtilization, needMemoryBusy)
}

func costShare(x float64) *float64 {
	if !known(x) {
		return nil
	}
	x = math.Round(min(1, max(0, x))*1000) / 1000
	return &x
}

func (e *evidence) cost(lead *claim, claims []*claim) Cost {
	var cost Cost
	if lead.verdict == Idle || lead.verdict == LightLoad || !known(e.busy) {
		return cost // nobody is kept waiting
	}
	waiting := 1 - (e.busy-firstKnown(e.trace.collectiveWait, 0))/100
	if e.fullClockSure && e.level >= clockMattersFrom {
		cost.ClockToPower, cost.ClockToHeat, cost.ClockToOther = costShare(0), costShare(0), costShare(0)
	}
	for _, c := range claims {
		switch c.verdict {
		case Stalled, TransferBound:
			if waiting = greatest(waiting, c.lost); !known(c.lost) {
				waiting = absent // copies count as busy time here
			}
		case PowerLimited:
			cost.ClockToPower = costShare(c.lost)
		case ThermalThrottled:
			cost.ClockToHeat = costShare(c.lost)
		case ClockLimited:
			cost.ClockToOther = costShare(c.lost)
		}
	}
	cost.Waiting = costShare(waiting)
	return cost
}
