package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func onPath(s *nsystest.StandIn) string { return "PATH=" + s.Dir + ":" + os.Getenv("PATH") }

func TestTheNsysExportersLiveUseWorksUnchanged(t *testing.T) {
	t.Parallel()
	tool := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85))
	c := startCollector(t, []string{onPath(tool), "COMMAND=echo", "OUTPUT=run", "METRIC=SMs Active,GR Active", "INTERVAL=1"})
	assert.Equal(t, []float64{100}, c.await(98, "sms_active", "gpu=0", "UUID="+nsystest.UUID(0)).values("gr_active"))
	assert.FileExists(t, filepath.Join(c.Dir, "run.nsys-rep"))
	assert.FileExists(t, filepath.Join(c.Dir, "run.sqlite"))
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Greater(t, s.sum("gpuwhy_bottleneck_time_seconds_total", "verdict=memory_bandwidth_bound"), 0.15, "each round adds its time")
	})
}

func TestCommandIsSplitIntoWordsAndNeverGivenToAShell(t *testing.T) {
	t.Parallel()
	unsetAndEmpty(t, "OUTPUT", func(t *testing.T, variables []string) {
		tool := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85))
		c := startCollector(t, append(variables, onPath(tool), `COMMAND=echo "a: b" 'c  d' $HOME $${HOME} * ; touch x > y`))
		c.await(98, "sms_active")
		args := tool.Calls("profile")[0]
		assert.Equal(t, []string{"echo", "a: b", "c  d", "$HOME", "${HOME}", "*", ";", "touch", "x", ">", "y"}, args[len(args)-11:])
		made, _ := filepath.Glob(filepath.Join(c.Dir, "*"))
		assert.Equal(t, []string{filepath.Join(c.Dir, "report.nsys-rep"), filepath.Join(c.Dir, "report.sqlite")}, made)
	})
}

func TestSQLITETurnsProfilingOff(t *testing.T) {
	t.Parallel()
	tool := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85))
	c := startCollector(t, []string{onPath(tool), "COMMAND=echo", "SQLITE=" + nsystest.Steady(t, 40, 10, 85)})
	c.await(40, "sms_active")
	assert.Empty(t, tool.Calls("profile"))
}

func TestAFailingNsysShowsAsDownAndRecovers(t *testing.T) {
	t.Parallel()
	tool := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85))
	c := startCollector(t, append(standin.New(t, standin.Scenario(t, "t4")).Env(), onPath(tool), "INTERVAL=0"), `{receivers: {nvidia_gpu: {nsys: {duration: 100ms}}}}`)
	c.await(98, "sms_active")

	tool.Refuse("Already under profiling")
	s := c.await(0, "gpuwhy_source_up", "source=nsys")
	assert.NotContains(t, s, "sms_active")
	assert.Equal(t, []float64{1}, s.values("gpuwhy_source_up", "source=nvml"))
	c.awaitLog("dcgmi profile --pause")

	tool.Refuse("")
	c.await(98, "sms_active")
}

func TestShutdownDuringAProfileLeavesNothing(t *testing.T) {
	t.Parallel()
	tool, temporary := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85)), t.TempDir()
	c := startCollector(t, []string{onPath(tool), "TMPDIR=" + temporary, `COMMAND=sh -c 'echo started > started; exec sleep 600'`})
	require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(c.Dir, "started")); return err == nil }, patience, poll)
	assert.Zero(t, c.stop())
	left, _ := os.ReadDir(temporary)
	assert.Empty(t, left)
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		environment, _ := os.ReadFile(path)
		assert.False(t, strings.Contains(string(environment), "TMPDIR="+temporary), "%s lives on", path)
	}
}

func TestTheTriggerSettlesAnUnsureGPUOnceAndLeavesASureOneAlone(t *testing.T) {
	t.Parallel()
	const overlay = `{receivers: {nvidia_gpu: {window: 11s, nsys: {counters_ttl: 20s, trigger: {enabled: true, duration: 200ms, min_interval: 1h}}}}}`
	start := func(scenario string) (*collector, *nsystest.StandIn) {
		tool := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 80, 20))
		return startCollector(t, append(standin.New(t, scenario+"uuid "+nsystest.UUID(0)+"\n").Env(), onPath(tool)), overlay), tool
	}
	_, unused := start(standin.Scenario(t, "h100"))
	c, tool := start(standin.Scenario(t, "a30") + "busy 99\nmemory_busy 30\npower 140\n")
	c.await(0.65, "gpuwhy_bottleneck_confidence_ratio", "source=nvml")
	s := c.await(0.9, "gpuwhy_bottleneck_confidence_ratio", "source=nvml")
	assert.Equal(t, []float64{1}, s.values("gpuwhy_bottleneck", "source=nvml", "verdict=compute_bound"))

	c.await(0.65, "gpuwhy_bottleneck_confidence_ratio", "source=nvml")
	c.until(func(t *assert.CollectT, s scrape) { assert.NotContains(t, s, "sms_active") })
	assert.Len(t, tool.Calls("profile"), 1)
	assert.Empty(t, unused.Calls("profile"))
}

func TestANativeReportIsReadByBothFaces(t *testing.T) {
	t.Parallel()
	tool, recorded := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85)), nsystest.Record(t, "true")
	assert.Equal(t, "memory_bandwidth_bound", reportOf(t, nil, "--nsys", tool.Path, recorded)[0].Analysis.Bottleneck)
	startCollector(t, []string{onPath(tool), "SQLITE=" + filepath.Dir(recorded)}).await(98, "sms_active")

	r := gpuwhy(t, []string{"PATH=" + t.TempDir()}, "report", recorded)
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stderr, "install Nsight Systems")
}

