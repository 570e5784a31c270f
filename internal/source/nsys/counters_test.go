package nsys

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

func readAll(t *testing.T, path string) *Report {
	t.Helper()
	report, err := ReadExport(t.Context(), path, Options{Means: ParseSelector(DefaultMetrics), AllCounters: true})
	require.NoError(t, err)
	return report
}

func counterNamed(t *testing.T, track gpu.Track, name string) gpu.CounterStats {
	t.Helper()
	i := slices.IndexFunc(track.Counters, func(c gpu.CounterStats) bool { return c.Name == name })
	require.NotEqual(t, -1, i, name)
	return track.Counters[i]
}

func sampledTime(track gpu.Track) (total time.Duration) {
	for _, s := range track.Samples {
		total += s.Span
	}
	return total
}

func TestStatisticsCoverTheRecordingAndTheWork(t *testing.T) {
	track := readAll(t, nsystest.New(t, 1).Counters(0, 0, ms, 200, nsystest.Work("iif(i < 100, 0, i - 99)", "0", "0")...).Done()).Tracks[0]
	sms := counterNamed(t, track, "SMs Active")
	assert.Equal(t, "%", sms.Unit)
	assert.Equal(t, gpu.Stats{Count: 200, Mean: 25.25, P50: 0, P90: 80, P99: 98, Max: 100}, sms.Recording)
	assert.Equal(t, gpu.Stats{Count: 100, Mean: 50.5, P50: 50, P90: 90, P99: 99, Max: 100}, sms.Working)
}

func TestAClockIsInMHzUnsignedAndWithoutItsJunk(t *testing.T) {
	clock := nsystest.Counter{Name: "GPC Clock Frequency", Value: "iif(i = 0, 4000000000, 2505000000) - (1 << 32)"}
	path := nsystest.New(t, 1).Counters(0, 0, ms, 10, clock, nsystest.Counter{Name: "SM Active", Value: "50"}).Done()
	report, err := ReadExport(t.Context(), path, Options{Means: ParseSelector("GPC"), AllCounters: true})
	require.NoError(t, err)
	assert.InDelta(t, (4000e6+9*2505e6)/10, report.Means[0].Value, 1, "the nsys exporter's mean is of every sample")
	counter := counterNamed(t, report.Tracks[0], "GPC Clock Frequency")
	assert.Equal(t, "MHz", counter.Unit)
	for _, stats := range []gpu.Stats{counter.Recording, counter.Working} {
		assert.InDelta(t, 2505, stats.Max, 1e-9)
		assert.InEpsilon(t, 2505, stats.P50, 0.002)
	}
	for _, s := range report.Tracks[0].Samples {
		assert.False(t, s.Value(gpu.SMClock) > 2506)
	}
}

func TestAnOverflowIsNeitherASampleNorIdleTime(t *testing.T) {
	e := nsystest.New(t, 1).Counters(0, 0, ms, 100, nsystest.Work("90", "0", "0")...)
	e.Exec("INSERT INTO TARGET_INFO_GPU_METRICS VALUES (?1, 0, '', 0, 'EndTimestamp'); INSERT INTO GPU_METRICS VALUES (1, 1, ?1, 0, 2000000000)", nsystest.TypeID(0)|0x100)
	report := readAll(t, e.Counters(0, 2*time.Second, ms, 100, nsystest.Work("90", "0", "0")...).Done())
	require.Len(t, report.Tracks, 1)
	assert.InDelta(t, 1410, counterNamed(t, report.Tracks[0], "GPC Clock Frequency").Recording.Max, 1e-9)
	assert.InDelta(t, 0.2, sampledTime(report.Tracks[0]).Seconds(), 0.003)
}

