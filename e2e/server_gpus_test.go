package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// vLLMAfter is an engine that has served that many requests of 2 s each, and runs some now.
func vLLMAfter(requests, running int) string {
	var text strings.Builder
	line := func(name string, value float64) {
		fmt.Fprintf(&text, "vllm:%s{model_name=\"m\",engine=\"0\"} %g\n", name, value)
	}
	histogram := func(name string, count, mean float64) {
		fmt.Fprintf(&text, "# TYPE vllm:%s histogram\nvllm:%[1]s_bucket{model_name=\"m\",engine=\"0\",le=\"+Inf\"} %g\n", name, count)
		line(name+"_count", count)
		line(name+"_sum", count*mean)
	}
	n := float64(requests)
	line("num_requests_running", float64(running))
	line("num_requests_waiting", 0)
	line("kv_cache_usage_perc", 0.01*float64(running))
	line("prompt_tokens_total", 500*n)
	line("generation_tokens_total", 100*n)
	line("prefix_cache_queries_total", 500*n)
	line("prefix_cache_hits_total", 100*n)
	histogram("e2e_request_latency_seconds", n, 2)
	histogram("time_to_first_token_seconds", n, 0.1)
	histogram("request_queue_time_seconds", n, 0.01)
	histogram("request_prefill_time_seconds", n, 0.09)
	histogram("request_decode_time_seconds", n, 1.9)
	histogram("inter_token_latency_seconds", 100*n, 0.019)
	return text.String()
}

func busyVLLM(scrape int) string { return vLLMAfter(100*scrape, 8) }

// threeCards has the process on GPU 1 of three. GPU 0 has one that is out of sight, and GPU 2 none.
func threeCards(t *testing.T, pid int) []string {
	const outOfSight = 1 << 23 // no PID is this large
	var card strings.Builder
	for line := range strings.Lines(standin.Scenario(t, "a30")) {
		if !strings.HasPrefix(line, "process") {
			card.WriteString(line)
		}
	}
	return standin.New(t, fmt.Sprintf("%sgpus 3\ngpu 0 uuid GPU-a\ngpu 1 uuid GPU-b\ngpu 2 uuid GPU-c\n"+
		"gpu 0 process %d 9000 50\ngpu 1 process %d 9000 50\nbusy 95 5 0 60 every 0.4\n", &card, outOfSight, pid)).Env()
}

func TestTheReportSaysHowItFoundAServersGPUs(t *testing.T) {
	t.Parallel()
	const unseen = 1<<23 + 1
	for way, c := range map[string]struct {
		pid  int
		args []string
		want []string
	}{
		"found by the process":    {os.Getpid(), nil, []string{"GPU-b"}},
		"as configured":           {os.Getpid(), []string{"--gpu=2"}, []string{"GPU-c"}},
		"this machine's only one": {unseen, nil, []string{"GPU-a", "GPU-b"}},
		"name them with --gpu":    {unseen, []string{"--triton", serve(t, busyVLLM)}, []string{}},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s := servingOf(t, threeCards(t, c.pid), append(c.args, "--server", serve(t, busyVLLM), "--duration=3s", "--kernel-log=")...)
			assert.Equal(t, "live vLLM", s.Source.Kind)
			assert.Equal(t, c.want, modelNamed(t, s, "m").GPUs)
			assert.Len(t, s.GPUs, len(c.want))
			assert.Contains(t, strings.Join(s.Source.Notes, "\n"), way)
		})
	}
}

func TestGPUsAreGivenForOneServerAndMustExist(t *testing.T) {
	t.Parallel()
	driver, server := threeCards(t, os.Getpid()), serve(t, busyVLLM)
	assert.Equal(t, result{"", "Error: there is no GPU 7; the GPUs are 0,1,2\n", 2},
		gpuwhy(t, driver, "report", "--server", server, "--gpu=7", "--duration=3s", "--kernel-log="))
	assert.Equal(t, 2, gpuwhy(t, driver, "report", "--server", server, "--server", serve(t, busyVLLM), "--gpu=0").exit)
}

func TestServersOfSeveralEnginesAreReportedBesideOneThatFails(t *testing.T) {
	t.Parallel()
	loading := serveWith(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	r := gpuwhy(t, nil, "report", "--server", serve(t, busyVLLM)+","+serve(t, tritonAfter), "--server", loading, "--duration=1s", "--kernel-log=")
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stdout, "live servers")
	assert.Regexp(t, "^Error: "+loading+": it answers 503[^\n]*loading its model[^\n]*\n$", r.stderr)
}

func TestAGPUsGapsAreNoRequestsOnlyWhileItsServerSaysSo(t *testing.T) {
	t.Parallel()
	const empty, busy, down = 0, 1, 2
	var state, requests atomic.Int64
	server := serveWith(t, func(w http.ResponseWriter, _ *http.Request) {
		if now := state.Load(); now == down {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			_, _ = io.WriteString(w, vLLMAfter(int(requests.Add(100*now)), int(8*now)))
		}
	})
	c := startCollector(t, append(threeCards(t, os.Getpid()), "SERVERS="+server), `{receivers: {nvidia_gpu: {servers: {scrape_interval: 200ms}}}}`)
	c.await(1, "gpuwhy_model_gpu", "hw_id=GPU-b")
	for _, next := range []int64{busy, down} {
		state.Store(empty)
		s := c.await(1, "gpuwhy_bottleneck_cause", "gpu=1", "cause=no_requests")
		assert.Empty(t, s.series("gpuwhy_bottleneck_cause", "gpu=0", "cause=no_requests"), "the same readings, of another program")
		state.Store(next)
		c.until(func(t *assert.CollectT, s scrape) {
			assert.Zero(t, s.sum("gpuwhy_bottleneck_cause", "cause=no_requests"))
		})
	}
}

func TestTheCapIsAskedOnceAndAgainAfterARestart(t *testing.T) {
	t.Parallel()
	var tokens, asked atomic.Int64
	tokens.Store(1e6)
	server := serveWith(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/props" {
			_, _ = fmt.Fprintf(w, `{"total_slots": %d}`, asked.Add(1))
		} else {
			_, _ = fmt.Fprintf(w, "llamacpp:tokens_predicted_total %d\n", tokens.Add(1))
		}
	})
	startCollector(t, []string{"SERVERS=" + server}, `{receivers: {nvidia_gpu: {servers: {scrape_interval: 100ms}}}}`)
	for restarts := range int64(2) {
		from := tokens.Load()
		require.Eventually(t, func() bool { return tokens.Load() > from+5 }, patience, poll)
		assert.Equal(t, 1+restarts, asked.Load())
		tokens.Store(0)
	}
}