// steps returns a profile of ten steps of 10 ms: a pageable copy, a matrix product and an addition.
func steps(t *testing.T, copying time.Duration, addName string) string {
	t.Helper()
	const step, product = 10 * time.Millisecond, time.Millisecond
	every := func(start, took time.Duration) nsystest.Repeat {
		return nsystest.Repeat{Start: start, Took: took, Period: step, Count: 10}
	}
	during := func(inProduct, inAddition int) string {
		return fmt.Sprintf("CASE WHEN t %% %d < %d THEN 0 WHEN t %% %[1]d < %[3]d THEN %d ELSE %d END", step, copying, copying+product, inProduct, inAddition)
	}
	return nsystest.New(t, 1).Copies(nsystest.HostToDevice, nsystest.Pageable, 1<<20, every(0, copying)).Ranges("step", every(0, step)).
		Kernels("gemm", 500, every(copying, product)).Kernels(addName, 500, every(copying+product, step-copying-product)).
		Counters(0, 0, 100*time.Microsecond, 1000, nsystest.Work(during(99, 99), during(85, 0), during(20, 90))...).Done()
}

func TestAdviceNamesTheKernelOrTheCopy(t *testing.T) {
	t.Parallel()
	g := reportOf(t, nil, steps(t, 100*time.Microsecond, "vector_add"))[0]
	assert.Equal(t, "Start with the kernel vector_add", g.Recommendations[0].Title)
	assert.Contains(t, g.Recommendations[0].Actions[0], "--kernel-name vector_add")
	kernels := g.Profile.Trace.Kernels
	assert.Equal(t, []string{"memory_bandwidth_bound", "compute_bound"}, []string{*kernels[0].Bottleneck, *kernels[1].Bottleneck})

	g = reportOf(t, nil, steps(t, 7*time.Millisecond, "vector_add"))[0]
	assert.Equal(t, "Start with the copies from host to device", g.Recommendations[0].Title)
	assert.Contains(t, g.Recommendations[0].Actions[0], "Pin the host buffers")

	g = reportOf(t, nil, steps(t, 100*time.Microsecond, "x; rm -r $HOME"))[0]
	assert.NotContains(t, g.Recommendations[0].Actions[0], "rm -r")
}

func TestATraceBecomesMetrics(t *testing.T) {
	t.Parallel()
	c := startCollector(t, []string{"SQLITE=" + steps(t, 7*time.Millisecond, `add<"é">`)}, `{receivers: {nvidia_gpu: {nsys: {all_counters: true}}}}`)
	s := c.await(0.02, "gpuwhy_nsys_kernel_time_seconds", `kernel=add<"é">`, "verdict=memory_bandwidth_bound")
	assert.InDelta(t, 0.07, s.sum("gpuwhy_nsys_time_seconds", "part=host_to_device"), 1e-9)
	assert.InDelta(t, 10<<20, s.sum("gpuwhy_nsys_copy_pageable_bytes"), 0)
	assert.InDelta(t, 0.1, s.sum("gpuwhy_nsys_range_time_seconds", "range=step"), 1e-9)
	assert.InDelta(t, 0.85, s.sum("gpuwhy_nsys_utilization_ratio", "counter=Tensor Active", "span=working", "statistic=max"), 1e-9)
	assert.InDelta(t, 1410e6, s.sum("gpuwhy_nsys_frequency_hertz", "span=recording", "statistic=mean"), 1)
}

func TestCompareSaysWhatChanged(t *testing.T) {
	t.Parallel()
	before, after := steps(t, 7*time.Millisecond, "add"), steps(t, time.Millisecond, "fused_add")
	assert.Regexp(t, `(?s)GPU 0: transfer_bound -> memory_bandwidth_bound.*host_to_device +70 -> 10 .*not in the top -> 10 x 8 ms +fused_add`,
		gpuwhy(t, nil, "compare", before, after).stdout)
	var c report.Comparison
	require.NoError(t, json.Unmarshal([]byte(gpuwhy(t, nil, "compare", "--json", before, after).stdout), &c))
	assert.True(t, c.VerdictChanged)
	assert.Len(t, c.Kernels, 3)

	log := func(row string) string {
		return testtools.WriteFile(t, "log", "utilization.gpu [%], utilization.memory [%]\n"+strings.Repeat(row, 40))
	}
	assert.Regexp(t, `(?s)idle -> memory_bandwidth_bound.*idle +100 -> 0 `, gpuwhy(t, nil, "compare", log("0 %, 0 %\n"), log("99 %, 95 %\n")).stdout)
	mixed := gpuwhy(t, nil, "compare", before, log("0 %, 0 %\n"))
	assert.Equal(t, 1, mixed.exit)
	assert.Contains(t, mixed.stderr, "compare two nsys reports or two")
	assert.Equal(t, 2, gpuwhy(t, nil, "compare", before).exit)
}

func TestCompareFollowsAJobToAnotherGPU(t *testing.T) {
	t.Parallel()
	on := func(id int, tensor, dram string) string {
		return nsystest.New(t, 2).Counters(id, 0, time.Millisecond, 100, nsystest.Work("99", tensor, dram)...).
			Counters(1-id, 0, time.Millisecond, 100, nsystest.Work("0", "0", "0")...).Done()
	}
	before := on(0, "5", "85")
	assert.Regexp(t, `(?s)GPU 1: memory_bandwidth_bound -> compute_bound.*Before, this was GPU 0`, gpuwhy(t, nil, "compare", before, on(1, "85", "10")).stdout)
	assert.Regexp(t, `(?s)GPU 0: memory_bandwidth_bound -> compute_bound.*GPU 1: still idle`, gpuwhy(t, nil, "compare", before, on(0, "85", "10")).stdout)
}
