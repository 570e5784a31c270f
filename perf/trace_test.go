package perf

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
)

// syntheticTrace has a launch call and a range with a name of its own for each kernel.
func syntheticTrace(b *testing.B, kernels int) string {
	const names, period = 10, 30 * time.Microsecond
	export := nsystest.New(b, 1)
	for i := range time.Duration(names) {
		export.Kernels(fmt.Sprint("sgemm_", int(i)), 500, nsystest.Repeat{Start: i * period, Took: period * 2 / 3, Period: names * period, Count: kernels / names})
	}
	export.Ranges("", nsystest.Repeat{Start: -period / 3, Took: period / 2, Period: period, Count: kernels})
	return export.Exec("UPDATE NVTX_EVENTS SET text = 'op ' || rowid").Done()
}

func BenchmarkNsysTrace(b *testing.B) {
	for _, kernels := range []int{300_000, 3_000_000} {
		b.Run(fmt.Sprint("kernels=", kernels), func(b *testing.B) {
			path := syntheticTrace(b, kernels)
			var baseline, report, peak float64
			for b.Loop() {
				_, seconds, _ := timed(b, "python3", "trace_baseline.py", path)
				baseline += seconds
				output, seconds, mebibytes := timed(b, "../bin/gpuwhy", "report", "--json", path)
				require.Contains(b, string(output), fmt.Sprintf(`"kernels": %d`, kernels))
				report, peak = report+seconds, max(peak, mebibytes)
			}
			for unit, value := range map[string]float64{
				"ns/op": 0, "python-fetch-s": baseline / float64(b.N), "report-s": report / float64(b.N), "report-peak-MiB": peak,
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}
