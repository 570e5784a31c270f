package diagnose

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// setting is what the rules know besides the stretch that they judge.
type setting struct {
	card   *card
	rhythm rhythm
	peers  []*peer
	// profiled: the stretch is one program's profile, not a monitor's samples.
	profiled bool
	// amid is set for work that is brief among long silences: the work with its silence.
	amid stretch
	// glimpse: the stretch is under a window, and nothing is known of the time around it.
	glimpse bool
	// stragglers are the GPUs that have lagged for long enough to be named.
	stragglers map[*card][]Outlier
	// profile holds hardware counters taken a short while ago by another source.
	profile *borrowed
	// incumbent is the verdict that holds so far; thresholds lean its way.
	incumbent Verdict
}

// evidence is a stretch boiled down to the numbers that the rules compare.
type evidence struct {
	setting
	all     stretch
	job     stretch // all, less the pauses
	working stretch // job, less the waits
	paused  float64 // share of the time between the work's start and end
	stopped float64 // the same, or of all the time in a glimpse

	busy   float64 // % over the job: kernels
	active float64 // % over the job: kernels or copies

	// Medians while working.
	level, memoryBusy, power, powerLimit, temperature float64

	clock         float64
	fullClock     float64
	fullClockSure bool
	clockLoss     float64 // share of fullClock
	powerShare    float64 // of the limit
	memoryFull    float64 // share, at its peak

	counters counters
	// borrowing: the counters are the profile's.
	borrowing bool
	trace     trace
}

// counters are hardware counters as % of peak, over the time that a kernel ran.
// NaN is unread.
type counters struct {
	sm, issue, occupancy, tensor, pipes, dram float64
}

func (c counters) present() bool { return known(c.sm) && known(c.dram) }

type trace struct {
	copyWait, pagingWait, collectiveWait float64 // % of the job's time
	fill                                 float64 // % of the SMs
	kernelSeconds, gapSeconds            float64 // means for each launch
}

func gather(s stretch, set setting) *evidence {
	e := &evidence{setting: set, all: s}
	e.job, e.paused = set.rhythm.withoutPauses(s)
	if e.stopped = e.paused; set.glimpse {
		e.stopped = 1 - e.job.seconds()/s.seconds()
	}
	// Samples that straddle the edge of a burst mix work with rest.
	floor := 0.6 * e.job.quantile(activity, 0.9)
	e.working = e.job.where(func(sample moment) bool { return !(activity(sample) < floor) })

	e.busy, e.active = e.job.mean(kernelBusy), e.job.mean(activity)
	e.level = e.working.median(activity)
	e.memoryBusy = e.working.median(reading(gpu.MemoryBusy))
	e.power, e.powerLimit = e.working.median(power), e.working.median(reading(gpu.PowerLimit))
	if e.powerLimit <= 0 {
		e.powerLimit = absent
	}
	e.powerShare = e.power / e.powerLimit
	e.temperature = e.working.median(heat)
	e.memoryFull = s.peak(memoryShare)

	e.clock, e.fullClock, e.clockLoss = e.working.usualClock(), absent, absent
	if e.clock > 0 {
		e.fullClock, e.fullClockSure = set.card.fullClock(s.latest(maxSMClock), e.clock)
		e.clockLoss = max(0, 1-e.clock/e.fullClock)
	}

	e.counters, e.trace = countersOf(e.job), traceOf(e.job)
	if !e.counters.present() && set.profile.describes(e) {
		e.counters, e.borrowing = set.profile.counters, true
	}
	return e
}

// usualClock weighs the clock under a throttle against the clock without, so
// that a throttle counts for the time that it is on. Each is a median, as a
// clock lags the start of work.
func (s stretch) usualClock() float64 {
	share, on, off := s.clocksUnder(gpu.EventPowerCap, gpu.EventSoftThermal, gpu.EventHardThermal, gpu.EventHardSlowdown, gpu.EventPowerBrake)
	return firstKnown(off+share*(on-off), on, off)
}

// clocksUnder returns the share of the time under one of the reasons, and the clock then and otherwise.
func (s stretch) clocksUnder(reasons ...gpu.Reading) (share, on, off float64) {
	reason := anyReason(reasons...)
	clockIf := func(wanted bool) measure {
		return func(m moment) float64 {
			if (reason(m) >= 50) != wanted {
				return absent
			}
			return smClock(m)
		}
	}
	return s.share(reason, func(v float64) bool { return v >= 50 }), s.median(clockIf(true)), s.median(clockIf(false))
}

