// Package perf measures the product against its targets. Run "make bench".
package perf

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
)

const (
	gpus    = 8
	metrics = 30
)

// syntheticReport has a training job's counters at 10 kHz, with a pause in every step.
func syntheticReport(b *testing.B, rows int) string {
	counters := nsystest.Work("iif(i % 500 < 450, 90 + i % 10, 0)", "iif(i % 500 < 450, 60 + i % 23, 0)", "i % 37")
	for _, name := range []string{"PCIe RX Throughput", "PCIe TX Throughput", "Compute Warps in Flight",
		"NVLink RX Requests User Data", "NVLink RX Responses User Data", "NVLink TX Requests User Data", "NVLink TX Responses User Data"} {
		counters = append(counters, nsystest.Counter{Name: name + " [Throughput %]", Value: "i % 5"})
	}
	for len(counters) < metrics {
		counters = append(counters, nsystest.Counter{Name: fmt.Sprintf("Other %d [Avg]", len(counters)), Value: "(i * 7919 + metricId) % 2048"})
	}
	export := nsystest.New(b, gpus)
	for id := range gpus {
		export.Counters(id, 0, 100*time.Microsecond, (rows+gpus*metrics-1)/(gpus*metrics), counters...)
	}
	return export.Done()
}

// timed runs a command, and returns its output, its seconds and its peak MiB.
func timed(b *testing.B, program string, args ...string) ([]byte, float64, float64) {
	// Linux starts a child's peak at its parent's.
	debug.FreeOSMemory()
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	command, start := exec.Command(program, args...), time.Now()
	output, err := command.Output()
	require.NoError(b, err)
	return output, time.Since(start).Seconds(), float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

func BenchmarkNsysReport(b *testing.B) {
	for _, rows := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			path := syntheticReport(b, rows)
			var queries, scan, means, report, peak float64
			for b.Loop() {
				var baseline struct{ Queries, Scan float64 }
				output, _, _ := timed(b, "python3", "nsys_baseline.py", path)
				require.NoError(b, json.Unmarshal(output, &baseline))
				queries, scan = queries+baseline.Queries, scan+baseline.Scan

				start := time.Now()
				read, err := nsys.ReadExport(b.Context(), path, nsys.Options{Means: nsys.ParseSelector(nsys.DefaultMetrics), MeansOnly: true})
				means += time.Since(start).Seconds()
				require.NoError(b, err)
				require.Len(b, read.Means, 2*gpus)

				output, seconds, mebibytes := timed(b, "../bin/gpuwhy", "report", "--json", path)
				require.Contains(b, string(output), `"bottleneck": "compute_bound"`)
				report, peak = report+seconds, max(peak, mebibytes)
			}
			for unit, value := range map[string]float64{
				"ns/op": 0, "C-queries-s": queries / float64(b.N), "C-scan-s": scan / float64(b.N), "means-s": means / float64(b.N), "report-s": report / float64(b.N),
				"queries/means": queries / means, "means/scan": means / scan, "queries/report": queries / report, "report-peak-MiB": peak,
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}
