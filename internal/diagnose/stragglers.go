package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Outlier is a way in which a GPU lags the others of its job.
type Outlier struct {
	Metric   string
	Severity Severity
	// ZScore is the distance from the median of the other GPUs, in their own
	// robust standard deviations.
	ZScore float64
	Detail string

	advice Advice
}

// The metrics of outliers, under NVSonar's names.
const (
	outlierUtilization = "gpu_utilization"
	outlierClock       = "gpu_clock"
	outlierTemperature = "temperature"
	outlierPower       = "power_draw"
	outlierECC         = "ecc_errors"
)

// OutlierMetrics lists every metric that an outlier can have.
var OutlierMetrics = []string{outlierUtilization, outlierClock, outlierTemperature, outlierPower, outlierECC}

const (
	// Sound chips of one model differ by up to about 8% in clock under a power cap.
	clockLag = 0.11
	busyLag  = 0.14
	powerLag = 0.25
	// Cards downwind in a chassis run 10 to 15 °C warmer than those upwind.
	heatLead = 15
	warmFrom = 78

	standsOut = 3 // robust standard deviations
	// A lag must hold in this share of the blocks in which it can be judged,
	lastingShare = 0.7
	// or in this many blocks on end.
	lastingBlocks = 12
	fewestBlocks  = 3
)

// compare scores a value against the others alone: a score that included it
// could never pass 2 among five GPUs. The floor stands in for the spread of
// too few GPUs, or of GPUs that agree exactly.
func compare(self peer, others []peer, of func(peer) float64, floorShare float64) (value, typical, z float64) {
	values := make([]float64, 0, len(others))
	for _, other := range others {
		if known(of(other)) {
			values = append(values, of(other))
		}
	}
	if len(values) == 0 {
		return of(self), absent, absent
	}
	typical = median(values)
	for i := range values {
		values[i] = math.Abs(values[i] - typical)
	}
	const madToSigma = 1.4826
	return of(self), typical, (of(self) - typical) / max(madToSigma*median(values), floorShare*typical, 1e-9)
}

// sameWork reports whether two GPUs run the same kernels: the same job where
// memory tells, and the same memory traffic in a second or in a second of busy time.
func (p peer) sameWork(other peer) bool {
	if !(p.busy >= steadyJob.at && other.busy >= steadyJob.at) {
		return false
	}
	if p.inLockstep(other) {
		return true
	}
	mix, otherMix := p.memoryBusy/p.busy, other.memoryBusy/other.busy
	if known(mix+otherMix) && !alike(mix, otherMix, 0.35) && math.Abs(mix-otherMix) > 0.05 {
		return false
	}
	if known(p.memory) {
		return p.sameJob(other)
	}
	return p.comparable(other) && alike(p.busy, other.busy, 0.3)
}

func filter(peers []peer, keep func(peer) bool) []peer {
	var kept []peer
	for i, p := range peers {
		if keep(p) {
			kept = append(slices.Grow(kept, len(peers)-i), p)
		}
	}
	return kept
}

// lagsIn returns how one GPU lags in one block of time, and whether it had any GPU to be compared with.
func lagsIn(self peer, block []peer) (lags []Outlier, compared bool) {
	others := filter(block, func(p peer) bool { return p.card != self.card })
	busy := func(p peer) float64 { return p.busy }
	watts := func(p peer) float64 { return p.power }

	if waiters := filter(others, func(p peer) bool { return p.spinsFor(self) }); len(waiters) > 0 {
		// Among GPUs at work, one that spins is the odd one; it does not make stragglers of them all.
		if 2*len(waiters) < len(filter(others, self.sameJob)) {
			return nil, true
		}
		value, typical, z := compare(self, waiters, busy, 0.03)
		lag := Outlier{Metric: outlierUtilization, Severity: Critical, ZScore: z, advice: adviseRank(self.card), Detail: fmt.Sprintf(
			"Busy %.0f%% while %s %.0f%% at resting power, spinning until it arrives. Likely cause: this rank's host process, "+
				"such as a checkpoint, logging or slow input.", value, countOthers(len(waiters)), typical)}
		if value > steadyJob.at {
			value, typical, lag.ZScore = compare(self, waiters, watts, 0.03)
			lag.Metric, lag.Detail = outlierPower, fmt.Sprintf("Works at %.0f W while %s %.0f W, spinning until it arrives. "+
				"Likely cause: this rank has more work than the others.", value, countOthers(len(waiters)), typical)
		}
		return []Outlier{lag}, true
	}

	others = filter(others, self.sameWork)
	if len(others) == 0 {
		return nil, false
	}
	add := func(metric string, z float64, critical bool, format string, args ...any) {
		cause, advice := likelyCause(self, others, metric)
		severity := Warning
		if critical {
			severity = Critical
		}
		lags = append(lags, Outlier{metric, severity, z, fmt.Sprintf(format, args...) + " Likely cause: " + cause + ".", advice})
	}
	clock, usualClock, z := compare(self, others, func(p peer) float64 { return p.clock }, 0.02)
	if lag := 1 - clock/usualClock; lag >= clockLag && z <= -standsOut && self.busy >= clockMattersFrom {
		add(outlierClock, z, lag >= 0.25, "SM clock %.0f MHz against %.0f on the others, %.0f%% lower.", clock, usualClock, 100*lag)
	}
	// A GPU with a slow clock reads busier than those that wait for it: they are not the laggards.
	slowPeer := slices.ContainsFunc(others, func(p peer) bool { return p.clock < (1-clockLag)*self.clock })
	// GPUs that get more done than this one do not wait for it.
	waitedFor := known(self.memory) && (!known(self.memoryBusy) || slices.ContainsFunc(others, self.inLockstep))
	if value, usual, z := compare(self, others, busy, 0.03); 1-value/usual >= busyLag && z <= -standsOut && usual >= 70 && !slowPeer && waitedFor {
		add(outlierUtilization, z, value < usual/2, "Busy %.0f%% against %.0f%% on the others, which wait for it at each step.", value, usual)
	}
	if value, usual, z := compare(self, others, func(p peer) float64 { return p.temperature }, 0.04); value-usual >= heatLead && value >= warmFrom && z >= standsOut {
		add(outlierTemperature, z, self.heatFlag >= flagged.at, "%.0f C against %.0f C on the others at the same work.", value, usual)
	}
	if value, usual, z := compare(self, others, watts, 0.04); len(lags) == 0 && 1-value/usual >= powerLag && z <= -standsOut &&
		!known(clock) && known(self.memory) && known(self.memoryBusy) {
		add(outlierPower, z, false, "%.0f W against %.0f W on the others at the same work.", value, usual)
	}
	return lags, true
}

