package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

const quickTriton = `{receivers: {nvidia_gpu: {triton: {scrape_interval: 500ms}}}}`

func servingOf(t *testing.T, variables []string, args ...string) (s report.Serving) {
	t.Helper()
	r := gpuwhy(t, variables, append([]string{"report", "--json"}, args...)...)
	require.Zero(t, r.exit, r.stderr)
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &s))
	return s
}

func modelNamed(t *testing.T, s report.Serving, name string) report.Model {
	t.Helper()
	i := slices.IndexFunc(s.Models, func(m report.Model) bool { return m.Name == name })
	require.NotEqual(t, -1, i, name)
	return s.Models[i]
}

// serve returns the address of a server that answers with the text for each scrape's number.
func serve(t *testing.T, text func(scrape int) string) string {
	t.Helper()
	var scrapes atomic.Int64
	return serveWith(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text(int(scrapes.Add(1)))) })
}

func serveWith(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEveryExpectedRowOfTheRealCapturesIsMatched(t *testing.T) {
	t.Parallel()
	for _, row := range testtools.Table(t, "triton", "EXPECTED.tsv") {
		args := []string{"report", "--json"}
		for file := range strings.SplitSeq(row["file_or_pair"], "..") {
			args = append(args, testtools.Corpus(t, "triton", file))
		}
		var got struct{ Models []map[string]any }
		require.NoError(t, json.Unmarshal([]byte(gpuwhy(t, nil, args...).stdout), &got), row)
		i := slices.IndexFunc(got.Models, func(m map[string]any) bool { return m["model"] == row["model"] && m["version"] == row["version"] })
		require.NotEqual(t, -1, i, row)
		for column, text := range row {
			if want, err := strconv.ParseFloat(text, 64); err == nil && column != "version" {
				assert.InDelta(t, want, got.Models[i][column], 0.00101, "%s of %v", column, row)
			} else if text == "NA" {
				assert.Contains(t, got.Models[i], column)
				assert.Nil(t, got.Models[i][column], "%s of %v", column, row)
			}
		}
	}
}

func TestVerdictsOnTheRealCaptures(t *testing.T) {
	t.Parallel()
	for files, verdicts := range map[string]map[string]string{
		"gnn-tracking.before.prom gnn-tracking.after.prom": {"gnn": "infer_bound", "filter": "output_bound", "wcc": "idle"},
		"l4-queue.before.prom l4-queue.after.prom":         {"gpu_matmul": "queue_bound"},
		"cpu-only.prom":                  {"echo": "queue_bound"},
		"cache-families.prom":            {"identity_long": "overhead_bound"},
		"multi-gpu-ensemble.prom":        {"gpt_neo_cola_ensemble": "infer_bound", "distilgpt2_cola": "infer_bound"},
		"summary-only.partial.prom":      {"model_1": "unknown"},
		"ensemble-batching.partial.prom": {"ensemble": "unknown"},
		"trtllm-families.partial.prom":   {"tensorrt_llm": "unknown"},
		"v1-no-models.partial.prom":      {},
	} {
		var paths []string
		for file := range strings.FieldsSeq(files) {
			paths = append(paths, testtools.Corpus(t, "triton", file))
		}
		s := servingOf(t, nil, paths...)
		assert.Equal(t, len(paths) == 1, s.Source.Scope == "lifetime")
		for name, verdict := range verdicts {
			assert.Equal(t, verdict, modelNamed(t, s, name).Analysis.Bottleneck, files)
		}
	}
}

func TestTritonsOwnNamesComeOutAsItSpellsThem(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(testtools.Corpus(t, "triton"), "*.prom"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	texts, addresses := map[string]string{}, []string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		address := serve(t, func(int) string { return string(text) })
		texts[address], addresses = string(text), append(addresses, address)
	}
	c := startCollector(t, []string{"TRITON=" + strings.Join(addresses, ", ")}, `{receivers: {nvidia_gpu: {names: [gpuwhy, nsys_exporter, triton]}}}`)
	c.until(func(t *assert.CollectT, s scrape) {
		assert.InDelta(t, len(paths), s.sum("gpuwhy_source_up", "source=triton"), 0)
	})
	ours := c.scrape(t)
	for address, text := range texts {
		parser := expfmt.NewTextParser(model.LegacyValidation)
		theirs, err := parser.TextToMetricFamilies(strings.NewReader(text))
		require.NoError(t, err)
		for name, family := range theirs {
			for _, series := range family.GetMetric() {
				labels := []string{"server=" + address}
				for key, value := range labelsOf(series) {
					labels = append(labels, key+"="+value)
				}
				if assert.Len(t, ours.series(name, labels...), 1, "%s %v", name, labels) {
					got := ours.series(name, labels...)[0]
					assert.Equal(t, scrape(theirs).values(name, labels[1:]...), ours.values(name, labels...), name)
					assert.Equal(t, series.GetSummary().GetSampleCount(), got.GetSummary().GetSampleCount(), name)
					assert.InDelta(t, series.GetHistogram().GetSampleSum(), got.GetHistogram().GetSampleSum(), 1e-9, name)
				}
			}
		}
	}
	assert.NotContains(t, c.log(), "error")
}

func TestTheSameQueueGetsOppositeAdviceOnAFreeAndAFullGPU(t *testing.T) {
	t.Parallel()
	for work, title := range map[string]string{
		"busy 10\nmemory_busy 2\npower 60\n":   "Run more instances",
		"busy 99\nmemory_busy 95\npower 140\n": "Add GPUs, or make the model cheaper",
	} {
		// Triton's own gauge is in between, so only our verdict can tell.
		address := serve(t, func(scrape int) string {
			return tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(100*scrape) + tritontest.GPU("GPU-abc", 0.75)
		})
		s := servingOf(t, standin.New(t, standin.Scenario(t, "a30")+"uuid GPU-abc\n"+work).Env(), "--triton", address, "--duration=2s", "--kernel-log=")
		assert.Equal(t, title, modelNamed(t, s, "m").Recommendations[0].Title)
	}
}

func TestAServerThatFailsLateIsReportedAsItWas(t *testing.T) {
	t.Parallel()
	var scrapes atomic.Int64
	server := serveWith(t, func(w http.ResponseWriter, _ *http.Request) {
		if n := int(scrapes.Add(1)); n <= 3 {
			_, _ = io.WriteString(w, tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(100*n))
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r := gpuwhy(t, nil, "report", "--server", server, "--duration", "30s")
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stdout, "queue_bound")
	assert.Contains(t, r.stderr, "503")
}

func TestBadServersShowAsDownDelayNothingAndLeakNoSecret(t *testing.T) {
	t.Parallel()
	good := func(m tritontest.Model) string {
		return serveWith(t, func() http.HandlerFunc {
			var scrapes atomic.Int64
			return func(w http.ResponseWriter, r *http.Request) {
				if _, password, _ := r.BasicAuth(); password == "hunter2" && r.Header.Get("X-Key") == "hunter3" {
					_, _ = io.WriteString(w, m.After(100*int(scrapes.Add(1))))
				}
			}
		}())
	}
	first, second := good(tritontest.Model{Name: "m", Queue: 40, Infer: 10}), good(tritontest.Model{Name: "m", Queue: 1, Infer: 10})
	bad := map[string]string{
		"127.0.0.1:" + freePort(t): "cannot be reached",
		serveWith(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }):                                 "did not answer in time",
		serveWith(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusBadRequest) }): "answers 400",
		serveWith(t, func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprintln(w, "<html>", r.Header, r.URL) }):    "not Prometheus text",
		serve(t, func(int) string { return "" }):                                  "it is empty",
		serve(t, func(int) string { return "node_load1 0.5\n" }):                  "none of Triton's",
		serve(t, func(int) string { return strings.Repeat("nv_a 1\n", 200_000) }): "longer than 1 MiB",
	}
	urls := []string{"http://user:hunter2@" + first, "http://user:hunter2@" + second + "/metrics?token=hunter4"}
	for address := range bad {
		urls = append(urls, "http://user:hunter2@"+address+"/metrics?token=hunter4")
	}
	c := startCollector(t, []string{"TRITON=" + strings.Join(urls, ",")}, quickTriton,
		`{receivers: {nvidia_gpu: {triton: {timeout: 3s, max_response_mib: 1, headers: {X-Key: hunter3}}}}}`)
	c.await(1, "gpuwhy_model_bottleneck", "server="+first, "verdict=queue_bound")
	c.await(1, "gpuwhy_model_bottleneck", "server="+second, "verdict=infer_bound")
	for address, cause := range bad {
		c.await(0, "gpuwhy_source_up", "source=triton", "server="+address)
		assert.Regexp(t, address+": [^\n]*"+cause, c.log())
	}
	metrics, err := get("http://" + c.address + "/metrics")
	require.NoError(t, err)
	assert.NotContains(t, metrics+c.log(), "hunter")

	r := gpuwhy(t, nil, "report", "--triton", "http://user:hunter2@127.0.0.1:"+freePort(t)+"/metrics?token=hunter4", "--kernel-log=")
	assert.Equal(t, 1, r.exit)
	assert.Regexp(t, "^Error: 127.0.0.1:\\d+: it cannot be reached[^\n]*\n$", r.stderr)
	assert.NotContains(t, r.stderr, "hunter")
}

