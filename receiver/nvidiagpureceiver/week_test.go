package nvidiagpureceiver

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/xpdata/xhash"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/owner"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// In each turn the machine changes, and the metrics are collected. Every day has
// the same course under new names, so all days should end alike.
const (
	turnLength  = 30 * time.Minute
	turnsPerDay = int(24 * time.Hour / turnLength)
)

func driverIn(turn int) string {
	lines := fmt.Sprintf("latency nvmlDeviceGetPcieThroughput 0\ngpus 2\nclock %d\nbusy %d\n", turn*int(turnLength.Seconds()), []int{97, 45, 0}[turn%3])
	for i := range 1 + turn%3 {
		lines += fmt.Sprintf("gpu %d process %d 1000 40\n", i%2, 100+3*turn+i)
	}
	switch {
	case turn/turnsPerDay == 1 && turn%16 == 5: // on one day only, as it also clears the history
		lines += "fail * DRIVER_NOT_LOADED\n"
	case turn%turnsPerDay == 20:
		lines += "gpu 1 fail * GPU_IS_LOST\n"
	case turn%8 == 0:
		lines += fmt.Sprintf("at %d gpu 0 xid 13\n", turn)
	}
	return lines
}

func podsIn(turn int) owner.Allocations {
	return owner.Allocations{
		"GPU-00000000-0000-0000-0000-000000000000": {{Namespace: "team", Pod: fmt.Sprint("brief-", turn), Container: "main"}},
		"GPU-00000000-0000-0000-0000-000000000001": {{Namespace: "team", Pod: fmt.Sprint("long-", turn/12), Container: "main"}},
	}
}

func modelsIn(turn int) (page string) {
	for loaded := max(0, turn-2); loaded <= turn; loaded++ {
		page += tritontest.Model{Name: fmt.Sprint("model-", loaded), Queue: 1, Infer: 10}.After(1000 * (1 + turn - loaded))
	}
	return page
}

type seriesID struct {
	name       string
	attributes uint64
}

// ledger holds series as the Prometheus exporter does, except that none expires by itself.
type ledger struct {
	series  map[seriesID]bool
	started map[string]int // by metric
}

func (l ledger) take(metrics pmetric.Metrics) {
	for _, metric := range metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().All() {
		for point := range pointsOf(metric) {
			key := seriesID{metric.Name(), xhash.Hash64(xhash.WithMap(point.Attributes()))}
			if point.(pmetric.NumberDataPoint).Flags().NoRecordedValue() {
				delete(l.series, key)
			} else if !l.series[key] {
				l.series[key] = true
				l.started[metric.Name()]++
			}
		}
	}
}

type footprint struct{ heapKiB, goroutines, descriptors, series int }

func footprintWith(t *testing.T, l ledger) footprint {
	synctest.Wait()
	runtime.GC()
	runtime.GC() // a pool's content outlives one
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return footprint{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), len(descriptors), len(l.series)}
}

// The clock is synctest's. To be quick, the GPUs are sampled only every five minutes.
func TestAWeekOfComingAndGoingLeavesNothingBehind(t *testing.T) {
	standin.Run(t, "", func(driver *standin.Driver) {
		var now atomic.Int64
		triton := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, modelsIn(int(now.Load()))) // the client would complain
		}))
		triton.Config.SetKeepAlivesEnabled(false) // an open connection would stop the test's clock
		triton.Start()
		defer triton.Close()
		card, proc := standin.Scenario(t, "a30"), t.TempDir()
		s := scraperFor(t, fmt.Sprintf(`{names: [gpuwhy, nvsonar, dcgm, triton], nvml: {sample_interval: 5m, kernel_log: %q},
			owners: {proc_root: %q}, triton: {endpoint: %q, scrape_interval: %s}}`,
			testtools.WriteFile(t, "kmsg", ""), proc, triton.URL, turnLength))

		synctest.Test(t, func(t *testing.T) {
			driver.Play(card + driverIn(0))
			config := s.config.monitor(serverClients{triton: &http.Client{Transport: &http.Transport{}}})
			kubelet := new(live.Kubelet)
			config.Sources[0].(*live.NVML).Kubelet = kubelet
			m := monitor.Start(config, zap.NewNop())
			defer func() { require.NoError(t, m.Stop(t.Context())) }()

			held, days := ledger{map[seriesID]bool{}, map[string]int{}}, []footprint{}
			for turn := range 7 * turnsPerDay {
				synctest.Wait()
				now.Store(int64(turn))
				driver.Play(card + driverIn(turn))
				job := filepath.Join(proc, fmt.Sprint(100+3*turn))
				require.NoError(t, os.Mkdir(job, 0o700))
				require.NoError(t, os.WriteFile(filepath.Join(job, "cgroup"), fmt.Appendf(nil, "0::/slurmstepd.scope/job_%d\n", turn), 0o600))
				for range turnLength / time.Minute {
					kubelet.Learn(podsIn(turn))
					time.Sleep(time.Minute) // of the simulated clock
					synctest.Wait()
				}
				m.TakeEvents()
				if held.take(s.convert(m.Snapshot())); (turn+1)%turnsPerDay == 0 {
					days = append(days, footprintWith(t, held))
				}
			}

			t.Logf("each day's end: %+v", days)
			for _, name := range []string{"gpuwhy.process.memory", "gpuwhy.gpu.owner", "gpuwhy.model.requests"} {
				assert.Greater(t, held.started[name], 6*turnsPerDay, "series of %s that came", name)
			}
			// The server closes its end of the last connection in its own time.
			first, last := days[0], days[6]
			assert.InDelta(t, first.goroutines, last.goroutines, 1)
			assert.InDelta(t, first.descriptors, last.descriptors, 1)
			assert.Equal(t, first.series, last.series)
			// A map may grow once on any day. A leak grows on all.
			var gains []int
			for i, day := range days[1:] {
				gains = append(gains, day.heapKiB-days[i].heapKiB)
			}
			assert.Less(t, slices.Sorted(slices.Values(gains))[2], 10, "KiB gained on a usual day")
		})
	})
}
