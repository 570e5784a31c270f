package inference

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

var m = tritontest.Model{Name: "m", Queue: 1, Infer: 9}

func parse(t *testing.T, second int, text string) *Capture {
	t.Helper()
	c, err := Parse(strings.NewReader(text), DefaultMaxBytes)
	require.NoError(t, err)
	if second > 0 {
		c.Time = time.Unix(int64(second), 0)
	}
	return c
}

func over(t *testing.T, length time.Duration, texts ...string) gpu.ServerLoad {
	t.Helper()
	w := Window{Length: length}
	for i, text := range texts {
		w.Add(parse(t, 10+10*i, text))
	}
	return w.Load()
}

func TestAWindowForgetsWhatIsOlder(t *testing.T) {
	load := over(t, 20*time.Second, m.After(0), m.After(1000), m.After(1010), m.After(1030))
	assert.InDelta(t, 20, load.Seconds, 0)
	assert.InDelta(t, 30, load.Models[0].Tallies[gpu.Successes], 0)
}

func TestOneFallingCounterResetsTheWholeModelAndNoOther(t *testing.T) {
	faster, other := tritontest.Model{Name: "m", Infer: 1}, tritontest.Model{Name: "other", Infer: 1}
	load := over(t, 0, m.After(100)+other.After(5), faster.After(150)+other.After(12))
	assert.InDelta(t, 150, load.Models[0].Tallies[gpu.Successes], 0)
	assert.InDelta(t, 0.15, load.Models[0].Tallies[gpu.RequestTime], 1e-9)
	assert.InDelta(t, 7, load.Models[1].Tallies[gpu.Successes], 0)
	assert.Contains(t, load.Notes[0], "restarted")
}

func TestFailureCountersThatOutliveAModelAreNotNewFailures(t *testing.T) {
	failures := m.Series(FailureFamily, 500)
	unloaded := parse(t, 0, failures)
	assert.Empty(t, unloaded.Lifetime().Models)
	assert.Empty(t, unloaded.Families[0].GetMetric())
	for _, between := range []string{failures, m.After(100) + failures} {
		load := over(t, 0, m.After(100)+failures, between, m.After(3)+failures)
		assert.InDelta(t, 0, load.Models[0].Tallies[gpu.Failures], 0)
		assert.InDelta(t, 3, load.Models[0].Tallies[gpu.Successes], 0)
	}
}

func TestStartTimesMoveOnlyAtAReset(t *testing.T) {
	var starts Starts
	startsOf := func(second int, text string) map[string]int64 {
		c, seconds := parse(t, second, text), map[string]int64{}
		at := starts.Of(c)
		for _, family := range c.Families {
			seconds[family.GetName()] = at[family.GetMetric()[0]].Unix()
		}
		return seconds
	}
	const untouched = "nv_inference_compute_input_duration_us" // always 0 here
	assert.EqualValues(t, 10, startsOf(10, m.After(100)+"nv_energy_consumption 5\n")[untouched])
	assert.EqualValues(t, 10, startsOf(20, m.After(200)+"nv_energy_consumption 6\n")[untouched])
	assert.Subset(t, startsOf(30, m.After(2)+"nv_energy_consumption 7\n"), map[string]int64{untouched: 20, "nv_energy_consumption": 10})
}

func TestTimestampsGiveTheInterval(t *testing.T) {
	var w Window
	w.Add(parse(t, 0, strings.ReplaceAll(m.After(1), "\n", " 1700000000000\n")))
	w.Add(parse(t, 0, strings.ReplaceAll(m.After(2), "\n", " 1700000002500\n")))
	assert.InDelta(t, 2.5, w.Load().Seconds, 0)
}

func TestACaptureAsWindowsSavesIt(t *testing.T) {
	clean := "# TYPE nv_inference_count counter\n" + m.After(10)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, text := range []string{
		crlf, strings.ReplaceAll(clean, "\n", "  \n"), "\n\n" + clean + "\n",
		"\r" + strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean), strings.TrimSpace(crlf), "      " + strings.ReplaceAll(clean, "\n", "\n      "),
	} {
		assert.True(t, LooksLike([]byte(text)))
		assert.Equal(t, fmt.Sprint(parse(t, 0, clean).Lifetime()), fmt.Sprint(parse(t, 0, text).Lifetime()))
	}
}

func TestEachRefusalNamesItsCause(t *testing.T) {
	const typed = "# TYPE nv_inference_count counter\n"
	var many strings.Builder
	for i := range MaxModels + 1 {
		fmt.Fprintf(&many, "nv_inference_count{model=\"%d\"} 1\n", i)
	}
	for cause, text := range map[string]string{
		"it is empty": " \n", "not Prometheus text; use": "<html>\n", "none of Triton's": "# TYPE process_open_fds gauge\nprocess_open_fds 1\n",
		"cut off in line 9": m.After(10) + `nv_inference_count{model="secret`, "line 10 declares a family again": typed + m.After(1) + typed + m.After(2),
		"line 9 is not Prometheus text": m.After(1) + "secret\n", "more than 10000 models": many.String(), "longer than 1 MiB": strings.Repeat("#\n", 1<<20),
		"Invoke-WebRequest": "\r\nStatusCode        : 200\r\nContent           : # HELP secret\r\n                    " + typed,
	} {
		_, err := Parse(strings.NewReader(text), 1<<20)
		assert.ErrorContains(t, err, cause)
		assert.NotContains(t, fmt.Sprint(err), "secret")
	}
}

func TestEndpointsAreNamedWithoutTheirSecrets(t *testing.T) {
	endpoints, err := ParseEndpoints([]string{" a:8002 ", "", "https://user:secret@b/one/metrics?key=secret", "http://[::1]:8002/"})
	require.NoError(t, err)
	assert.Equal(t, []Endpoint{
		{Name: "a:8002", url: "http://a:8002/metrics"}, {Name: "b/one/metrics", url: "https://user:secret@b/one/metrics?key=secret"},
		{Name: "[::1]:8002", url: "http://[::1]:8002/metrics"},
	}, endpoints)
	for _, urls := range [][]string{{"ftp://user:secret@a"}, {"http://user:12/secret@a"}, {"http://user:secret%zz@a"}, {"a?key=secret", "a?key=other"}} {
		_, err := ParseEndpoints(urls)
		require.Error(t, err, urls)
		assert.NotContains(t, err.Error(), "secret")
	}
}
