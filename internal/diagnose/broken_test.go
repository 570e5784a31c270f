package diagnose_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// judgeChanged lets a function change each observation, and returns the assessments of a report and of a live judge at the end.
func judgeChanged(log *gpu.Recording, change func(second, index int, o *gpu.Observation)) (report, live []diagnose.Assessment) {
	whole, current := diagnose.NewJudge(diagnose.Options{}), newLive(diagnose.DefaultWindow)
	for second := range log.Tracks[0].Samples {
		round := roundOf(log, second)
		for i := range round {
			change(second, i, &round[i])
		}
		whole.Observe(round)
		live = observe(current, round...)
	}
	byID := whole.Finish()
	for _, track := range log.Tracks {
		report = append(report, byID[track.Device.ID()])
	}
	return report, live
}

func bothWays(log *gpu.Recording, change func(second, index int, o *gpu.Observation)) []diagnose.Assessment {
	return slices.Concat(judgeChanged(log, change))
}

func named(name string, log *gpu.Recording) *gpu.Recording {
	for i := range log.Tracks {
		log.Tracks[i].Device.Name = name
	}
	return log
}

func failing(from, to int, err error) func(int, int, *gpu.Observation) {
	return func(second, _ int, o *gpu.Observation) {
		if second >= from && second < to {
			o.Err, o.Sample = err, gpu.Sample{Time: o.Sample.Time}
		}
	}
}

func TestAnOutageStaysInTheReportAndTheAccount(t *testing.T) {
	report, live := judgeChanged(logOf(60, steady(sound)), failing(20, 28, errors.New("GPU is lost")))
	assert.InDelta(t, 8, report[0].Time[diagnose.Broken], 2)
	assert.Equal(t, "The GPU was lost for 8 s of 60 s, and came back. The error was: GPU is lost.", report[0].Faults[0].Detail)
	assert.Equal(t, "B", report[0].Health.Grade)
	assert.Empty(t, live[0].Faults)
	report, _ = judgeChanged(logOf(90, steady(sound)), failing(60, 90, gpu.ErrGone))
	assert.Zero(t, report[0].Health.Score)
	assert.Contains(t, report[0].Faults[0].Detail, "It went after 60 s, and was gone for the last 30 s.")
}

func TestALogThatEndsOnTheDriversErrorEndsInALoss(t *testing.T) {
	report, _ := judgeChanged(logOf(60, steady(sound)), failing(59, 60, errors.New("Unknown Error")))
	assert.Zero(t, report[0].Health.Score)
}

func TestAPauseOfTheDriverIsCountedInSeconds(t *testing.T) {
	silence := fmt.Errorf("reading: %w", gpu.ErrNoAnswer)
	for _, a := range bothWays(logOf(60, steady(sound)), failing(30, 42, silence)) {
		assert.Empty(t, a.Faults)
		assert.Equal(t, diagnose.ComputeBound, a.Verdict)
		assert.Zero(t, a.Time[diagnose.Broken])
	}
	report, live := judgeChanged(logOf(60, steady(sound)), failing(50, 60, silence))
	assert.Equal(t, 100, live[0].Health.Score)
	assert.Equal(t, []string{"no_answer"}, names(report[0].Faults))
	assert.NotContains(t, actions(report[0]), "restart")
	for _, a := range bothWays(logOf(60, steady(sound)), failing(30, 60, silence)) {
		assert.Equal(t, []string{"unreadable"}, names(a.Faults))
	}
}

