// Package promtest runs a real Prometheus, and fills it with series of the past.
package promtest

import (
	"bytes"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// Series has a value for each time since the start, which is NaN where it has no sample.
type Series struct {
	Labels map[string]string
	Value  func(since time.Duration) float64
}

// Constant is a series that is always 1. Its labels are names and values in turn.
func Constant(name string, labels ...string) Series {
	s := Series{map[string]string{"__name__": name}, func(time.Duration) float64 { return 1 }}
	for pair := range slices.Chunk(labels, 2) {
		s.Labels[pair[0]] = pair[1]
	}
	return s
}

// Start returns the address of an empty Prometheus that has those flags too.
func Start(tb testing.TB, flags ...string) string {
	tb.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	require.NoError(tb, free.Close())
	address := free.Addr().String()
	server := exec.Command(testtools.Program(tb, "prometheus"), append(flags, "--config.file", testtools.WriteFile(tb, "prometheus.yml", "{}"),
		"--web.listen-address", address, "--storage.tsdb.path", tb.TempDir(), "--storage.tsdb.retention.time", "100y", "--web.enable-remote-write-receiver")...)
	require.NoError(tb, server.Start())
	tb.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	require.Eventually(tb, func() bool {
		response, err := http.Get("http://" + address + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, time.Minute, 50*time.Millisecond)
	return address
}

// Load writes a sample of each series at every step. Prometheus takes only those within an hour of its newest, so they go in order.
func Load(tb testing.TB, address string, all []Series, start time.Time, length, step time.Duration) {
	tb.Helper()
	const batch = 30 * time.Minute
	for from := time.Duration(0); from < length; from += batch {
		var request []byte
		for _, s := range all {
			request = appendSeries(request, s, start, from, min(length, from+batch), step)
		}
		response, err := http.Post("http://"+address+"/api/v1/write", "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, request)))
		require.NoError(tb, err)
		words, _ := io.ReadAll(response.Body)
		require.NoError(tb, response.Body.Close())
		require.Equal(tb, http.StatusNoContent, response.StatusCode, string(words))
	}
}

// appendSeries writes remote write's TimeSeries by hand, as its Go types would bring all of Prometheus with them.
func appendSeries(request []byte, s Series, start time.Time, from, to, step time.Duration) []byte {
	field := func(into []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(into, number, protowire.BytesType), value)
	}
	var series, sample []byte
	for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
		series = field(series, 1, field(field(nil, 1, []byte(name)), 2, []byte(s.Labels[name])))
	}
	for since := from; since < to; since += step {
		if value := s.Value(since); !math.IsNaN(value) {
			sample = protowire.AppendFixed64(protowire.AppendTag(sample[:0], 1, protowire.Fixed64Type), math.Float64bits(value))
			sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(start.Add(since).UnixMilli()))
			series = field(series, 2, sample)
		}
	}
	return field(request, 1, series)
}