func TestCapturesAsText(t *testing.T) {
	t.Parallel()
	m := tritontest.Model{Name: "m\x1b[2J", Queue: 40, Infer: 10}
	before, after := testtools.WriteFile(t, "a", m.After(100)), testtools.WriteFile(t, "b", m.After(1100))
	assert.Contains(t, gpuwhy(t, nil, "report", after).stdout, "lifetime means")
	text := gpuwhy(t, nil, "report", "--interval=10s", before, after).stdout
	assert.Regexp(t, `(?s)over 10 s.*queue_bound +1000 +50\.00.*rate 100 a second.*instance_group`, text)
	assert.NotContains(t, text, "\x1b")

	unended := func(text string) report.Serving {
		return servingOf(t, nil, testtools.WriteFile(t, "c", strings.TrimSpace(text)))
	}
	assert.Equal(t, servingOf(t, nil, after).Models, unended(m.After(1100)).Models)
	assert.Contains(t, unended(m.After(1100)).Source.Notes[0], "no final line end")
	assert.Empty(t, unended(m.After(1100)+"nv_cpu_memory_used_bytes 1").Source.Notes)

	missing := gpuwhy(t, nil, "report", "missing.prom", after)
	assert.Equal(t, []any{1, ""}, []any{missing.exit, missing.stdout})
	assert.Zero(t, gpuwhy(t, nil, "report", after, inRepo(t, "testdata/synthetic.csv")).exit, "a log beside a capture is its GPU's")
}
