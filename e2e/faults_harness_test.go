package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

const (
	gpuTime    = "gpuwhy_bottleneck_time_seconds_total"
	sourceDown = "The source is down"
	gpuDown    = "A GPU cannot be read"

	// So that a loaded machine does not pass for a hung GPU.
	unhurried      = `{receivers: {nvidia_gpu: {nvml: {timeout: 4s}}}}`
	withLogRecords = `{exporters: {debug: {sampling_thereafter: 1}}, service: {pipelines: {logs: {receivers: [nvidia_gpu], exporters: [debug]}}}}`
	// Each receiver reports one GPU, and only the first has the replay.
	twoReceivers = `{receivers: {nvidia_gpu: {nvml: {gpus: [0]}},
		nvidia_gpu/second: {collection_interval: 200ms, initial_delay: 0s, window: 3s, nvml: {gpus: [1], timeout: 4s, sample_interval: 200ms, kernel_log: ""}}},
		service: {pipelines: {metrics: {receivers: [nvidia_gpu, nvidia_gpu/second]}}}}`
)

// node is a collector with two GPUs, and a replay as the source that no fault concerns.
type node struct {
	*collector
	driver           *standin.Driver
	healthy, control string
	variables        []string
}

// newNode takes the scenario of one GPU, and the fault to start with.
func newNode(t *testing.T, scenario, fault string) *node {
	t.Helper()
	n := &node{healthy: scenario + "\ngpus 2\ntrace\n", control: filepath.Join(t.TempDir(), "control")}
	n.driver = standin.New(t, n.healthy+fault)
	n.variables = append(n.driver.Env(), "REPLAY="+inRepo(t, "testdata/synthetic.csv"), "GPUWHY_CONTROL_DIR="+n.control)
	return n
}

func (n *node) start(t *testing.T, overlays ...string) *node {
	t.Helper()
	n.collector = startCollector(t, n.variables, append([]string{unhurried}, overlays...)...)
	return n
}

func healthyNode(t *testing.T, overlays ...string) *node {
	t.Helper()
	n := newNode(t, standin.Scenario(t, "h100"), "").start(t, overlays...)
	n.awaitHealth()
	return n
}

func (n *node) play(fault string) { n.driver.Play(n.healthy + fault) }

func (n *node) awaitHealth() scrape {
	n.tb.Helper()
	n.await(100, "gpuwhy_health_score", "source=nvml", "gpu=0")
	return n.await(100, "gpuwhy_health_score", "source=nvml", "gpu=1")
}

// goesOn waits until a GPU has been judged for that many seconds more. It is the
// collector's own clock, by which a fault lasts through several tries.
func (c *collector) goesOn(seconds float64, source string, gpu int) {
	c.tb.Helper()
	labels, from := []string{"source=" + source, fmt.Sprint("gpu=", gpu)}, 0.0
	c.until(func(t *assert.CollectT, s scrape) {
		assert.NotEmpty(t, s.values(gpuTime, labels...))
		from = s.sum(gpuTime, labels...)
	})
	c.until(func(t *assert.CollectT, s scrape) { assert.Greater(t, s.sum(gpuTime, labels...), from+seconds) })
}

// othersGoOn is for a fault that spares GPU 0.
func (n *node) othersGoOn() {
	n.tb.Helper()
	n.goesOn(2, "nvml", 0)
	n.goesOn(0, "replay", 0)
	assert.Equal(n.tb, []float64{1}, n.scrape(n.tb).values("gpuwhy_bottleneck", "source=nvml", "gpu=0", "verdict=compute_bound"))
}

var complaint = regexp.MustCompile(`(?m)^\S+\t(warn|error)\t.*`)

// complainedOf checks that the whole log has one warning or error for each pattern, and no other.
func (p *process) complainedOf(patterns ...string) {
	p.tb.Helper()
	lines := complaint.FindAllString(p.log(), -1)
	require.Len(p.tb, lines, len(patterns))
	for i, pattern := range patterns {
		assert.Regexp(p.tb, pattern, lines[i])
	}
}