func TestXIDsFollowTheCatalogAndTheKernel(t *testing.T) {
	severity := func(xid gpu.XID) diagnose.Severity { return diagnose.ExplainXID(gpu.Device{}, xid).Severity }
	for _, code := range []int{46, 110, 136, 143, 151, 155, 156, 158} {
		assert.Equal(t, diagnose.Critical, severity(gpu.XID{Code: code}), code)
	}
	for _, code := range []int{8, 11, 37, 68, 106, 130, 137} {
		assert.Equal(t, diagnose.Info, severity(gpu.XID{Code: code}), code)
	}
	assert.Equal(t, diagnose.Warning, severity(gpu.XID{Code: 149}))

	for _, a := range bothWays(logOf(20, steady(sound)), func(second, _ int, o *gpu.Observation) {
		o.XIDs = []gpu.XID{{Code: 149, Fatal: second == 5}, {Code: 13}}
	}) {
		assert.Equal(t, diagnose.Critical, a.Faults[0].Severity)
		assert.Contains(t, a.Faults[0].Detail, "XID 149: an NVLink error, which the kernel calls fatal.")
	}
	for age, grade := range map[time.Duration]string{3 * time.Hour: "B", 72 * time.Hour: "A"} {
		for _, a := range bothWays(logOf(20, steady(sound)), func(second, _ int, o *gpu.Observation) {
			if second == 0 {
				o.XIDs = []gpu.XID{{Code: 62, BeforeStart: true, Time: o.Sample.Time.Add(-age)}}
			}
		}) {
			assert.Equal(t, grade, a.Health.Grade)
			assert.Contains(t, a.Faults[0].Detail, diagnose.Brief(age)+" ago, before gpuwhy looked: XID 62")
		}
	}
}

func TestLinksAreJudgedByWhatLikeCardsHave(t *testing.T) {
	links := func(up float64) course { return showing(readings{gpu.NVLinks: 18, gpu.NVLinksUp: up}) }
	lanes := func(width float64, more readings) course { return showing(more.with(readings{gpu.PCIeWidth: width})) }
	for _, c := range []struct {
		card          string
		first, second course
		want          string
	}{
		{"NVIDIA B200", links(0), links(18), "nvlink_down"},
		{"NVIDIA B200", links(0), links(0), ""},
		{"NVIDIA H100 NVL", links(0), links(12), ""},
		{"NVIDIA L4", lanes(8, readings{}), lanes(8, readings{}), "pcie_fewer_lanes"},
		{"NVIDIA L4", lanes(8, readings{}), lanes(16, readings{}), "pcie_degraded"},
		{"NVIDIA L4", lanes(8, readings{gpu.PCIeSlotWidth: 8}), lanes(16, readings{}), "pcie_fewer_lanes"},
		{"NVIDIA L4", lanes(8, readings{gpu.PCIeSlotWidth: 16}), lanes(8, readings{}), "pcie_degraded"},
		{"NVIDIA L4", lanes(16, readings{}).from(10, lanes(8, readings{})), lanes(8, readings{}), "pcie_degraded"},
	} {
		report, live := judgeChanged(named(c.card, logOf(90, c.first, c.second)), func(_, _ int, o *gpu.Observation) {
			o.Sample = o.Sample.Clone()
			o.Sample.Remove(gpu.Power)
		})
		for _, a := range []diagnose.Assessment{report[0], live[0]} {
			assert.Equal(t, "["+c.want+"]", fmt.Sprint(names(a.Faults)), c.card)
			assert.Equal(t, c.want == "" || c.want == "pcie_fewer_lanes", a.Health.Score == 100, c.card)
		}
	}
}

func TestAMissingLicenceComesFirst(t *testing.T) {
	a := assess(20, steady(resting.with(readings{gpu.VGPUUnlicensed: 1})))
	assert.Equal(t, []string{"vgpu_unlicensed"}, names(a.Faults))
	assert.Equal(t, []string{"License the vGPU"}, titles(a))
}

func TestARankThatDiesIsNamed(t *testing.T) {
	hangs, dies := steady(sound).from(60, steady(spin)), steady(sound).from(60, steady(resting.with(readings{gpu.MemoryUsed: 0})))
	report, live := judgeChanged(logOf(200, hangs, dies, hangs), func(int, int, *gpu.Observation) {})
	for _, all := range [][]diagnose.Assessment{report, live} {
		assert.Equal(t, diagnose.Stalled, all[0].Verdict)
		assert.Equal(t, diagnose.SlowPeer, all[0].Cause)
		assert.Contains(t, all[0].Detail, "waiting for GPU 3, whose process has ended")
		assert.Equal(t, []string{"rank_died"}, names(all[1].Faults))
		assert.NotContains(t, actions(all[2]), "IOMMU")
	}
	ends := assessAll(logOf(200, steady(sound), dies))
	assert.Empty(t, ends[1].Faults, "the other job goes on")
}

