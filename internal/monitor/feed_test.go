package monitor

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func testFeed() (*Feed, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	return newFeed(newMonitor(Config{Window: diagnose.DefaultWindow}, zap.New(core)), SourceID{Name: "test"}), logs
}

func verdictOf(v diagnose.Verdict) diagnose.Assessment {
	return diagnose.Assessment{Diagnosis: diagnose.Diagnosis{Verdict: v}}
}

// idleRound is the next second of GPUs that do nothing.
func (f *Feed) idleRound(devices ...gpu.Device) []gpu.Observation {
	round := make([]gpu.Observation, len(devices))
	for i, device := range devices {
		round[i] = gpu.Observation{Device: device, Sample: gpu.Sample{Time: cmp.Or(f.now, f.since).Add(time.Second)}}
		round[i].Sample.Set(gpu.Busy, 0)
	}
	return round
}

// oneSecond publishes a round of one GPU, with the given assessment.
func (f *Feed) oneSecond(a diagnose.Assessment, xids ...gpu.XID) {
	round := f.idleRound(gpu.Device{})
	round[0].XIDs = xids
	f.StandIn(map[string]diagnose.Assessment{round[0].Device.ID(): a})
	f.Observe(round)
	f.Publish(State{GPUs: f.GPUs()})
}

func TestTotalsOutliveAFailureAndPublishedOnesNeverChange(t *testing.T) {
	f, _ := testFeed()
	minute := func() Totals {
		f.oneSecond(verdictOf(diagnose.Idle), gpu.XID{Code: 13})
		for range 59 {
			f.oneSecond(verdictOf(diagnose.Idle))
		}
		f.Finish()
		return f.GPUs()[0].Totals
	}
	first := minute()
	f.fail(errors.New("gone"))
	assert.Empty(t, f.monitor.Snapshot()[0].GPUs)
	totals := minute()

	assert.InDelta(t, 120, totals.Time[diagnose.Idle].Seconds(), 2)
	assert.InDelta(t, totals.Time[diagnose.Idle].Seconds(), totals.Uses.Total(), 1e-6)
	assert.Equal(t, totals.Time, totals.Accounts[0].Time)
	assert.Equal(t, map[int]int64{13: 2}, totals.XIDCounts)
	assert.InDelta(t, 60, first.Time[diagnose.Idle].Seconds(), 1)
	assert.Equal(t, map[int]int64{13: 1}, first.XIDCounts)
}

func TestAPartitionedGPUsTimeIsCountedInItsInstances(t *testing.T) {
	f, _ := testFeed()
	for range 10 {
		f.Observe(f.idleRound(gpu.Device{UUID: "GPU-a", Partitioned: true}, gpu.Device{UUID: "MIG-b", Parent: "GPU-a", Instance: "1/0"}))
	}
	f.Finish()
	gpus := f.GPUs()
	assert.Nil(t, gpus[0].Time)
	assert.InDelta(t, 10, gpus[1].Time[diagnose.Idle].Seconds(), 1)
}

func TestACardGivesOneSecondASecondHoweverItIsCut(t *testing.T) {
	f, _ := testFeed()
	const name = "NVIDIA A100-SXM4-40GB"
	pod, lost := gpu.Owner{Pod: "p"}, errors.New("GPU is lost")
	seconds := func(n int, err error) {
		for range n {
			now := cmp.Or(f.now, f.since).Add(time.Second)
			round := []gpu.Observation{
				{Device: gpu.Device{UUID: "GPU-a", Name: name, Partitioned: true}},
				{Device: gpu.Device{UUID: "MIG-b", Name: name + " MIG 3g.20gb", Parent: "GPU-a", Instance: "1/0"}, Owners: []gpu.Owner{pod}, Processes: []gpu.Process{{PID: 7}}},
				{Device: gpu.Device{UUID: "MIG-c", Name: name + " MIG 2g.10gb", Parent: "GPU-a", Instance: "2/0"}, Processes: []gpu.Process{}},
			}
			for i, used := range []float64{9000, 8900, 12} {
				if round[i].Sample.Time, round[i].Err = now, err; err == nil {
					round[i].Sample.Set(gpu.MemoryUsed, used*gpu.MiB)
				}
			}
			f.Observe(round)
		}
	}
	seconds(700, nil)
	seconds(70, lost)
	for i, want := range []diagnose.Account{
		{diagnose.Free: 200, diagnose.Broken: 20}, {diagnose.Unseen: 300, diagnose.Broken: 30}, {diagnose.Free: 200, diagnose.Broken: 20},
	} {
		g := f.GPUs()[i]
		assert.InDeltaSlice(t, want[:], g.Uses[:], 2, g.Device.UUID)
		require.Len(t, g.Accounts, 1)
		assert.Equal(t, g.Uses, g.Accounts[0].Uses)
		assert.Equal(t, i == 1, g.Accounts[0].Owner == pod)
	}
}

