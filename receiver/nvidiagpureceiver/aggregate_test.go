package nvidiagpureceiver

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// labelsOf gives a point's attributes as "key=value", sorted, with spaces between.
func labelsOf(point pmetric.NumberDataPoint) string {
	var labels []string
	for key, value := range point.Attributes().All() {
		labels = append(labels, key+"="+value.AsString())
	}
	slices.Sort(labels)
	return strings.Join(labels, " ")
}

// valuesOf returns a metric's series by their labels, without those that this scrape ends.
func valuesOf(t *testing.T, metrics pmetric.Metrics, name string) map[string]float64 {
	t.Helper()
	values, seen := map[string]float64{}, map[string]bool{}
	for _, point := range pointsNamed(metrics, name) {
		labels := labelsOf(point)
		require.False(t, seen[labels], "%s{%s} is sent twice", name, labels)
		seen[labels] = true
		if !point.Flags().NoRecordedValue() {
			values[labels] = point.DoubleValue() + float64(point.IntValue())
		}
	}
	return values
}

func endedIn(metrics pmetric.Metrics, name string) (labels []string) {
	for _, point := range pointsNamed(metrics, name) {
		if point.Flags().NoRecordedValue() {
			labels = append(labels, labelsOf(point))
		}
	}
	return labels
}

func totalOf(t *testing.T, metrics pmetric.Metrics, name string) (total float64) {
	for _, value := range valuesOf(t, metrics, name) {
		total += value
	}
	return total
}

const (
	jobLength   = 2 * time.Minute
	afterTheJob = 4 * time.Minute // its counters have gone by then
)

// watchAJob runs the factory's receiver on two GPUs, by synctest's clock. Slurm job 42 works on
// GPU 0 and then ends. check gets every scrape of each of the two periods.
func watchAJob(t *testing.T, metrics string, check func(t *testing.T, during, after []pmetric.Metrics)) {
	standin.Run(t, "", func(driver *standin.Driver) {
		proc := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(proc, "100"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(proc, "100", "cgroup"), []byte("0::/slurmstepd.scope/job_42\n"), 0o600))
		idle := standin.Scenario(t, "a30") + "latency nvmlDeviceGetPcieThroughput 0\ngpus 2\nbusy 0\npower 30\n"
		config, err := load(t, fmt.Sprintf(`{control_dir: "off", nvml: {kernel_log: ""}, owners: {proc_root: %q}, metrics: {%s}}`, proc, metrics))
		require.NoError(t, err)

		synctest.Test(t, func(t *testing.T) {
			driver.Play(idle + "gpu 0 busy 97\ngpu 0 power 150\ngpu 0 process 100 1000 97\n")
			sink := new(consumertest.MetricsSink)
			receiver, err := NewFactory().CreateMetrics(t.Context(), receivertest.NewNopSettings(metadata.Type), config, sink)
			require.NoError(t, err)
			require.NoError(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
			defer func() { require.NoError(t, receiver.Shutdown(t.Context())) }()
			scrapesOf := func(length time.Duration) []pmetric.Metrics {
				sink.Reset()
				time.Sleep(length) // of the simulated clock
				synctest.Wait()
				return sink.AllMetrics()
			}
			during := scrapesOf(jobLength)
			driver.Play(idle)
			check(t, during, scrapesOf(afterTheJob))
		})
	})
}

func last(scrapes []pmetric.Metrics) pmetric.Metrics { return scrapes[len(scrapes)-1] }

func TestAGaugeKeepsItsOwnerWhileItNamesTheGPU(t *testing.T) {
	const metrics = `hw.power: {attributes: [gpu]}, gpuwhy.process.memory: {attributes: [gpu, process.pid]}, hw.gpu.memory.limit: {attributes: []}`
	watchAJob(t, metrics, func(t *testing.T, during, after []pmetric.Metrics) {
		series := func(metrics pmetric.Metrics, name string) []string {
			return slices.Sorted(maps.Keys(valuesOf(t, metrics, name)))
		}
		assert.Equal(t, []string{"gpu=0 slurm.job.id=42", "gpu=1"}, series(last(during), "hw.power"))
		assert.Contains(t, series(last(during), "gpuwhy.process.memory"), "gpu=0 process.pid=100 slurm.job.id=42")
		assert.Equal(t, []string{""}, series(last(during), "hw.gpu.memory.limit"))
		assert.Equal(t, []string{"gpu=0", "gpu=1"}, series(last(after), "hw.power"))

		var ended []string
		for _, scrape := range after {
			ended = slices.Concat(ended, endedIn(scrape, "hw.power"), endedIn(scrape, "hw.gpu.memory.limit"))
		}
		assert.Equal(t, []string{"gpu=0 slurm.job.id=42"}, ended)
	})
}

func TestEachStrategyMergesABusyAndAnIdleGPU(t *testing.T) {
	for strategy, want := range map[string]float64{"sum": 1, "avg": 0.5, "min": 0, "max": 1} {
		t.Run(strategy, func(t *testing.T) {
			metrics := fmt.Sprintf("gpuwhy.bottleneck: {attributes: [verdict], aggregation_strategy: %s}", strategy)
			watchAJob(t, metrics, func(t *testing.T, during, _ []pmetric.Metrics) {
				values := valuesOf(t, last(during), "gpuwhy.bottleneck")
				assert.Len(t, values, len(diagnose.Verdicts))
				assert.InDelta(t, want, values["verdict=idle"], 0)
				assert.InDelta(t, 2*want, totalOf(t, last(during), "gpuwhy.bottleneck"), 0, "with the busy GPU's verdict")
			})
		})
	}
}

