package live

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// replayed plays a log for ten simulated minutes, and returns its first and last snapshots.
func replayed(t *testing.T, config Replay) (first, last monitor.State) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := monitor.Start(monitor.Config{Window: diagnose.DefaultWindow, Sources: []monitor.Source{&config}}, zap.NewNop())
		synctest.Wait()
		require.Len(t, m.Snapshot(), 1, "the first verdict must not take a window to come")
		first = m.Snapshot()[0]
		time.Sleep(10 * time.Minute) // of the simulated clock
		last = m.Snapshot()[0]
		require.NoError(t, m.Stop(t.Context()))
	})
	return first, last
}

// onePass returns every state of a log's first pass.
func onePass(t *testing.T, config Replay) (states []monitor.State) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		take := func(state monitor.State) {
			select {
			case <-ended:
			default:
				states = append(states, state)
				if p, _ := state.Detail.(Position); p.At == p.Length {
					close(ended)
				}
			}
		}
		m := monitor.Start(monitor.Config{
			Window: diagnose.DefaultWindow, Sources: []monitor.Source{&config}, Subscribers: []func(monitor.State){take},
		}, zap.NewNop())
		<-ended
		require.NoError(t, m.Stop(t.Context()))
	})
	require.NoError(t, states[len(states)-1].Err)
	return states
}

func TestAReplayBooksTheLogsOwnSecondsAtAnyRate(t *testing.T) {
	const rows = 400
	path := testtools.WriteFile(t, "log", "utilization.gpu [%], utilization.memory [%]\n"+strings.Repeat("100 %, 95 %\n", rows))
	for _, interval := range []time.Duration{10 * time.Millisecond, 100 * time.Millisecond, 2 * time.Second, 30 * time.Minute} {
		states := onePass(t, Replay{Path: path, Options: smilog.Options{Interval: interval}})
		first, last, length := states[0].GPUs[0], states[len(states)-1].GPUs[0], rows*interval.Seconds()
		assert.Equal(t, diagnose.MemoryBandwidthBound, first.Verdict, interval)
		assert.InEpsilon(t, length, last.Time[diagnose.MemoryBandwidthBound].Seconds(), 0.01, interval)
		assert.InEpsilon(t, length, last.Uses[diagnose.Working], 0.001, interval)
		assert.LessOrEqual(t, float64(len(states)), 2+length/shortestWait.Seconds(), interval)
	}
}

func TestAGPUOutlastsItsIncompleteLineAndIsGoneAtItsEnd(t *testing.T) {
	both, one := "0, 99\n1, 98\n", "0, 99\n"
	log := "index, utilization.gpu\n" + strings.Repeat(both, 20) + one + strings.Repeat(both, 20) + strings.Repeat(one, 20)
	var gone []bool
	for _, state := range onePass(t, Replay{Path: testtools.WriteFile(t, "log", log)}) {
		require.Len(t, state.GPUs, 2)
		gone = append(gone, state.GPUs[1].Err != nil)
	}
	assert.Equal(t, []bool{false, true}, slices.Compact(gone))
}

func TestAReplayOfARealLogSpendsItsWorkUnderTheLabel(t *testing.T) {
	for _, row := range testtools.Table(t, "smi", "MANIFEST.tsv") {
		if row["verdict"] == "" {
			continue
		}
		t.Run(row["file"], func(t *testing.T) {
			config := Replay{Path: testtools.Corpus(t, "smi", row["file"])}
			config.PowerLimit, _ = strconv.ParseFloat(row["power_limit_w"], 64)
			if row["columns"] != "" {
				config.Columns = strings.Split(row["columns"], ",")
			}
			_, last := replayed(t, config)
			spent, lead := last.GPUs[len(last.GPUs)-1].Time, diagnose.Idle
			for _, verdict := range diagnose.Verdicts[1:] {
				if spent[verdict] > 0 && (lead == diagnose.Idle || spent[verdict] > spent[lead]) {
					lead = verdict
				}
			}
			assert.Contains(t, strings.Split(row["verdict"]+","+row["also_ok"], ","), string(lead), spent)
		})
	}
}

func TestOnePassBooksWhatAReportOnTheLogCounts(t *testing.T) {
	var text strings.Builder
	text.WriteString("index, utilization.gpu, utilization.memory, memory.used\n")
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		text.WriteString(strings.Repeat("0, 0, 0, 9000\n1, 99, 90, 9000\n", 1+random.IntN(40)))
		text.WriteString(strings.Repeat("0, 98, 40, 9000\n1, 99, 90, 9000\n", 2+random.IntN(10)))
	}
	stream, err := smilog.Open(strings.NewReader(text.String()), smilog.Options{})
	require.NoError(t, err)
	report, err := assess.Stream(stream, diagnose.DefaultWindow)
	require.NoError(t, err)

	states := onePass(t, Replay{Path: testtools.WriteFile(t, "log", text.String())})
	gpus := states[len(states)-1].GPUs
	require.Len(t, gpus, 2)
	for i, g := range gpus {
		want := report.Assessments[i].Time
		assert.InDeltaSlice(t, want[:], g.Uses[:], want.Total()/100, g.Device.Label())
	}
}
