package diagnose_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestVerdictsFromTheDriversFigures(t *testing.T) {
	const full = 79_000 * gpu.MiB
	bare := readings{gpu.Busy: 100, gpu.MemoryBusy: 30}
	for name, c := range map[string]struct {
		course course
		want   diagnose.Verdict
	}{
		"full memory does not hide rest":       {steady(resting.with(readings{gpu.MemoryUsed: full})), diagnose.Idle},
		"full memory does not hide heat":       {steady(hot.with(readings{gpu.MemoryUsed: full, gpu.EventHardThermal: 100})), diagnose.ThermalThrottled},
		"full memory alone is normal":          {steady(sound.with(readings{gpu.MemoryUsed: full})), diagnose.ComputeBound},
		"a desktop at its resting clock":       {steady(resting.with(readings{gpu.Busy: 8, gpu.SMClock: 225})), diagnose.Idle},
		"a desktop that the driver calls idle": {steady(resting.with(readings{gpu.Busy: 35, gpu.SMClock: 210, gpu.EventIdle: 100})), diagnose.Idle},
		"a job on a card stuck at rest":        {steady(resting.with(readings{gpu.Busy: 100, gpu.SMClock: 210, gpu.EventIdle: 100})), diagnose.ClockLimited},
		"a light load is not starved":          {steady(resting.with(readings{gpu.Busy: 6, gpu.MemoryBusy: 1})), diagnose.LightLoad},
		"a request now and then":               {turns(sound, 2, resting, 45), diagnose.LightLoad},
		"bursts that keep coming":              {turns(sound, 1, resting, 9), diagnose.DataStarved},
		"gaps between kernels":                 {steady(sound.with(readings{gpu.Busy: 88})), diagnose.ComputeBound},

		"busy with memory half used":        {steady(sound.with(readings{gpu.Busy: 100, gpu.MemoryBusy: 55})), diagnose.Balanced},
		"the same at little power":          {steady(sound.with(readings{gpu.MemoryBusy: 65, gpu.Power: 200})), diagnose.MemoryBandwidthBound},
		"one SM is not full use":            {steady(spin.with(readings{gpu.Busy: 93})), diagnose.Underutilized},
		"a spin":                            {steady(spin), diagnose.Stalled},
		"a spin on a small card":            {steady(spin.with(readings{gpu.Power: 38, gpu.PowerLimit: 70})), diagnose.Stalled},
		"arithmetic with no memory traffic": {steady(spin.with(readings{gpu.Power: 215})), diagnose.ComputeBound},
		"the same, or half the chip":        {steady(spin.with(readings{gpu.Power: 175, gpu.MemoryBusy: 1})), diagnose.Unknown},
		"tiny kernels beside an idle link":  {steady(spin.with(readings{gpu.MemoryBusy: 2, gpu.PCIeReceive: 0, gpu.PCIeTransmit: 0})), diagnose.Underutilized},
		"a spin with no power reading":      {turns(bare, 20, bare.with(readings{gpu.MemoryBusy: 0}), 200), diagnose.Stalled},
		"memory that always reads 0":        {steady(bare.with(readings{gpu.MemoryBusy: 0})), diagnose.Unknown},
		"missing is not zero":               {steady(sound.without(gpu.MemoryBusy)), diagnose.Unknown},
		"no utilisation":                    {steady(sound.without(gpu.Busy)), diagnose.Unknown},

		"a cap that lowers the clock": {steady(capped), diagnose.PowerLimited},
		"the cap's flag alone":        {steady(sound.with(readings{gpu.EventPowerCap: 100})), diagnose.ComputeBound},
		"power at the limit alone":    {steady(capped.with(readings{gpu.SMClock: 1350})), diagnose.ComputeBound},
		"power does not hide memory":  {steady(capped.with(readings{gpu.MemoryBusy: 97})), diagnose.MemoryBandwidthBound},
		"warmth alone":                {steady(sound.with(readings{gpu.Temperature: 85})), diagnose.ComputeBound},
		"heat with no flag":           {steady(hot.without(gpu.EventSoftThermal, gpu.EventPowerCap)), diagnose.ThermalThrottled},
		"a heat flag on a cool, capped card": {
			steady(capped.with(readings{gpu.EventSoftThermal: 100, gpu.Temperature: 55})), diagnose.PowerLimited},
		"a power brake": {steady(sound.with(readings{gpu.EventPowerBrake: 100, gpu.SMClock: 350})), diagnose.ClockLimited},
		"a cool hardware slowdown is not heat": {
			steady(sound.with(readings{gpu.EventHardSlowdown: 100, gpu.SMClock: 350, gpu.Temperature: 40})), diagnose.ClockLimited},
		"a low clock with no reason": {steady(sound.with(readings{gpu.SMClock: 210, gpu.Power: 90, gpu.MemoryBusy: 2})), diagnose.ClockLimited},
		"a clock setting at the top": {steady(sound.with(readings{gpu.EventClockSetting: 100})), diagnose.ComputeBound},

		"copies behind hard work": {steady(sound.with(readings{gpu.PCIeReceive: 20e9, gpu.PCIeTransmit: 0})), diagnose.ComputeBound},
		"a full NVLink": {
			steady(spin.with(readings{gpu.NVLinksUp: 12, gpu.NVLinkReceive: 220e9, gpu.NVLinkTransmit: 220e9})), diagnose.TransferBound},
	} {
		a := assess(200, c.course)
		assert.Equal(t, c.want, a.Verdict, "%s: %s", name, a.Detail)
		assert.NotContains(t, a.Detail, "NaN", name)
	}
}