func TestASensorThatStaysImpossibleIsAFault(t *testing.T) {
	junk := func(from, to int) func(int, int, *gpu.Observation) {
		return func(second, _ int, o *gpu.Observation) {
			if second >= from && second < to {
				o.Sample = o.Sample.Clone()
				o.Sample.Set(gpu.Power, 5880)
				o.Impossible = o.Sample.DropImpossible()
			}
		}
	}
	for _, a := range bothWays(logOf(40, steady(capped)), junk(0, 40)) {
		assert.Equal(t, []string{"sensor_fault"}, names(a.Faults))
		assert.NotContains(t, actions(a), "-pl")
	}
	report, live := judgeChanged(logOf(40, steady(sound)), junk(5, 7))
	assert.Empty(t, live[0].Faults)
	require.Len(t, report[0].Faults, 1)
	assert.Equal(t, "Impossible readings were left out: 2 of power.draw.", report[0].Faults[0].Detail)
	assert.Equal(t, 100, report[0].Health.Score)

	laptop := assessAll(named("NVIDIA GeForce RTX 4090 Laptop GPU", logOf(40, steady(resting.with(readings{gpu.Power: 593}).without(gpu.PowerLimit)))))[0]
	assert.Equal(t, []string{"sensor_fault"}, names(laptop.Faults))
}

func TestReadingsThatContradictEachOtherGiveNoSureVerdict(t *testing.T) {
	a := assess(60, steady(resting.with(readings{gpu.Power: 390})))
	assert.Less(t, a.Confidence, 0.5)
	assert.Contains(t, a.Detail, "contradict")
	assert.NotContains(t, titles(a), "Release the GPU if nobody needs it")
}

func TestAReadingThatStoppedVouchesForNothing(t *testing.T) {
	a := assess(600, steady(sound).from(520, steady(sound.without(gpu.Temperature, gpu.EventSoftThermal))))
	assert.Contains(t, a.Health.Unchecked, "temperature")
}

func TestReadingsThatStopTogetherAreAFault(t *testing.T) {
	noChange := func(int, int, *gpu.Observation) {}
	for _, a := range bothWays(logOf(60, steady(sound).from(30, steady(sound.without(gpu.Power, gpu.Temperature, gpu.MemoryBusy)))), noChange) {
		assert.Equal(t, []string{"readings_stopped"}, names(a.Faults))
		assert.NotContains(t, actions(a), "--query-gpu")
	}
	for name, c := range map[string]course{
		"MIG is turned on":  steady(sound).from(30, steady(sound.without(gpu.Busy, gpu.MemoryBusy))),
		"logged less often": turns(sound, 1, sound.without(gpu.Power, gpu.Temperature), 19),
	} {
		assert.Empty(t, assess(60, c).Faults, name)
	}
}

func TestTheCureFitsTheDriversError(t *testing.T) {
	for words, cure := range map[string]string{
		"Driver/library version mismatch": "reload the kernel modules", "GPU is lost": "cannot be reset", "Unknown Error": "-i 00000000:C1:00.0 --gpu-reset",
	} {
		log := logOf(60, steady(sound))
		log.Tracks[0].Device.BusID, log.Tracks[0].Device.IndexAssumed = "00000000:C1:00.0", true
		report, _ := judgeChanged(log, failing(50, 60, errors.New(words)))
		assert.Contains(t, actions(report[0]), cure)
	}
}

func TestAHotCardIsNotToldToDrawMore(t *testing.T) {
	a := assess(120, turns(capped.with(readings{gpu.PowerLimitDefault: 500}), 40, hot, 20))
	assert.Contains(t, titles(a), "Cool the GPU")
	assert.NotContains(t, titles(a), "Raise the power limit")
}
