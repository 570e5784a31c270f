package smilog

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// writeLongLog writes the suggested query's columns for a busy job, once a second.
func writeLongLog(tb testing.TB, to io.Writer, rows, gpus int) {
	tb.Helper()
	out, random := bufio.NewWriter(to), rand.New(rand.NewPCG(1, 2))
	_, _ = fmt.Fprintln(out, Query) // Flush reports any error
	for i := range rows {
		_, _ = fmt.Fprintf(out, "%s, %d, NVIDIA H100 80GB HBM3, %d %%, %d %%, 41225 MiB, 81559 MiB, %.2f W, 700.00 W, %d, 1980 MHz, 1980 MHz, 0x0000000000000000\n",
			logStart.Add(time.Duration(i/gpus)*time.Second).Format("2006/01/02 15:04:05.000"),
			i%gpus, 90+random.IntN(10), 30+random.IntN(10), 520+60*random.Float64(), 60+random.IntN(3))
	}
	require.NoError(tb, out.Flush())
}

func TestALongLogIsThinnedFromEndToEnd(t *testing.T) {
	const rows = 3 * gpu.MaxSamplesEach
	var text strings.Builder
	writeLongLog(t, &text, rows, 1)
	log := read(t, text.String(), Options{})
	samples := log.Tracks[0].Samples
	assert.Equal(t, rows, log.Rows)
	assert.Len(t, samples, rows/4)
	assert.InDelta(t, rows, samples[len(samples)-1].Time.Sub(samples[0].Time).Seconds(), 8)
	assert.Empty(t, log.Notes)
}

func TestManyGPUsShareTheMemory(t *testing.T) {
	var text strings.Builder
	writeLongLog(t, &text, gpu.MaxSamplesAll+MaxGPUs, MaxGPUs)
	kept := 0
	for _, track := range read(t, text.String(), Options{}).Tracks {
		kept += len(track.Samples)
	}
	assert.LessOrEqual(t, kept, gpu.MaxSamplesAll)
}