func TestVerdictsFromAProfile(t *testing.T) {
	traced := readings{gpu.Busy: 98, gpu.CopyWait: 0, gpu.KernelRate: 2000, gpu.KernelFill: 100}
	counted := traced.with(readings{gpu.SMActive: 95, gpu.SMIssue: 20, gpu.TensorActive: 5, gpu.DRAMActive: 15, gpu.SMClock: 1400})
	for name, c := range map[string]struct {
		readings readings
		card     string
		want     diagnose.Verdict
	}{
		"tensor cores":         {counted.with(readings{gpu.TensorActive: 80}), "", diagnose.ComputeBound},
		"streaming":            {counted.with(readings{gpu.DRAMActive: 85}), "", diagnose.MemoryBandwidthBound},
		"both":                 {counted.with(readings{gpu.TensorActive: 48, gpu.DRAMActive: 45}), "A100", diagnose.Balanced},
		"half-rate tensors":    {counted.with(readings{gpu.TensorActive: 48, gpu.DRAMActive: 45}), "GeForce RTX 3090", diagnose.ComputeBound},
		"warps that wait":      {counted, "", diagnose.Underutilized},
		"few blocks":           {traced.with(readings{gpu.KernelFill: 5}), "", diagnose.Underutilized},
		"long gaps":            {traced.with(readings{gpu.Busy: 30, gpu.KernelRate: 300}), "", diagnose.DataStarved},
		"copies":               {traced.with(readings{gpu.Busy: 10, gpu.CopyWait: 85}), "", diagnose.TransferBound},
		"collectives":          {traced.with(readings{gpu.CollectiveWait: 60}), "", diagnose.TransferBound},
		"a hung collective":    {traced.with(readings{gpu.CollectiveWait: 98, gpu.KernelRate: 0.1}), "", diagnose.Stalled},
		"eviction":             {traced.with(readings{gpu.PagingWait: 40}), "", diagnose.MemoryCapacityBound},
		"a trace, no counters": {traced, "", diagnose.Unknown},
	} {
		track := gpu.Track{Device: gpu.Device{Name: c.card}}
		for i := range 20 {
			sample := c.readings.at(time.Duration(i) * 100 * time.Microsecond)
			sample.Span = 100 * time.Microsecond
			track.Samples = append(track.Samples, sample)
		}
		a := assessAll(&gpu.Recording{Profiled: true, Tracks: []gpu.Track{track}})[0]
		assert.Equal(t, c.want, a.Verdict, "%s: %s", name, a.Detail)
		assert.NotContains(t, a.Also, diagnose.DataStarved, "%s: gaps are blamed once", name)
	}
}

