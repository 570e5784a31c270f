package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// realLlama is llama.cpp's server, on the CPU and on loopback, with a model of random weights.
type realLlama struct {
	*process
	t                       *testing.T
	program, model, address string
}

func newLlama(t *testing.T) *realLlama {
	t.Helper()
	program, python := os.Getenv("GPUWHY_LLAMA_SERVER"), os.Getenv("GPUWHY_GGUF")
	if program == "" || python == "" {
		testtools.Missing(t, "GPUWHY_LLAMA_SERVER naming llama-server, and GPUWHY_GGUF a Python that has gguf")
	}
	s := &realLlama{t: t, program: program, model: filepath.Join(t.TempDir(), "random.gguf"), address: "127.0.0.1:" + freePort(t)}
	succeed(t, "..", nil, python, inRepo(t, "testdata/llama/write_model.py"), s.model)
	return s
}

// start uses one thread, since several that spin for each other crawl on a busy machine.
func (s *realLlama) start(flags ...string) {
	host, port, _ := strings.Cut(s.address, ":")
	s.process = start(s.t, []string{"OMP_NUM_THREADS=1"}, s.program, append([]string{
		"--model", s.model, "--host", host, "--port", port, "--offline", "--threads", "1", "--threads-http", "16", "--ctx-size", "4096",
	}, flags...)...)
	s.awaitLog("all slots are idle")
}

const (
	llamaClients, llamaTokens = 6, 32
	llamaRequest              = `{"prompt": "hi", "n_predict": 32, "ignore_eos": true, "stream": true}`
)

// ask returns the time to the answer's first token, once it has the last.
func (s *realLlama) ask(ctx context.Context) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.address+"/completion", strings.NewReader(llamaRequest))
	if err != nil {
		return 0, err
	}
	request.Close = true
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	first, err := events.ReadString('\n')
	if err != nil {
		return 0, err
	}
	took := time.Since(began)
	assert.Contains(s.t, first, `"content"`)
	_, err = io.Copy(io.Discard, events)
	return took, err
}

// llamaLoad is clients that each ask again after every answer.
type llamaLoad struct {
	stop        func()
	mutex       sync.Mutex
	firstTokens []time.Duration
}

func (s *realLlama) load() *llamaLoad {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l := &llamaLoad{stop: func() { cancel(); running.Wait() }}
	s.t.Cleanup(l.stop)
	for range llamaClients {
		running.Go(func() {
			for {
				took, err := s.ask(ctx)
				if ctx.Err() != nil || !assert.NoError(s.t, err) {
					return
				}
				l.mutex.Lock()
				l.firstTokens = append(l.firstTokens, took)
				l.mutex.Unlock()
			}
		})
	}
	return l
}

func (l *llamaLoad) answers() []time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.firstTokens)
}

// medianFirstToken waits for three answers to each client, and leaves out the first, which met an empty server.
func (l *llamaLoad) medianFirstToken(t *testing.T) time.Duration {
	t.Helper()
	require.Eventually(t, func() bool { return len(l.answers()) >= 3*llamaClients }, patience, poll)
	times := slices.Sorted(slices.Values(l.answers()[llamaClients:]))
	return times[len(times)/2]
}

func TestAloneARealLlamaGetsAdviceThatShortensItsQueue(t *testing.T) {
	s := newLlama(t)
	s.start("--metrics", "-np", "2")
	c := startCollector(t, []string{"SERVERS=" + s.address}, `{receivers: {nvidia_gpu: {servers: {scrape_interval: 250ms}}}}`)
	c.await(1, "gpuwhy_model_bottleneck", "verdict=idle")

	crowd := s.load()
	c.await(1, "gpuwhy_model_bottleneck", "verdict=queue_bound")
	before := crowd.medianFirstToken(t)
	judged := servingOf(t, nil, "--server", "http://"+s.address+"/v1", "--duration=3s", "--kernel-log=")
	assert.Equal(t, "live llama.cpp", judged.Source.Kind)
	require.Len(t, judged.Models, 1)
	model := judged.Models[0]
	require.Equal(t, "queue_bound", model.Analysis.Bottleneck, model.Analysis)
	flag := regexp.MustCompile(`-np \d+`).FindString(model.Recommendations[0].Actions[0])
	require.NotEmpty(t, flag, model.Recommendations[0])

	t.Log("The server starts again with the advice, word for word, and its counters with it.")
	crowd.stop()
	s.stop()
	c.await(0, "gpuwhy_source_up", "source=server")
	s.start(append(strings.Fields(flag), "--metrics")...)
	c.await(1, "gpuwhy_model_bottleneck", "verdict=idle")
	assert.Zero(t, c.scrape(t).sum("gpuwhy_model_tokens_per_second"), "no token of the old process counts")

	crowd = s.load()
	c.until(func(collect *assert.CollectT, latest scrape) {
		// No interval is shorter than a scrape's, and none has more tokens than were asked for since the restart.
		rate := latest.sum("gpuwhy_model_tokens_per_second", "kind=generated")
		assert.LessOrEqual(t, rate*0.25, float64((len(crowd.answers())+llamaClients)*llamaTokens))
		assert.Positive(collect, rate)
	})
	after := crowd.medianFirstToken(t)
	t.Logf("With %s, the median time to first token went from %s to %s.", flag, before, after)
	assert.Less(t, after, before/2)
	c.await(0, "gpuwhy_model_bottleneck", "verdict=queue_bound")
}

func TestARealLlamaThatWithholdsItsMetricsGetsTheRemedy(t *testing.T) {
	t.Parallel()
	s := newLlama(t)
	judge := func(variables ...string) result {
		r := gpuwhy(t, variables, "report", "--server", s.address, "--duration=1s", "--kernel-log=")
		assert.NotContains(t, r.stdout+r.stderr, "hunter")
		return r
	}
	s.start()
	assert.Regexp(t, "501.*start llama-server with --metrics", judge().stderr)
	s.stop()
	assert.Regexp(t, "cannot be reached.*check that it is up", judge().stderr)

	s.start("--metrics", "--api-key", "hunter2")
	assert.Regexp(t, "401.*put the server's API key in GPUWHY_SERVER_KEY", judge().stderr)
	assert.Regexp(t, "401.*refuses the key", judge("GPUWHY_SERVER_KEY=hunter3").stderr)
	r := judge("GPUWHY_SERVER_KEY=hunter2")
	assert.Zero(t, r.exit, r.stderr)
	assert.Contains(t, r.stdout, "live llama.cpp")
}