func countOthers(n int) string {
	if n == 1 {
		return "the other GPU of its job reads"
	}
	return fmt.Sprintf("%d other GPUs of its job read", n)
}

func likelyCause(self peer, others []peer, metric string) (string, Advice) {
	usual := func(of func(peer) float64) float64 {
		_, typical, _ := compare(self, others, of, 0)
		return typical
	}
	limit, width := usual(func(p peer) float64 { return p.powerLimit }), usual(func(p peer) float64 { return p.pcieWidth })
	hotter := self.temperature >= warmFrom && self.temperature-usual(func(p peer) float64 { return p.temperature }) >= heatLead/2
	switch {
	case metric != outlierTemperature && self.brakeFlag >= flagged.at:
		return "the power brake, which the chassis or the supply asserts", adviseBrake(self.card)
	case metric == outlierTemperature || self.heatFlag >= flagged.at || hotter:
		return "poor cooling of this card", adviseLaggard(self.card, "Check this card's airflow, fan and heat sink",
			smi(self.card, "-q -d TEMPERATURE,PERFORMANCE"))
	case self.powerLimit < 0.95*limit:
		return fmt.Sprintf("its power limit, %.0f W against %.0f W", self.powerLimit, limit),
			adviseLaggard(self.card, "Give it the others' limit: "+smi(self.card, "-pl %.0f", min(limit, firstKnown(self.highestLimit, limit))))
	case metric == outlierUtilization && self.pcieWidth < width:
		return fmt.Sprintf("its PCIe link, x%.0f against x%.0f", self.pcieWidth, width), adviseLaggard(self.card, "Reseat the card, and check its slot and riser")
	case metric == outlierUtilization:
		return "this rank's host process, such as slow input or CPUs on another NUMA node", adviseRank(self.card)
	case self.capFlag >= flagged.at || self.powerShare >= atLimitShare:
		return "a chip that needs more power for the same clock", adviseLaggard(self.card, "Run one benchmark on each card; if this one stays slow, take it out of multi-GPU jobs")
	}
	return "a clock setting or a slowdown on this card", adviseLaggard(self.card, "See the reason: "+smi(self.card, "-q -d CLOCK,PERFORMANCE"),
		"Lift a clock lock: "+smi(self.card, "-rgc"))
}

// findStragglers returns the lasting lags of each GPU. Every block holds the
// GPUs over the same stretch of time.
func findStragglers(blocks [][]peer) map[*card][]Outlier {
	type tally struct {
		lags            []Outlier
		streak, longest int
		lastBlock       int
	}
	tallies, compared := map[*card]map[string]*tally{}, map[*card]int{}
	for b, block := range blocks {
		for _, self := range block {
			lags, ok := lagsIn(self, block)
			if ok {
				compared[self.card]++
			}
			for _, lag := range lags {
				if tallies[self.card] == nil {
					tallies[self.card] = map[string]*tally{}
				}
				t := tallies[self.card][lag.Metric]
				if t == nil {
					t = &tally{}
					tallies[self.card][lag.Metric] = t
				}
				if t.lastBlock != b-1 {
					t.streak = 0
				}
				t.streak++
				t.lags, t.longest, t.lastBlock = append(t.lags, lag), max(t.longest, t.streak), b
			}
		}
	}
	outliers := map[*card][]Outlier{}
	for c, byMetric := range tallies {
		for _, metric := range OutlierMetrics {
			t := byMetric[metric]
			if t == nil || len(t.lags) < fewestBlocks || (float64(len(t.lags)) < lastingShare*float64(compared[c]) && t.longest < lastingBlocks) {
				continue
			}
			slices.SortFunc(t.lags, func(a, b Outlier) int { return cmp.Compare(a.ZScore, b.ZScore) })
			typical := t.lags[len(t.lags)/2]
			typical.ZScore = math.Round(typical.ZScore*10) / 10
			typical.advice.Priority, typical.advice.Explanation = typical.Severity.priority(), typical.Detail
			outliers[c] = append(outliers[c], typical)
		}
	}
	return outliers
}