func TestADesktopsFinerStepsAreNoBursts(t *testing.T) {
	log := logOf(60, steady(resting.with(readings{gpu.Busy: 20, gpu.SMClock: 210, gpu.EventIdle: 100})))
	for i := range log.Tracks[0].Samples {
		log.Tracks[0].Samples[i].BusyTrace = []float32{50, 30, 0, 0}
	}
	a := assessAll(log)[0]
	assert.Equal(t, diagnose.Idle, a.Verdict)
	assert.Contains(t, a.Detail, "busy 20% of the time, but at a resting clock")
}

func TestALittleMemoryTrafficIsNoHang(t *testing.T) {
	crawl := spin.with(readings{gpu.MemoryBusy: 2})
	a := assess(60, steady(crawl))
	assert.Equal(t, diagnose.Unknown, a.Verdict)
	assert.Contains(t, a.Detail, "Copies over PCIe")
	assert.Contains(t, missing(a), "PCIe traffic")
	assert.NotContains(t, actions(a), "NCCL")
	assert.NotContains(t, a.Detail, "spilling")
	for _, r := range []readings{crawl, spin} {
		assert.Contains(t, assess(60, steady(r.with(readings{gpu.MemoryUsed: 79_500 * gpu.MiB}))).Detail, "spilling")
	}
}

func TestBurstsBetweenPollsAreSeen(t *testing.T) {
	log := logOf(60, steady(sound.with(readings{gpu.Busy: 16})))
	assert.Equal(t, diagnose.LightLoad, assessAll(log)[0].Verdict)
	for i := range log.Tracks[0].Samples {
		log.Tracks[0].Samples[i].BusyTrace = []float32{96, 0, 0, 0, 0, 0}
	}
	a := assessAll(log)[0]
	assert.Equal(t, diagnose.DataStarved, a.Verdict)
	assert.Contains(t, a.Detail, "about every 1 s")
}

func TestUnknownNamesTheReadingThatWouldTell(t *testing.T) {
	mig := logOf(60, steady(sound.without(gpu.Busy, gpu.MemoryBusy)))
	mig.Tracks[0].Device.Partitioned = true
	for want, log := range map[string]*gpu.Recording{
		"utilization.memory":                     logOf(60, steady(sound.without(gpu.MemoryBusy))),
		"utilization.gpu":                        logOf(60, steady(readings{gpu.Power: 100})),
		"more samples":                           logOf(2, steady(sound)),
		"hardware counters of each MIG instance": mig,
	} {
		a := assessAll(log)[0]
		require.Equal(t, diagnose.Unknown, a.Verdict, want)
		assert.Equal(t, want, a.Missing[0].Reading)
		assert.Contains(t, actions(a), a.Missing[0].How)
	}
	assert.Equal(t, diagnose.Unknown, assess(0, steady(sound)).Verdict)
}

func TestConfidenceIsHighOnlyWhereTheOthersAreRuledOut(t *testing.T) {
	assert.GreaterOrEqual(t, assess(60, steady(capped)).Confidence, 0.8)
	assert.GreaterOrEqual(t, assess(60, steady(hot)).Confidence, 0.8)
	for name, a := range map[string]diagnose.Assessment{
		"no counters":           assess(60, steady(sound)),
		"memory may be the end": assess(60, steady(capped.without(gpu.MemoryBusy))),
		"a few seconds":         assess(5, steady(capped)),
		"half of the time":      assess(240, turns(hot, 120, capped, 120)),
	} {
		assert.Less(t, a.Confidence, 0.8, name)
	}
}