func (p *process) saidOnce(text string) {
	p.tb.Helper()
	p.awaitLog(text)
	assert.Equal(p.tb, 1, strings.Count(p.log(), text), text)
}

// moodyNsys is a script in nsys's place. While it is told to hang, it does, and ignores SIGTERM.
type moodyNsys struct {
	tb  testing.TB
	dir string
}

func newMoodyNsys(tb testing.TB) moodyNsys {
	m := moodyNsys{tb, tb.TempDir()}
	require.NoError(tb, os.Symlink(nsystest.Steady(tb, 98, 10, 85), filepath.Join(m.dir, "export")))
	require.NoError(tb, os.WriteFile(filepath.Join(m.dir, "nsys"), []byte(`#!/bin/sh
here=${0%/*} verb=$1
while [ $# -gt 0 ] && [ "$1" != -o ]; do shift; done
[ $# -gt 0 ] || exit 0
[ "$verb" = export ] && exec cp "$here/export" "$2"
if [ -e "$here/hang" ]; then trap '' TERM; echo $$ >>"$here/hung"; exec sleep 600; fi
echo report >"$2.nsys-rep"
`), 0o700))
	return m
}

func (m moodyNsys) overlay(settings string) string {
	return fmt.Sprintf(`{receivers: {nvidia_gpu: {nsys: {executable: %q, output: "", interval_seconds: 1, %s}}}}`, filepath.Join(m.dir, "nsys"), settings)
}

func (m moodyNsys) hang() {
	require.NoError(m.tb, os.WriteFile(filepath.Join(m.dir, "hang"), nil, 0o600))
}
func (m moodyNsys) work() { require.NoError(m.tb, os.Remove(filepath.Join(m.dir, "hang"))) }

// awaitHung returns the pid of the run that was the nth to hang.
func (m moodyNsys) awaitHung(nth int) (pid int) {
	m.tb.Helper()
	require.EventuallyWithT(m.tb, func(t *assert.CollectT) {
		hung, _ := os.ReadFile(filepath.Join(m.dir, "hung"))
		pids := strings.Fields(string(hung))
		require.GreaterOrEqual(t, len(pids), nth)
		_, err := fmt.Sscan(pids[nth-1], &pid)
		require.NoError(t, err)
	}, patience, poll)
	return pid
}

// listenOn waits, as another test's child holds a copy of a closed socket until it has started.
func listenOn(tb testing.TB, address string) (listener net.Listener) {
	tb.Helper()
	require.EventuallyWithT(tb, func(t *assert.CollectT) {
		var err error
		listener, err = net.Listen("tcp", address)
		require.NoError(t, err)
	}, patience, poll)
	tb.Cleanup(func() { _ = listener.Close() }) // a server may have closed it
	return listener
}

func assertEnded(tb testing.TB, pid int) {
	tb.Helper()
	state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	assert.Regexp(tb, `^$|\) Z `, string(state))
}

// startWithMounts gives the collector mounts of its own, which the script makes.
func (n *node) startWithMounts(t *testing.T, script string, overlays ...string) {
	t.Helper()
	unshare := testtools.Program(t, "unshare")
	if said, err := exec.Command(unshare, "-Urm", "mount", "-t", "tmpfs", "none", t.TempDir()).CombinedOutput(); err != nil {
		testtools.Missing(t, "the right to mount in a user namespace: "+string(said))
	}
	port := freePort(t)
	args := []string{"-Urm", "sh", "-ec", script + `; exec "$@"`, "sh", inRepo(t, "bin/otelcol-gpuwhy"), "--config", inRepo(t, "otelcol-config.yaml")}
	for _, overlay := range append([]string{quick, stamped, unhurried}, overlays...) {
		args = append(args, "--config", "yaml:"+overlay)
	}
	n.collector = &collector{start(t, append(n.variables, "PORT="+port), unshare, args...), "localhost:" + port}
}
