package perf

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// The job times itself, so that gpuwhy's start and its report do not count.
const cpuBoundJob = `
import time
start = time.perf_counter()
sum(i * i for i in range(20_000_000))
print("took", time.perf_counter() - start, flush=True)`

// BenchmarkJobUnderRun takes turns between the job alone and under gpuwhy run, whatever -benchtime says.
func BenchmarkJobUnderRun(b *testing.B) {
	const pairs = 6
	driver := standin.New(b, "lazy\n"+standin.Scenario(b, "h100")+"gpus 8\n")
	secondsOf := func(launcher ...string) (seconds float64) {
		args := slices.Concat(launcher, []string{"python3", "-c", cpuBoundJob})
		command := exec.Command(args[0], args[1:]...)
		command.Env = slices.Concat(os.Environ(), driver.Env(), []string{"HOME=" + b.TempDir(), "GPUWHY_HISTORY=off"})
		output, err := command.Output()
		require.NoError(b, err)
		_, took, _ := bytes.Cut(output, []byte("took"))
		_, err = fmt.Sscan(string(took), &seconds)
		require.NoError(b, err)
		return seconds
	}
	var alone, watched, sum, squares float64
	for range pairs {
		without, with := secondsOf(), secondsOf("../bin/gpuwhy", "run", "--kernel-log=", "--")
		slower := 100 * (with/without - 1)
		alone, watched, sum, squares = alone+without, watched+with, sum+slower, squares+slower*slower
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone/pairs, "s-alone")
	b.ReportMetric(watched/pairs, "s-under-run")
	b.ReportMetric(sum/pairs, "%slower")
	b.ReportMetric(math.Sqrt((squares-sum*sum/pairs)/(pairs-1)/pairs), "%standard-error")
}
