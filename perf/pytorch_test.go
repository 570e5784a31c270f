package perf

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kinetotest"
)

// The sizes show that time is linear. The trace of mostly stack events shows that memory follows the kernels alone.
func BenchmarkPyTorchTrace(b *testing.B) {
	const kernelsInStep = 1000
	for _, c := range []struct {
		name          string
		steps, frames int
		gzipped       bool
	}{{"250MB", 177, 0, false}, {"250MB.gz", 177, 0, true}, {"500MB", 354, 0, false}, {"250MB-of-stacks", 21, 40, false}} {
		b.Run(c.name, func(b *testing.B) {
			loop := kinetotest.Training{Steps: c.steps, Loading: 150 * time.Millisecond, Kernels: kernelsInStep, Frames: c.frames}
			plain := kinetotest.New(b, kinetotest.Process{}).Train(loop).Done()
			info, err := os.Stat(plain)
			require.NoError(b, err)
			path := plain
			if c.gzipped {
				require.NoError(b, exec.Command("gzip", "--keep", plain).Run())
				path += ".gz"
			}
			var load, loadPeak, report, peak float64
			for b.Loop() {
				var seconds float64
				output, _, mebibytes := timed(b, "python3", "pytorch_baseline.py", plain)
				_, err := fmt.Sscan(string(output), &seconds)
				require.NoError(b, err)
				load, loadPeak = load+seconds, max(loadPeak, mebibytes)

				output, seconds, mebibytes = timed(b, "../bin/gpuwhy", "report", "--json", path)
				require.Contains(b, string(output), `"bottleneck": "data_starved"`)
				report, peak = report+seconds, max(peak, mebibytes)
			}
			for unit, value := range map[string]float64{
				"ns/op": 0, "MB": float64(info.Size()) / 1e6, "kernels": float64(c.steps * kernelsInStep),
				"json.load-s": load / float64(b.N), "json.load-peak-MiB": loadPeak,
				"report-s": report / float64(b.N), "report-peak-MiB": peak, "json.load/report": load / report,
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}