func TestMetricIdsAreEachGPUsOwn(t *testing.T) {
	reversed := nsystest.Work("20", "0", "0")
	slices.Reverse(reversed)
	path := nsystest.New(t, 2).Counters(1, -44*ms, ms, 50, reversed...).Counters(0, 0, ms, 70, nsystest.Work("80", "0", "0")...).Done()
	for _, options := range []Options{{MeansOnly: true}, {}, {AllCounters: true}} {
		options.Means = ParseSelector("SMs Active")
		report, err := ReadExport(t.Context(), path, options)
		require.NoError(t, err)
		require.Len(t, report.Means, 2)
		assert.Equal(t, []float64{80, 20}, []float64{report.Means[0].Value, report.Means[1].Value})
		assert.Equal(t, options.MeansOnly, len(report.Tracks) == 0)
	}
}

func TestSelectorsPickAsTheNsysExporterDoes(t *testing.T) {
	current := []string{"GR Active [Throughput %]", "SMs Active [Throughput %]", "Tensor Active / FP16 Active [Throughput %]",
		"Vertex/Tess/Geometry Warps in Flight [Throughput %]", "Vertex/Tess/Geometry Warps in Flight [Avg]", "DRAM Read Bandwidth [Throughput %]"}
	former := []string{"Unallocated Warps in Active SMs", "SM Active", "DRAM Read Throughput"}
	for _, c := range []struct {
		names  []string
		item   string
		series []string
	}{
		{current, "Active", []string{"gr_active"}},
		{current, " sms active ", []string{"sms_active"}},
		{current, "Tensor%FP__", []string{"tensor_active_or_fp16_active"}},
		{current, "Flight [Avg]", []string{"vertexortessorgeometry_warps_in_flight"}},
		{current, "SM Active", []string{"sms_active", "sm_active"}},
		{current, ".*", nil},
		{former, "SMs Active", []string{"sms_active"}},
		{former, "SM Active", []string{"sms_active", "sm_active"}},
		{former, "DRAM Read", []string{"dram_read_throughput"}},
		{former, "DRAM Read Bandwidth", []string{"dram_read_bandwidth"}},
	} {
		var metrics []metric
		for _, name := range c.names {
			metrics = append(metrics, newMetric(0, name))
		}
		_, series := ParseSelector(c.item)[0].pick(metrics)
		assert.Equal(t, c.series, series, c.item)
	}
}

func TestWorkersAgreeWithOnePass(t *testing.T) {
	e := nsystest.New(t, 2)
	for id := range 2 {
		e.Counters(id, 0, 10*us, 23_000+id, nsystest.Work("i % 101", "i % 7", "i % 13")...)
	}
	path := e.Done()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := readAll(t, path)
	runtime.GOMAXPROCS(3)
	several := readAll(t, path)
	assert.Equal(t, one.Means, several.Means)
	for i, track := range several.Tracks {
		assert.Equal(t, one.Tracks[i].Counters, track.Counters)
		assert.InEpsilon(t, sampledTime(one.Tracks[i]), sampledTime(track), 0.001)
	}
}

func TestRowsInAnyOrderGiveTheSameMeans(t *testing.T) {
	e := nsystest.New(t, 1).Counters(0, 0, ms, 101, nsystest.Work("i", "0", "0")...)
	e.Exec("CREATE TABLE sorted AS SELECT * FROM GPU_METRICS ORDER BY metricId, timestamp DESC; DROP TABLE GPU_METRICS; ALTER TABLE sorted RENAME TO GPU_METRICS")
	assert.InDelta(t, 50, readAll(t, e.Done()).Means[0].Value, 1e-9)
}

func TestCounterBinsAreBoundedAndKeepTheirWeight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var parts [2]counterBins
		l, want := unread, 0.0
		l[smActive] = 40
		for range 200 {
			from := random.Int64N(1<<(10+random.IntN(30))) - 1<<20
			span := 1 + random.Int64N(1<<20)
			parts[random.IntN(2)].add(from, from+span, &l)
			want += float64(span)
		}
		parts[0].merge(&parts[1])
		var all weightedMean
		for i := range parts[0].bins {
			all.merge(&parts[0].bins[i])
		}
		assert.LessOrEqual(t, len(parts[0].bins), trace.MaxBins)
		assert.InEpsilon(t, want, all.sampled(), 1e-4)
		assert.InEpsilon(t, 40, all.mean(smActive), 1e-4)
	}
}
