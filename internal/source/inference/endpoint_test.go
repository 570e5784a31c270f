package inference

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func endpointAt(t *testing.T, path string, handler http.HandlerFunc) Endpoint {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	endpoints, err := ParseEndpoints([]string{server.URL + path})
	require.NoError(t, err)
	endpoints[0].Key = "secret"
	return endpoints[0]
}

func TestABaseURLLeadsToTheMetricsBesideIt(t *testing.T) {
	for given, want := range map[string]string{"a/v1": "a/metrics", "a/v1/": "a/metrics", "a/qwen/v1": "a/qwen/metrics", "a/v1/metrics": "a/v1/metrics"} {
		endpoints, err := ParseEndpoints([]string{given})
		require.NoError(t, err)
		assert.Equal(t, "http://"+want, endpoints[0].url)
	}
}

func TestEachBadAnswerGetsItsRemedy(t *testing.T) {
	for _, c := range []struct {
		code                  int
		software, body        string
		section, want, absent string
	}{
		{401, "", "", "", "refuses the key in GPUWHY_SERVER_KEY", "headers"},
		{403, "", "", "servers", "servers.headers", "GPUWHY"},
		{404, "uvicorn", `{"detail":"Not Found"}`, "", "--enable-metrics", "Triton"},
		{404, "llama.cpp", "", "", "ends in /metrics", "SGLang"},
		{400, "", "", "", "if it is Triton, use its metrics port", "llama"},
		{501, "llama.cpp", "", "", "start llama-server with --metrics", "Triton"},
		{502, "nginx", "<html>", "", "a proxy cannot reach", "Triton"},
		{503, "", "", "", "loading its model", "Triton"},
		{200, "", "\n<!DOCTYPE html>", "", "a web page", "Triton"},
		{200, "", `[{"iter": 1}]`, "", "JSON", "Triton"},
	} {
		e := endpointAt(t, "", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Server", c.software)
			w.WriteHeader(c.code)
			_, _ = fmt.Fprint(w, c.body, r.Header)
		})
		e.Section = c.section
		_, err := e.Scrape(t.Context(), &http.Client{}, DefaultMaxBytes)
		require.ErrorContains(t, err, c.want)
		assert.NotRegexp(t, "secret|"+c.absent, err.Error())
	}
}

func TestASlowServersRemedyNamesTheSettingThatTheUserHas(t *testing.T) {
	for section, want := range map[string]string{"": "to spare$", "servers": "raise servers.timeout$", "triton": "raise triton.timeout$"} {
		e := endpointAt(t, "", func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		e.Section = section
		_, err := e.Scrape(t.Context(), &http.Client{Timeout: 50 * time.Millisecond}, DefaultMaxBytes)
		require.Error(t, err)
		assert.Regexp(t, want, err.Error())
	}
}

func TestAnAnswerThatIsNotHTTPIsNotQuoted(t *testing.T) {
	e := endpointAt(t, "", func(w http.ResponseWriter, r *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			_, _ = fmt.Fprint(connection, r.Header.Get("Authorization"), "\r\n\r\n")
			assert.NoError(t, connection.Close())
		}
	})
	_, err := e.Scrape(t.Context(), &http.Client{}, DefaultMaxBytes)
	require.ErrorContains(t, err, "not valid HTTP")
	assert.NotContains(t, err.Error(), "secret")
}

func TestTheKeyFollowsARedirectOnlyWithinItsServer(t *testing.T) {
	other := endpointAt(t, "", func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, fmt.Sprint(r.Header), "secret")
		_, _ = io.WriteString(w, m.After(1))
	})
	e := endpointAt(t, "/metrics?token=secret", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		next := map[string]string{"/metrics": "/metrics/?token=secret", "/metrics/": other.url}
		http.Redirect(w, r, next[r.URL.Path], http.StatusTemporaryRedirect)
	})
	_, err := e.Scrape(t.Context(), &http.Client{}, DefaultMaxBytes)
	assert.NoError(t, err)
}

func TestTheCapIsTakenFromWhereEachEngineStatesIt(t *testing.T) {
	for _, c := range []struct {
		engine, path, body string
		want               int
	}{
		{"llama.cpp", "/a/props", `{"total_slots": 2}`, 2},
		{"SGLang", "/a/server_info", `{"max_running_requests": null, "internal_states": [{"effective_max_running_requests_per_dp": 128}]}`, 128},
		{"SGLang", "/a/get_server_info", `{"max_running_requests": 64, "dp_size": 2, "api_key": "secret"}`, 32},
		{"SGLang", "/a/server_info", `{"max_running_requests": null}`, 0},
		{"vLLM", "/a/server_info", `{"max_running_requests": 64}`, 0},
		{"llama.cpp", "/a/props", `{"total_slots": -1}`, 0},
		{"llama.cpp", "/a/props", `<html>`, 0},
		{"llama.cpp", "/a/props", strings.Repeat(" ", maxSettingsBytes) + `{"total_slots": 2}`, 0},
	} {
		e := endpointAt(t, "/a/metrics", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != c.path || r.Header.Get("Authorization") != "Bearer secret" {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, c.body)
		})
		assert.Equal(t, c.want, cmp.Or(e.Settings(t.Context(), &http.Client{}, c.engine), &Settings{}).maxRunning(), strings.TrimSpace(c.body))
	}
}

func TestSGLangsPublishedSettingsAreUsed(t *testing.T) {
	stating := func(body string) *gpu.EngineLoad {
		e := endpointAt(t, "", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		c := parse(t, 0, `sglang:num_running_reqs{model_name="m"} 1`)
		c.Settings = e.Settings(t.Context(), &http.Client{}, c.Engine)
		return c.Lifetime().Models[0].Engine
	}
	tuned := stating(`{"dp_size": "two", "disable_radix_cache": true, "schedule_policy": "lpm", "enable_hierarchical_cache": true, "enable_mixed_chunk": true,
		"kv_cache_dtype": "fp8_e5m2", "quantization": "fp8", "speculative_algorithm": "EAGLE", "mem_fraction_static": 0.88, "disable_cuda_graph": false,
		"tokenizer_worker_num": 4}`)
	assert.Equal(t, []any{new(false), "fp8_e5m2", 0.88, true},
		[]any{tuned.Settings.PrefixCaching, tuned.Settings.CacheType, tuned.Settings.MemoryShare, tuned.Settings.Speculates})
	assert.NotRegexp(t, `lpm|hierarchical|mixed-chunk|--quantization|disable-cuda-graph|worker-num 2`, fmt.Sprint(*tuned.Terms))
	assert.Regexp(t, `keep it: --enable-hierarchical-cache$`, stating(`{"schedule_policy": "lpm"}`).Terms.KeepPrefixes)
	assert.Regexp(t, `keep it: --schedule-policy lpm$`, stating(`{"enable_hierarchical_cache": true}`).Terms.KeepPrefixes)

	silent := stating(`{"quantization": null}`)
	assert.Nil(t, silent.Settings.PrefixCaching)
	assert.Equal(t, sgLangTerms, *silent.Terms)
}
