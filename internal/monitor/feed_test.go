package monitor

import (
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

func testFeed() (*feed, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	return newFeed(&Monitor{window: diagnose.DefaultWindow, logger: zap.New(core), sources: map[SourceID]Source{}}, SourceID{Name: NVML}), logs
}

func verdictOf(v diagnose.Verdict) diagnose.Assessment {
	return diagnose.Assessment{Diagnosis: diagnose.Diagnosis{Verdict: v}}
}

// oneSecond publishes a round of one GPU.
func (f *feed) oneSecond(a diagnose.Assessment, xids ...gpu.XID) {
	f.publish(Source{GPUs: f.judged([]gpu.Observation{{XIDs: xids}}, []diagnose.Assessment{a}, time.Second)})
}

func TestTotalsOutliveAFailureAndPublishedOnesNeverChange(t *testing.T) {
	f, _ := testFeed()
	f.oneSecond(verdictOf(diagnose.Idle), gpu.XID{Code: 13})
	first := f.monitor.Snapshot()[0]
	f.fail(errors.New("gone"))
	assert.Empty(t, f.monitor.Snapshot()[0].GPUs)
	f.oneSecond(verdictOf(diagnose.Idle), gpu.XID{Code: 13})

	totals := f.monitor.Snapshot()[0].GPUs[0].Totals
	assert.Equal(t, map[diagnose.Verdict]time.Duration{diagnose.Idle: 2 * time.Second}, totals.Time)
	assert.Equal(t, totals.Time, totals.Accounts[0].Time)
	assert.Equal(t, map[int]int64{13: 2}, totals.XIDCounts)
	assert.Equal(t, time.Second, first.GPUs[0].Time[diagnose.Idle])
}

func TestAPartitionedGPUsTimeIsCountedInItsInstances(t *testing.T) {
	f, _ := testFeed()
	gpus := f.judged([]gpu.Observation{{Device: gpu.Device{UUID: "GPU-a"}}, {Device: gpu.Device{UUID: "MIG-b", Parent: "GPU-a"}}},
		[]diagnose.Assessment{verdictOf(diagnose.Unknown), verdictOf(diagnose.Idle)}, time.Second)
	assert.Nil(t, gpus[0].Time)
	assert.Equal(t, time.Second, gpus[1].Time[diagnose.Idle])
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
