// Package e2e tests the built binaries. Run "make test", which builds them first.
package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

const (
	patience = 90 * time.Second
	poll     = 200 * time.Millisecond // the collection interval of quick
)

// inRepo also stats the file, which makes go test's cache depend on it.
func inRepo(tb testing.TB, path string) string {
	tb.Helper()
	path, err := filepath.Abs(filepath.Join("..", path))
	require.NoError(tb, err)
	if _, err := os.Stat(path); err != nil {
		testtools.Missing(tb, path+"; run make build")
	}
	return path
}

// environment keeps the developer's own PORT, driver, history or collector out of a test.
func environment(tb testing.TB, variables ...string) []string {
	tb.Helper()
	noDriver := filepath.Dir(testtools.WriteFile(tb, "libnvidia-ml.so.1", ""))
	history := "GPUWHY_HISTORY=" + filepath.Join(tb.TempDir(), "history.sqlite")
	control := "GPUWHY_CONTROL_DIR=" + filepath.Join(tb.TempDir(), "control")
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + tb.TempDir(), history, control, "LD_LIBRARY_PATH=" + noDriver}, variables...)
}

type result struct {
	stdout, stderr string
	exit           int
}

func gpuwhy(tb testing.TB, variables []string, args ...string) result {
	tb.Helper()
	command := exec.Command(inRepo(tb, "bin/gpuwhy"), args...)
	var stdout, stderr bytes.Buffer
	command.Env, command.Stdout, command.Stderr = environment(tb, variables...), &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(tb, err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

var handedOut sync.Map

// freePort stays under the range from which the kernel gives ports to clients.
func freePort(tb testing.TB) string {
	tb.Helper()
	for port := 10000 + os.Getpid()%200*100; ; port++ {
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", fmt.Sprint("localhost:", port)); err == nil {
			require.NoError(tb, listener.Close())
			return fmt.Sprint(port)
		}
	}
}

// process is a server that ends with the test.
type process struct {
	*exec.Cmd
	tb      testing.TB
	logPath string
	exited  chan struct{}
}

func start(tb testing.TB, variables []string, program string, args ...string) *process {
	tb.Helper()
	p := &process{Cmd: exec.Command(program, args...), tb: tb, logPath: filepath.Join(tb.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	require.NoError(tb, err)
	defer log.Close()
	p.Env, p.Dir, p.Stdout, p.Stderr = environment(tb, variables...), tb.TempDir(), log, log
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(tb, p.Start())
	go func() {
		_ = p.Wait() // the state holds the exit code
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.stop()
		if tb.Failed() {
			tb.Logf("%s said:\n%s", filepath.Base(program), p.log())
		}
	})
	return p
}

func (p *process) stop() int {
	_ = p.Process.Signal(syscall.SIGTERM) // it may be gone
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.tb.Errorf("%s ignored SIGTERM", p.Path)
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
		<-p.exited
	}
	return p.ProcessState.ExitCode()
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

func (p *process) awaitLog(text string) {
	p.tb.Helper()
	require.Eventually(p.tb, func() bool { return strings.Contains(p.log(), text) }, patience, poll, "no %q in the log", text)
}

type collector struct {
	*process
	address string
}

// quick makes verdicts come in seconds, and keeps the machine's kernel log out of a test.
const quick = `{receivers: {nvidia_gpu: {collection_interval: 200ms, initial_delay: 0s, window: 3s, nvml: {sample_interval: 200ms, kernel_log: ""}}}}`

const (
	// stamped lets until tell one collection from the next.
	stamped = `{exporters: {prometheus: {send_timestamps: true}}}`
	// unstamped is as shipped, for Prometheus to scrape: it would not end a stamped series that goes.
	unstamped = `{exporters: {prometheus: {send_timestamps: false}}}`
)

// startCollector runs the shipped config, with each overlay of YAML merged into it.
func startCollector(tb testing.TB, variables []string, overlays ...string) *collector {
	tb.Helper()
	port := freePort(tb)
	return &collector{launch(tb, append([]string{"PORT=" + port}, variables...), overlays...), "localhost:" + port}
}

func launch(tb testing.TB, variables []string, overlays ...string) *process {
	tb.Helper()
	args := []string{"--config", inRepo(tb, "otelcol-config.yaml")}
	for _, overlay := range append([]string{quick, stamped}, overlays...) {
		args = append(args, "--config", "yaml:"+overlay)
	}
	return start(tb, variables, inRepo(tb, "bin/otelcol-gpuwhy"), args...)
}

func get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var body bytes.Buffer
	_, err = body.ReadFrom(response.Body)
	return body.String(), err
}

type scrape map[string]*dto.MetricFamily

func (c *collector) scrape(t require.TestingT) scrape {
	text, err := get("http://" + c.address + "/metrics")
	require.NoError(t, err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	return families
}

// await returns a scrape with one series of that name and those labels, and the value.
func (c *collector) await(want float64, name string, labels ...string) (s scrape) {
	c.tb.Helper()
	c.until(func(t *assert.CollectT, latest scrape) {
		if s = latest; assert.Len(t, s.values(name, labels...), 1, "%s %v", name, labels) {
			assert.InDelta(t, want, s.values(name, labels...)[0], 1e-6, "%s %v", name, labels)
		}
	})
	if later := c.scrape(c.tb); slices.Equal(later.values(name, labels...), s.values(name, labels...)) {
		return later
	}
	return s
}

// until waits for a scrape that passes the check. The exporter takes in a collection point by point, so that
// scrape may lack the rest of it. Later scrapes of a stamped collector do not: until waits for the next collection.
func (c *collector) until(check func(*assert.CollectT, scrape)) {
	c.tb.Helper()
	var passed scrape
	require.EventuallyWithT(c.tb, func(t *assert.CollectT) { passed = c.scrape(t); check(t, passed) }, patience, poll)
	if collected := passed.newest(); collected > 0 {
		require.EventuallyWithT(c.tb, func(t *assert.CollectT) { assert.Greater(t, c.scrape(t).newest(), collected) }, patience, poll)
	}
}

// newest is the time of the latest point, in milliseconds, or 0 if none is stamped.
func (s scrape) newest() (at int64) {
	for _, family := range s {
		for _, metric := range family.GetMetric() {
			at = max(at, metric.GetTimestampMs())
		}
	}
	return at
}

// series finds those with all the labels, each given as name=value.
func (s scrape) series(name string, labels ...string) []*dto.Metric {
	var found []*dto.Metric
	for _, metric := range s[name].GetMetric() {
		has, matches := labelsOf(metric), true
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			matches = matches && has[key] == value
		}
		if matches {
			found = append(found, metric)
		}
	}
	return found
}

func (s scrape) values(name string, labels ...string) []float64 {
	var values []float64
	for _, metric := range s.series(name, labels...) {
		values = append(values, metric.GetGauge().GetValue()+metric.GetCounter().GetValue()+metric.GetUntyped().GetValue())
	}
	return values
}

func (s scrape) sum(name string, labels ...string) (total float64) {
	for _, value := range s.values(name, labels...) {
		total += value
	}
	return total
}

func labelsOf(metric *dto.Metric) map[string]string {
	labels := map[string]string{}
	for _, pair := range metric.GetLabel() {
		labels[pair.GetName()] = pair.GetValue()
	}
	return labels
}