func memoryShare(s moment) float64 {
	if total := s.Value(gpu.MemoryTotal); total > 0 {
		return memoryUsed(s) / total
	}
	return absent
}

// countersOf divides by the busy share, as a counter is an average over gaps too.
func countersOf(s stretch) counters {
	s = s.where(func(sample moment) bool { return sample.Has(gpu.SMActive) })
	running := max(0.01, firstKnown(s.mean(reading(gpu.Busy)), 100)/100)
	whileRunning := func(r gpu.Reading) float64 { return min(100, s.mean(reading(r))/running) }
	return counters{
		sm: whileRunning(gpu.SMActive), issue: whileRunning(gpu.SMIssue), occupancy: whileRunning(gpu.Occupancy),
		tensor: whileRunning(gpu.TensorActive), dram: whileRunning(gpu.DRAMActive),
		pipes: greatest(whileRunning(gpu.FP64Active), whileRunning(gpu.FP32Active),
			whileRunning(gpu.FP16Active), whileRunning(gpu.IntegerActive)),
	}
}

func traceOf(s stretch) trace {
	t := trace{
		copyWait: s.mean(reading(gpu.CopyWait)), pagingWait: s.mean(reading(gpu.PagingWait)),
		collectiveWait: s.mean(reading(gpu.CollectiveWait)),
		fill:           absent, kernelSeconds: absent, gapSeconds: absent,
	}
	filled := s.where(func(sample moment) bool { return sample.Has(gpu.KernelFill) })
	t.fill = filled.mean(func(sample moment) float64 { return sample.Value(gpu.KernelFill) * kernelBusy(sample) }) /
		filled.mean(kernelBusy)
	if rate := s.mean(reading(gpu.KernelRate)); rate > 0 {
		t.kernelSeconds = s.mean(kernelBusy) / 100 / rate
		t.gapSeconds = (1 - s.mean(activity)/100) / rate
	}
	return t
}

// flag is the % of the working time for which the driver gave one of the reasons.
func (e *evidence) flag(reasons ...gpu.Reading) float64 { return e.working.mean(anyReason(reasons...)) }

func anyReason(reasons ...gpu.Reading) measure {
	return func(s moment) float64 {
		share := absent
		for _, reason := range reasons {
			share = greatest(share, s.Value(reason))
		}
		return share
	}
}

func (e *evidence) withSilences() stretch {
	if len(e.amid) > len(e.all) {
		return e.amid
	}
	return e.all
}

func (e *evidence) waiting() float64 { return max(0, 1-e.active/100) }

func (e *evidence) facts() []Fact {
	facts := make([]Fact, 0, 16) // enough for a live GPU
	add := func(name string, value float64, unit string) {
		if known(value) && !math.IsInf(value, 0) {
			facts = append(facts, Fact{name, math.Round(value*10) / 10, unit})
		}
	}
	add("gpu_utilization", e.busy, "%")
	add("memory_utilization", e.memoryBusy, "%")
	add("memory_used", 100*e.memoryFull, "%")
	add("power", e.power, "W")
	add("power_limit", e.powerLimit, "W")
	add("temperature", e.temperature, "C")
	add("sm_clock", e.clock, "MHz")
	if e.fullClockSure && e.level >= clockMattersFrom {
		add("full_clock", e.fullClock, "MHz")
	}
	for _, reason := range gpu.Reasons {
		if share := e.flag(reason.Share); share > 0 && reason.Share != gpu.EventIdle {
			add(reason.Name, share, "% of time")
		}
	}
	if e.active >= quietBelow {
		add("sm_active", e.counters.sm, "%")
		add("sm_issue", e.counters.issue, "%")
		add("occupancy", e.counters.occupancy, "%")
		add("tensor_active", e.counters.tensor, "%")
		add("arithmetic_active", e.counters.pipes, "%")
		add("dram_active", e.counters.dram, "%")
	}
	add("pcie_load", e.job.mean(pcieLoad), "%")
	add("nvlink_load", e.job.mean(nvlinkLoad), "%")
	add("copy_wait", e.trace.copyWait, "% of time")
	if e.trace.collectiveWait > 0 {
		add("collective_wait", e.trace.collectiveWait, "% of time")
	}
	add("kernel_fill", e.trace.fill, "% of SMs")
	add("mean_kernel", e.trace.kernelSeconds*1e6, "us")
	if len(facts) == 0 {
		return nil
	}
	return facts
}