func TestALastingFailureIsLoggedOnce(t *testing.T) {
	f, logs := testFeed()
	for _, cause := range []string{"no library", "no library", "no driver", "no driver"} {
		f.fail(errors.New(cause))
	}
	f.oneSecond(verdictOf(diagnose.Idle))
	f.oneSecond(verdictOf(diagnose.Idle))
	assert.Equal(t, []int{2, 1}, []int{logs.FilterLevelExact(zap.WarnLevel).Len(), logs.FilterMessage("The source is up").Len()})
}

func TestAChangeOfCauseIsAnEvent(t *testing.T) {
	f, _ := testFeed()
	for _, cause := range []diagnose.Cause{"", diagnose.Storage, diagnose.Storage, diagnose.CPUQuota} {
		a := verdictOf(diagnose.DataStarved)
		a.Cause = cause
		f.oneSecond(a)
	}
	events, _ := f.monitor.TakeEvents()
	var got []diagnose.Cause
	for _, e := range events {
		got = append(got, e.Diagnosis.Cause)
	}
	assert.Equal(t, []diagnose.Cause{"", diagnose.Storage, diagnose.CPUQuota}, got)
}

func TestOnlyChangesAreEvents(t *testing.T) {
	f, _ := testFeed()
	leaking := verdictOf(diagnose.Idle)
	leaking.Patterns = []diagnose.Finding{{Name: diagnose.MemoryCreep, Severity: diagnose.Warning}}
	leaking.Outliers = []diagnose.Outlier{{Metric: "gpu_clock"}}
	worse := leaking
	worse.Patterns = []diagnose.Finding{{Name: diagnose.MemoryCreep, Severity: diagnose.Critical}}
	for _, a := range []diagnose.Assessment{verdictOf(diagnose.Unknown), verdictOf(diagnose.Stalled), verdictOf(diagnose.Stalled), leaking, leaking, worse, worse} {
		f.oneSecond(a)
	}
	events, _ := f.monitor.TakeEvents()
	var got []string
	for _, e := range events {
		if e.Diagnosis != nil {
			got = append(got, string(e.Previous+">"+e.Diagnosis.Verdict))
		} else {
			got = append(got, e.Finding.Name)
		}
	}
	assert.Equal(t, []string{">stalled", "stalled>idle", "memory_creep", "straggler", "memory_creep"}, got)
}

func TestAnXIDStormIsCountedAndCrowdsNothingOut(t *testing.T) {
	f, _ := testFeed()
	f.oneSecond(verdictOf(diagnose.Idle), slices.Repeat([]gpu.XID{{Code: 13}}, 5000)...)
	f.oneSecond(verdictOf(diagnose.Stalled), gpu.XID{Code: 79})
	events, dropped := f.monitor.TakeEvents()
	require.LessOrEqual(t, len(events), maxEvents)
	assert.Equal(t, 5003, len(events)+dropped)
	assert.Equal(t, 79, events[len(events)-2].XID)
	assert.Equal(t, map[int]int64{13: 5000, 79: 1}, f.monitor.Snapshot()[0].GPUs[0].XIDCounts)
}