func TestACounterByJobHoldsThatJobsTimeAndThenEnds(t *testing.T) {
	watchAJob(t, "gpuwhy.bottleneck.time: {attributes: [slurm.job.id]}", func(t *testing.T, during, after []pmetric.Metrics) {
		assert.InDelta(t, jobLength.Seconds(), valuesOf(t, last(during), "gpuwhy.bottleneck.time")["slurm.job.id=42"], 15)
		assert.NotContains(t, valuesOf(t, last(after), "gpuwhy.bottleneck.time"), "slurm.job.id=42")
	})
}

func TestAJobsCounterStartsWithTheJobWhateverIsDropped(t *testing.T) {
	opened := time.Unix(1000, 0)
	metrics := scraperFor(t, "{metrics: {gpuwhy.bottleneck.time: {attributes: [slurm.job.id]}}}").convert(oneGPU(func(g *monitor.GPU) {
		g.Accounts = []monitor.Account{{Owner: gpu.Owner{SlurmJob: "42"}, Opened: opened}}
	}))
	assert.Equal(t, opened.UTC(), pointsNamed(metrics, "gpuwhy.bottleneck.time")[0].StartTimestamp().AsTime())
}

func TestAMergedCounterNeverFallsWhenAJobEnds(t *testing.T) {
	for _, strategy := range []string{"sum", "avg", "min", "max"} {
		t.Run(strategy, func(t *testing.T) {
			metrics := fmt.Sprintf("gpuwhy.bottleneck.time: {attributes: [source], aggregation_strategy: %s}", strategy)
			watchAJob(t, metrics, func(t *testing.T, during, after []pmetric.Metrics) {
				before := pointsNamed(during[0], "gpuwhy.bottleneck.time")[0]
				for _, scrape := range slices.Concat(during, after) {
					points := pointsNamed(scrape, "gpuwhy.bottleneck.time")
					require.Len(t, points, 1)
					require.Equal(t, "source=nvml", labelsOf(points[0]))
					require.GreaterOrEqual(t, points[0].DoubleValue(), before.DoubleValue())
					require.Equal(t, before.StartTimestamp(), points[0].StartTimestamp())
					before = points[0]
				}
				if strategy == "sum" {
					assert.InDelta(t, 2*(jobLength+afterTheJob).Seconds(), before.DoubleValue(), 30, "both GPUs' time")
				}
			})
		})
	}
}

// withEnergy is a source with a GPU for each count of joules. A negative one is a GPU that is away.
func withEnergy(joules ...float64) []monitor.State {
	source := monitor.State{SourceID: monitor.SourceID{Name: live.NameNVML}}
	for i, count := range joules {
		if count >= 0 {
			var g monitor.GPU
			g.Device.Index = i
			g.Sample.Set(gpu.Energy, count)
			source.GPUs = append(source.GPUs, g)
		}
	}
	return []monitor.State{source}
}

func TestAMergedCounterCountsEachGainOnce(t *testing.T) {
	s, now := scraperFor(t, "{metrics: {hw.energy: {attributes: []}}}"), time.Now()
	s.clock = func() time.Time { return now }
	for _, step := range []struct {
		what   string
		joules []float64
		want   float64
	}{
		{"both GPUs", []float64{100, 1000}, 1100},
		{"one is lost", []float64{110, -1}, 1110},
		{"it is back", []float64{120, 1005}, 1125},
		{"the driver is down", nil, 0},
		{"it is back", []float64{130, 1010}, 1140},
		{"one is reset", []float64{140, 3}, 1153},
	} {
		now = now.Add(2 * forgetPartAfter)
		assert.InDelta(t, step.want, totalOf(t, s.convert(withEnergy(step.joules...)), "hw.energy"), 0, step.what)
	}
}

func TestAMergedCounterForgetsOwnersThatAreLongGone(t *testing.T) {
	s, now := scraperFor(t, "{metrics: {gpuwhy.bottleneck.time: {attributes: [verdict, k8s.pod.name]}}}"), time.Now()
	s.clock = func() time.Time { return now }
	for pod := range 10 {
		now = now.Add(2 * forgetPartAfter)
		s.convert(oneGPU(func(g *monitor.GPU) {
			g.Accounts = []monitor.Account{{Owner: gpu.Owner{Pod: fmt.Sprint(pod)}, Opened: now}}
		}))
	}
	assert.Len(t, s.counters.byKey, len(diagnose.Verdicts))
}

func TestAnOwnerThatComesBackCountsFromZero(t *testing.T) {
	s := scraperFor(t, "{metrics: {gpuwhy.bottleneck.time: {attributes: [slurm.job.id]}}}")
	visit := func(opened int64, length time.Duration) pmetric.Metrics {
		return s.convert(oneGPU(func(g *monitor.GPU) {
			g.Accounts = []monitor.Account{{
				Owner: gpu.Owner{SlurmJob: "42"}, Opened: time.Unix(opened, 0), Age: length,
				Time: map[diagnose.Verdict]time.Duration{diagnose.Idle: length},
			}}
		}))
	}
	visit(1000, time.Hour)
	s.convert(oneGPU(func(*monitor.GPU) {}))
	point := pointsNamed(visit(9000, time.Minute), "gpuwhy.bottleneck.time")[0]
	assert.Equal(t, []any{60.0, int64(9000)}, []any{point.DoubleValue(), point.StartTimestamp().AsTime().Unix()})
}

func TestTritonsCountersMergeToo(t *testing.T) {
	s := scraperFor(t, "{metrics: {gpuwhy.triton.queue.time: {attributes: [model]}}}")
	metrics := s.convert([]monitor.State{tritonSource(t, "a", syntheticTriton), tritonSource(t, "b", syntheticTriton)})
	assert.Equal(t, map[string]float64{"model=m": 5}, valuesOf(t, metrics, "gpuwhy.triton.queue.time"))
}
