package perf

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// syntheticLog has the suggested query's columns for a busy job, once a second.
func syntheticLog(b *testing.B, path string, rows, gpus int, seed uint64) string {
	file, err := os.Create(path)
	require.NoError(b, err)
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(seed, 2))
	_, _ = fmt.Fprintln(out, smilog.Query) // Flush reports any error
	for i := range rows {
		_, _ = fmt.Fprintf(out, "%s, %d, GPU-%08d-86f3-7a43-b711-%012d, NVIDIA H100 80GB HBM3, %d %%, %d %%, 41225 MiB, 81559 MiB, "+
			"%.2f W, 700.00 W, 700.00 W, %d, 1980 MHz, 1980 MHz, 0x0000000000000000\n",
			time.Unix(1.79e9+int64(i/gpus), 0).UTC().Format("2006/01/02 15:04:05.000"),
			i%gpus, seed, i%gpus, 90+random.IntN(10), 30+random.IntN(10), 520+60*random.Float64(), 60+random.IntN(3))
	}
	require.NoError(b, out.Flush())
	require.NoError(b, file.Close())
	return file.Name()
}

func BenchmarkLogReport(b *testing.B) {
	for _, c := range []struct{ rows, gpus int }{{1e6, 1}, {1e6, 8}, {1e6, 64}, {2e6, 8}, {4e6, 8}} {
		b.Run(fmt.Sprintf("rows=%d/gpus=%d", c.rows, c.gpus), func(b *testing.B) {
			path, peak := syntheticLog(b, filepath.Join(b.TempDir(), "log.csv"), c.rows, c.gpus, 1), 0.0
			for b.Loop() {
				output, _, mebibytes := timed(b, "../bin/gpuwhy", "report", path)
				require.Contains(b, string(output), "compute_bound")
				peak = max(peak, mebibytes)
			}
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}

// The logs are an hour of eight GPUs each, and cover the same time, so they are also compared.
func BenchmarkFolderReport(b *testing.B) {
	for _, files := range []int{10, 100} {
		folder := b.TempDir()
		for i := range files {
			syntheticLog(b, filepath.Join(folder, fmt.Sprint("node", i, ".csv")), 8*3600, 8, uint64(i))
		}
		for _, page := range []string{"", filepath.Join(b.TempDir(), "page.html")} {
			b.Run(fmt.Sprintf("files=%d/page=%t", files, page != ""), func(b *testing.B) {
				peak := 0.0
				for b.Loop() {
					output, _, mebibytes := timed(b, "../bin/gpuwhy", "report", "--html="+page, folder)
					require.Contains(b, string(output), fmt.Sprint("with the ", files-1, " other logs"))
					peak = max(peak, mebibytes)
				}
				b.ReportMetric(peak, "peak-MiB")
			})
		}
	}
}
