package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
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
	OutlierUtilization = "gpu_utilization"
	OutlierClock       = "gpu_clock"
	outlierTemperature = "temperature"
	outlierPower       = "power_draw"
	outlierECC         = "ecc_errors"
)

// OutlierMetrics lists every metric that an outlier can have.
var OutlierMetrics = []string{OutlierUtilization, OutlierClock, outlierTemperature, outlierPower, outlierECC}

const (
	// Sound chips of one model differ by up to about 8% in clock under a power cap.
	clockLag = 0.11
	busyLag  = 0.14
	powerLag = 0.25
	// A clock this far behind costs the whole job as much as a verdict's loss.
	criticalLag = lossesMatter
	// Like GPUs at like work differ by about this share, which stands in for the spread of too few of them.
	usualSpread = 0.03
	// The same kernels have the same memory traffic for each busy second, within this share or this amount.
	sameMix, leastMix = 0.35, 0.05
	// Cards downwind in a chassis run 10 to 15 °C warmer than those upwind.
	heatLead = 15
	warmFrom = 78

	standsOut = 3 // robust standard deviations
	// A lag must hold for this share of the time in which it can be judged, or for this many windows on end.
	lastingShare, lastingWindows = 0.7, 4
)

// compare scores a value against the others alone: a score that included it
// could never pass 2 among five GPUs.
func compare(self *peer, others []*peer, of func(*peer) float64) (value, typical, z float64) {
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
	return of(self), typical, (of(self) - typical) / max(madToSigma*median(values), usualSpread*typical, 1e-9)
}

// sameWork reports whether two GPUs run the same kernels: the same job where
// memory tells, and the same memory traffic in a second or in a second of busy time.
func (p *peer) sameWork(other *peer) bool {
	if !(p.busy >= steadyJob && other.busy >= steadyJob) {
		return false
	}
	if p.inLockstep(other) {
		return true
	}
	mix, otherMix := p.memoryBusy/p.busy, other.memoryBusy/other.busy
	if known(mix+otherMix) && !alike(mix, otherMix, sameMix) && math.Abs(mix-otherMix) > leastMix {
		return false
	}
	if known(p.memory) {
		return p.sameJob(other)
	}
	return p.comparable(other) && alike(p.busy, other.busy, sameMix)
}

// bestOf has the best figures of a block, so that a GPU near them is spared the comparison with each other one.
func bestOf(block []*peer) peer {
	best := *block[0]
	for _, p := range block {
		best.busy, best.clock, best.power = greatest(best.busy, p.busy), greatest(best.clock, p.clock), greatest(best.power, p.power)
		best.temperature = -greatest(-best.temperature, -p.temperature)
	}
	return best
}

func (p *peer) mayLag(best *peer) bool {
	return p.clock <= (1-clockLag)*best.clock || p.busy <= (1-busyLag)*best.busy || p.power <= (1-powerLag)*best.power ||
		p.temperature >= max(warmFrom, best.temperature+heatLead)
}