func TestARecordingIsCutIntoPhases(t *testing.T) {
	a := assess(700, func(second int) readings {
		switch {
		case second < 200 || second >= 380:
			return resting
		case second < 260:
			return capped
		}
		return hot
	})
	type phase struct {
		verdict diagnose.Verdict
		seconds float64
	}
	var got []phase
	for _, p := range a.Phases {
		got = append(got, phase{p.Verdict, p.Duration.Seconds()})
	}
	assert.Equal(t, []phase{{diagnose.Idle, 200}, {diagnose.PowerLimited, 60}, {diagnose.ThermalThrottled, 120}, {diagnose.Idle, 320}}, got)
	assert.Equal(t, diagnose.ThermalThrottled, a.Verdict)
	assert.ElementsMatch(t, []diagnose.Verdict{diagnose.PowerLimited, diagnose.ComputeBound}, a.Also)
	assert.Contains(t, a.Evidence, diagnose.Fact{Name: "sm_clock", Value: 980, Unit: "MHz"})
}

func TestAHoleInTheDataIsNotTime(t *testing.T) {
	log := logOf(100, turns(hot, 20, sound, 80))
	for i := 20; i < 100; i++ {
		log.Tracks[0].Samples[i].Time = log.Tracks[0].Samples[i].Time.Add(time.Hour)
	}
	assert.Equal(t, diagnose.ComputeBound, assessAll(log)[0].Verdict)
}

func TestCost(t *testing.T) {
	assert.InDelta(t, 0.6, *assess(300, turns(sound, 4, resting, 6)).Cost.Waiting, 0.02)
	assert.InDelta(t, 1, *assess(60, steady(spin)).Cost.Waiting, 0.001)

	cost := assess(60, steady(capped)).Cost
	assert.InDelta(t, 0.25, *cost.ClockToPower, 0.01)
	assert.Zero(t, *cost.ClockToHeat)
	assert.InDelta(t, 0.3, *assess(60, steady(hot)).Cost.ClockToHeat, 0.01)
	assert.InDelta(t, 0.5, *assess(60, steady(sound.with(readings{gpu.SMClock: 700}))).Cost.ClockToOther, 0.01)

	assert.Nil(t, assess(60, steady(capped.without(gpu.SMClock))).Cost.ClockToPower, "unknown is not zero")
	assert.Equal(t, diagnose.Cost{}, assess(60, steady(resting)).Cost)
}

func TestAdviceGivesACommandThatTheCardAccepts(t *testing.T) {
	ranged := readings{gpu.PowerLimitMin: 100, gpu.PowerLimitDefault: 400, gpu.PowerLimitMax: 450}
	for want, r := range map[string]readings{
		"nvidia-smi -i 2 -pl 400":     capped.with(ranged).with(readings{gpu.Power: 250, gpu.PowerLimit: 250}),
		"nvidia-smi -i 2 -pl 450":     capped.with(ranged),
		"nvidia-smi -i 2 -pl <watts>": capped,
		"nvidia-smi -i 2 -pl 288":     hot.with(ranged),
		"nvidia-smi -i 2 -pl 300":     hot.with(readings{gpu.PowerLimitMin: 300}),
		"nvidia-smi -i 2 -rgc":        sound.with(readings{gpu.SMClock: 700}),
	} {
		assert.Contains(t, actions(assess(60, steady(r))), want)
	}
	assert.NotContains(t, actions(assess(60, steady(capped.with(readings{gpu.PowerLimitMax: 400})))), "-pl", "already at its highest")
	assert.NotContains(t, actions(assess(60, steady(hot))), "-pl", "the range is not known")
}

func TestAdviceIsRankedWithBrokenHardwareFirst(t *testing.T) {
	a := assess(60, steady(hot.with(readings{gpu.ECCUncorrected: 1, gpu.MemoryBusy: 95})))
	assert.Equal(t, []string{"Drain and reset the GPU", "Cool the GPU"}, titles(a))
}

func TestBrief(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"3.5 us": 3500, "12 ms": 12300 * time.Microsecond, "90 s": 90 * time.Second, "2.5 min": 150 * time.Second, "3 days": 72 * time.Hour,
	} {
		assert.Equal(t, want, diagnose.Brief(d))
	}
}
