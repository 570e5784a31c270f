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
		_, _ = fmt.Fprintf(out, "%s, %d, GPU-5fd4f087-86f3-7a43-b711-%012[2]d, NVIDIA H100 80GB HBM3, %d %%, %d %%, 41225 MiB, 81559 MiB, "+
			"%.2f W, 700.00 W, 700.00 W, %d, 1980 MHz, 1980 MHz, 0x0000000000000000\n",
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

func TestAStreamGivesEveryRowOnceAndInOrder(t *testing.T) {
	const gpus, rounds = 3, headRows
	var text strings.Builder
	writeLongLog(t, &text, gpus*rounds, gpus)
	// As two loggers would, rows change places at the end of the head and of a chunk.
	lines := strings.SplitAfter(text.String(), "\n")
	for _, edge := range []int{headRows, headRows + 2*chunkRows} {
		lines[edge-5], lines[edge+4] = lines[edge+4], lines[edge-5]
	}
	stream, err := Open(strings.NewReader(strings.Join(lines, "")), Options{})
	require.NoError(t, err)
	var start time.Time
	for round := range stream.Head() {
		start = round[0].Sample.Time
		break
	}
	count := 0
	for round := range stream.Rounds() {
		require.Len(t, round, gpus, "round %d", count)
		for _, o := range round {
			require.Equal(t, time.Duration(count)*time.Second, o.Sample.Time.Sub(start))
		}
		count++
	}
	summary, err := stream.End()
	require.NoError(t, err)
	assert.Equal(t, rounds, count)
	assert.Equal(t, gpu.Summary{Dated: true}, summary)
}

func TestALongLogOutOfOrderSaysSo(t *testing.T) {
	log := read(t, "index, utilization.gpu\n"+strings.Repeat("0, 99\n", 2*headRows)+strings.Repeat("1, 99\n", 2*headRows), Options{})
	assert.Equal(t, 4*headRows, log.Rows)
	assert.Contains(t, strings.Join(log.Notes, " "), "not in order of time")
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