// lagsIn returns how one GPU lags in a block, and whether it had any GPU to be compared with.
func lagsIn(self *peer, block, waiters []*peer, best *peer) (lags []Outlier, compared bool) {
	busy := func(p *peer) float64 { return p.busy }
	watts := func(p *peer) float64 { return p.power }

	if len(waiters) > 0 {
		// Among GPUs at work, one that spins is the odd one; it does not make stragglers of them all.
		if 2*len(waiters) < len(filter(block, self.sameJob))-1 {
			return nil, true
		}
		value, typical, z := compare(self, waiters, busy)
		lag := Outlier{Metric: OutlierUtilization, Severity: Critical, ZScore: z, advice: adviseRank(self.card), Detail: fmt.Sprintf(
			"Busy %.0f%% while %s %.0f%% at resting power, spinning until it arrives. Likely cause: this rank's host process, "+
				"such as a checkpoint, logging or slow input.", value, countOthers(len(waiters)), typical)}
		if value > steadyJob {
			value, typical, lag.ZScore = compare(self, waiters, watts)
			lag.Metric, lag.Detail = outlierPower, fmt.Sprintf("Works at %.0f W while %s %.0f W, spinning until it arrives. "+
				"Likely cause: this rank has more work than the others.", value, countOthers(len(waiters)), typical)
		}
		return []Outlier{lag}, true
	}

	sharesWork := func(p *peer) bool { return p != self && self.sameWork(p) }
	if self.busy < steadyJob || !self.mayLag(best) {
		return nil, self.busy >= steadyJob && slices.ContainsFunc(block, sharesWork)
	}
	others := filter(block, sharesWork)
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
	clock, usualClock, z := compare(self, others, func(p *peer) float64 { return p.clock })
	if lag := 1 - clock/usualClock; lag >= clockLag && z <= -standsOut && self.busy >= clockMattersFrom {
		add(OutlierClock, z, lag >= criticalLag, "SM clock %.0f MHz against %.0f on the others, %.0f%% lower.", clock, usualClock, 100*lag)
	}
	// A GPU with a slow clock reads busier than those that wait for it: they are not the laggards.
	slowPeer := slices.ContainsFunc(others, func(p *peer) bool { return p.clock < (1-clockLag)*self.clock })
	// GPUs that get more done than this one do not wait for it.
	waitedFor := known(self.memory) && (!known(self.memoryBusy) || slices.ContainsFunc(others, self.inLockstep))
	if value, usual, z := compare(self, others, busy); 1-value/usual >= busyLag && z <= -standsOut && usual >= underLoadFrom && !slowPeer && waitedFor {
		add(OutlierUtilization, z, value < usual/2, "Busy %.0f%% against %.0f%% on the others, which wait for it at each step.", value, usual)
	}
	if value, usual, z := compare(self, others, func(p *peer) float64 { return p.temperature }); value-usual >= heatLead && value >= warmFrom && z >= standsOut {
		add(outlierTemperature, z, self.heatFlag >= flagged, "%.0f C against %.0f C on the others at the same work.", value, usual)
	}
	if value, usual, z := compare(self, others, watts); len(lags) == 0 && 1-value/usual >= powerLag && z <= -standsOut &&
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

func likelyCause(self *peer, others []*peer, metric string) (string, Advice) {
	usual := func(of func(*peer) float64) float64 {
		_, typical, _ := compare(self, others, of)
		return typical
	}
	limit, width := usual(func(p *peer) float64 { return p.powerLimit }), usual(func(p *peer) float64 { return p.pcieWidth })
	hotter := self.temperature >= warmFrom && self.temperature-usual(func(p *peer) float64 { return p.temperature }) >= heatLead/2
	switch {
	case metric != outlierTemperature && self.brakeFlag >= flagged:
		return "the power brake, which the chassis or the supply asserts", adviseBrake(self.card)
	case metric == outlierTemperature || self.heatFlag >= flagged || hotter:
		return "poor cooling of this card", adviseLaggard(self.card, "Check this card's airflow, fan and heat sink",
			smi(self.card, "-q -d TEMPERATURE,PERFORMANCE"))
	case self.powerLimit < self.block.all.Value(gpu.PowerLimitSet)-1:
		return fmt.Sprintf("a cap of %.0f W that the server sets", self.powerLimit), adviseLaggard(self.card, "Look for a cap on this card in the BMC, and for a failed supply")
	case self.powerLimit < 0.95*limit && self.card.setsPowerLimit():
		return fmt.Sprintf("its power limit, %.0f W against %.0f W", self.powerLimit, limit),
			adviseLaggard(self.card, raiseLimit+"to the others': "+smi(self.card, "-pl %.0f", min(limit, firstKnown(self.highestLimit, limit))))
	case metric == OutlierUtilization && self.pcieWidth < width:
		return fmt.Sprintf("its PCIe link, x%.0f against x%.0f", self.pcieWidth, width), adviseLaggard(self.card, "Reseat the card, and check its slot and riser")
	case metric == OutlierUtilization:
		return "this rank's host process, such as slow input or CPUs on another NUMA node", adviseRank(self.card)
	case self.capFlag >= flagged || self.powerShare >= atLimitShare:
		return "a chip that needs more power for the same clock", adviseLaggard(self.card, "Run one benchmark on each card; if this one stays slow, take it out of multi-GPU jobs")
	}
	return "a clock setting or a slowdown on this card", adviseLaggard(self.card, adviseClockSetting(self.card).Actions...)
}

// lagLog adds up a GPU's lags, over all the time and over about the latest window.
type lagLog struct {
	compared, recentlyCompared float64 // seconds
	byMetric                   map[string]*lagTally
}

type lagTally struct {
	seconds, recent, streak float64
	blocks                  int
	lasted                  bool
	z                       mean
	typical, latest         Outlier
}

func (l *lagLog) add(lags []Outlier, compared bool, seconds, window float64) {
	kept := window / (window + seconds)
	l.compared += takeIf(compared) * seconds
	l.recentlyCompared = kept*l.recentlyCompared + takeIf(compared)*seconds
	for metric, t := range l.byMetric {
		t.recent *= kept
		if !slices.ContainsFunc(lags, func(o Outlier) bool { return o.Metric == metric }) {
			t.streak = 0
		}
	}
	for _, lag := range lags {
		if l.byMetric == nil {
			l.byMetric = map[string]*lagTally{}
		}
		t := l.byMetric[lag.Metric]
		if t == nil {
			t = &lagTally{typical: lag}
			l.byMetric[lag.Metric] = t
		}
		t.seconds, t.recent, t.streak, t.blocks, t.latest = t.seconds+seconds, t.recent+seconds, t.streak+seconds, t.blocks+1, lag
		t.lasted = t.lasted || t.streak >= lastingWindows*window
		t.z.add(lag.ZScore, seconds)
		if math.Abs(lag.ZScore-t.z.value) < math.Abs(t.typical.ZScore-t.z.value) {
			t.typical = lag
		}
	}
}

func (l *lagLog) overall() []Outlier {
	return l.named(func(t *lagTally) (Outlier, bool) { return t.typical, t.lasted || t.seconds >= lastingShare*l.compared })
}

func (l *lagLog) current(window float64) []Outlier {
	return l.named(func(t *lagTally) (Outlier, bool) {
		return t.latest, t.recent >= max(window/2, lastingShare*l.recentlyCompared)
	})
}

func (l *lagLog) named(lasts func(*lagTally) (Outlier, bool)) []Outlier {
	var outliers []Outlier
	for _, metric := range OutlierMetrics {
		t := l.byMetric[metric]
		if t == nil || t.blocks < repeats {
			continue
		}
		if o, ok := lasts(t); ok {
			o.ZScore = math.Round(o.ZScore*10) / 10
			o.advice.Priority, o.advice.Explanation = o.Severity.priority(), o.Detail
			outliers = append(outliers, o)
		}
	}
	return outliers
}
