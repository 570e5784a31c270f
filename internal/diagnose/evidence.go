package diagnose

import (
	"cmp"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// evidence is some sums boiled down to the numbers that the rules compare.
type evidence struct {
	witness
	card *card
	sums *sums
	// all and working are the mean readings.
	all, working *gpu.Sample

	standing standing
	// spins: the samples are of a spin that lasted. single: they are of a burst of one sample.
	spins, single bool
	leadIn        float64 // share of the time

	// Means while working.
	level, memoryBusy, power, powerLimit, temperature float64

	clock, fullClock float64
	clockLoss        float64 // share of fullClock
	powerShare       float64 // of the limit

	fullClockSure, limitAssumed bool
	// sustained is set where the clock is that of the whole time under this power limit.
	sustained *setting

	counters counters
	trace    trace

	// For the explanation alone.
	time    Account
	watched float64 // seconds
}

// counters are hardware counters as % of peak, over the time that a kernel ran.
type counters struct {
	sm, issue, occupancy, tensor, pipes, dram float64
}

// present is true where they can name the limit. dcgm-exporter's defaults have only memory and the tensor
// cores, which say nothing while they are little used: other pipes may be full.
func (c counters) present() bool {
	return known(c.dram) && (known(c.sm) || c.dram >= saturated || c.tensor >= used)
}

type trace struct {
	pagingWait, collectiveWait float64 // % of the time
	fill                       float64 // % of the SMs
	kernelSeconds              float64 // mean for each launch
}

func (t trace) present() bool { return known(t.kernelSeconds) }

func (e *evidence) gather(c *card, s *sums, w witness) {
	all, working := &s.all.Sample, &s.working.Sample
	*e = evidence{
		witness: w, card: c, sums: s, all: all, working: working, level: s.level.get(),
		memoryBusy: working.Value(gpu.MemoryBusy), power: working.Value(gpu.Power), temperature: working.Value(gpu.Temperature),
		clock: smClock(working), fullClock: absent, clockLoss: absent,
		counters: countersOf(all, s.countedBusy.get()), trace: traceOf(s),
	}
	e.powerLimit, e.limitAssumed = c.powerLimit(working)
	e.powerShare = e.power / e.powerLimit
	if under := c.limits.settings[c.limits.settingOf(working)]; under != nil && c.sustainsBest() && e.powerShare >= peaksCutFrom && notOver(slowdownFlag(working), flagged) {
		// The best clock is a mean over all the job's kinds of kernel, so this one has to be.
		e.clock, e.powerShare, e.sustained = under.clock.get(), max(e.powerShare, under.power.value/e.powerLimit), under
	}
	if e.clock > 0 {
		e.fullClock, e.fullClockSure = c.fullClock(working)
		e.clockLoss = max(0, 1-e.clock/e.fullClock)
	}
	if s.borrowed != nil && !e.counters.present() {
		e.counters = s.borrowed.counters
	}
}

func hasCounters(s *gpu.Sample) bool {
	return s.Has(gpu.SMActive) || (s.Has(gpu.DRAMActive) && s.Has(gpu.GraphicsActive))
}

// countersOf divides by the busy share, as a counter is an average over gaps too.
func countersOf(s *gpu.Sample, busy float64) counters {
	if !hasCounters(s) {
		return counters{absent, absent, absent, absent, absent, absent}
	}
	running := max(0.01, firstKnown(busy, 100)/100)
	whileRunning := func(r gpu.Reading) float64 { return min(100, s.Value(r)/running) }
	return counters{
		sm: whileRunning(gpu.SMActive), issue: whileRunning(gpu.SMIssue), occupancy: whileRunning(gpu.Occupancy),
		tensor: whileRunning(gpu.TensorActive), dram: whileRunning(gpu.DRAMActive),
		pipes: greatest(whileRunning(gpu.FP64Active), whileRunning(gpu.FP32Active),
			whileRunning(gpu.FP16Active), whileRunning(gpu.IntegerActive)),
	}
}

func traceOf(s *sums) trace {
	t := trace{s.all.Value(gpu.PagingWait), s.all.Value(gpu.CollectiveWait), s.fill.get(), absent}
	if rate := s.all.Value(gpu.KernelRate); rate > 0 {
		t.kernelSeconds = s.busy.get() / 100 / rate
	}
	return t
}

// busy is the % of all the time, read or inferred.
func (e *evidence) busy() float64 { return firstKnown(kernelBusy(e.all), e.sums.busy.value) }

// flag is the % of the working time for which the driver gave the reason.
func (e *evidence) flag(reason gpu.Reading) float64 { return e.working.Value(reason) }

// powerFlat is true where the readings of power stray from their mean by little more than the sensor's noise.
func (e *evidence) powerFlat() bool { return e.sums.powerSwing.get() < 0.025 }

// percent is a use's share of the job's time: the one figure that every text quotes for it.
func (e *evidence) percent(use Use) float64 { return 100 * e.time.Share(use) }

func (e *evidence) facts(busy float64) []Fact {
	var facts []Fact
	add := func(name string, value float64, unit string) {
		if known(value) && !math.IsInf(value, 0) {
			facts = append(facts, Fact{name, math.Round(value*10) / 10, unit})
		}
	}
	add("gpu_utilization", busy, "%")
	add("memory_utilization", e.memoryBusy, "%")
	add("memory_used", 100*cmp.Or(e.sums.memoryFull, memoryShare(e.all)), "%")
	add("power", e.power, "W")
	if !e.limitAssumed {
		add("power_limit", e.powerLimit, "W")
	}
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
	if e.standing == inJob || e.sums.active.get() >= quietBelow {
		add("sm_active", e.counters.sm, "%")
		add("sm_issue", e.counters.issue, "%")
		add("occupancy", e.counters.occupancy, "%")
		add("tensor_active", e.counters.tensor, "%")
		add("arithmetic_active", e.counters.pipes, "%")
		add("dram_active", e.counters.dram, "%")
	}
	add("pcie_load", e.card.pcieLoad(e.all), "%")
	add("nvlink_load", e.card.nvlinkLoad(e.all), "%")
	if e.all.Has(gpu.CopyWait) {
		add("copy_wait", e.percent(Copying), "% of time")
	}
	if e.trace.collectiveWait > 0 {
		add("collective_wait", e.percent(Peers), "% of time")
	}
	add("kernel_fill", e.trace.fill, "% of SMs")
	add("mean_kernel", e.trace.kernelSeconds*1e6, "us")
	return facts
}
