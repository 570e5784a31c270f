package perf

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

var (
	warmUp    = flag.Duration("warm", 30*time.Second, "how long the collectors run unmeasured; with 10m their history is full")
	measured  = flag.Duration("measure", time.Minute, "how long the collectors are measured")
	collector = flag.String("collector", "../bin/otelcol-gpuwhy", "the collector to measure")
)

const (
	scrapeEvery = 15 * time.Second
	// A traced call costs a write, so calls are counted in the warm-up.
	traced = 30 * time.Second

	noGPUReceiver = `{receivers: {otlp: {protocols: {http: {endpoint: "127.0.0.1:0"}}}}, service: {pipelines: {metrics: {receivers: [otlp]}}}}`
)

var jobsProcess = regexp.MustCompile(`(?m)^process \d+`)

// subject is a server with what was measured of it.
type subject struct {
	*server
	name string
	gpus int

	cpu, peak, private float64 // % of a core, MiB, MiB
}

func shipped(b *testing.B, overlay string, variables ...string) func(string) *exec.Cmd {
	ownLog := fmt.Sprintf("{receivers: {nvidia_gpu: {nvml: {kernel_log: %q}}}}", testtools.WriteFile(b, "kmsg", ""))
	return func(port string) *exec.Cmd {
		command := exec.Command(*collector, "--config", "../otelcol-config.yaml", "--config", "yaml:"+ownLog, "--config", "yaml:"+overlay)
		command.Env = append([]string{"LISTEN_ADDRESS=127.0.0.1", "PORT=" + port}, variables...)
		return command
	}
}

// nvsonar is nil where it cannot be installed.
func nvsonar(b *testing.B) func(string) *exec.Cmd {
	python := filepath.Join(b.TempDir(), "bin", "python")
	for _, step := range [][]string{
		{"python3", "-m", "venv", filepath.Join(python, "../..")},
		{python, "-m", "pip", "install", "--quiet", "--retries", "1", "nvsonar==2.4.0"},
	} {
		if said, err := exec.Command(step[0], step[1:]...).CombinedOutput(); err != nil {
			fmt.Printf("NVSonar is left out, as %v fails: %v\n%s", step, err, said)
			return nil
		}
	}
	return func(port string) *exec.Cmd {
		return exec.Command(python, "nvsonar_exporter.py", "exporter", "--port", port, "--interval", "1")
	}
}

// BenchmarkCollector runs all servers side by side, once, whatever -benchtime says.
func BenchmarkCollector(b *testing.B) {
	job := exec.Command("sleep", "1d")
	runUntilCleanup(b, job)
	add := func(name, card string, gpus int, latency string, command func(string) *exec.Cmd) *subject {
		scenario := fmt.Sprintf("lazy\n%s\n%sgpus %d\n", latency, standin.Scenario(b, card), gpus)
		scenario = jobsProcess.ReplaceAllString(scenario, fmt.Sprint("process ", job.Process.Pid)) // one that the host source can find
		return &subject{server: startServer(b, scenario, command), name: name, gpus: gpus}
	}
	// The scenarios have the 20 ms that nvml.h states for PCIe throughput. The time for the
	// power is from a public report; docs/performance.md has its source.
	const known, allSlow = "latency nvmlDeviceGetPowerUsage 0.36", "latency * 0.36"
	theirs, rivals := nvsonar(b), map[*subject]*subject{}
	floor := add("floor", "h100", 0, known, shipped(b, noGPUReceiver))
	ours := []*subject{
		add("h100x8", "h100", 8, known, shipped(b, "{}")),
		add("a30x8", "a30", 8, known, shipped(b, "{}")),
		add("h100x80", "h100", 80, known, shipped(b, "{}")),
		add("h100x8-every-2s", "h100", 8, known, shipped(b, "{receivers: {nvidia_gpu: {nvml: {sample_interval: 2s}}}}")),
		add("h100x8-all-calls-slow", "h100", 8, allSlow, shipped(b, "{}")),
		add("h100x8-as-on-128-cores", "h100", 8, known, shipped(b, "{}", "GOMAXPROCS=128")),
		add("h100x8-held-to-one-core", "h100", 8, known, shipped(b, "{}", "GOMAXPROCS=1")),
	}
	all := append(ours[:len(ours):len(ours)], floor)
	if theirs != nil {
		rivals[ours[0]], rivals[ours[2]] = add("nvsonar-h100x8", "h100", 8, known, theirs), add("nvsonar-h100x80", "h100", 80, known, theirs)
		all = append(all, rivals[ours[0]], rivals[ours[2]])
	}
	measure(b, all)

	for _, s := range ours {
		require.Equal(b, s.gpus, s.series("gpuwhy_health_score{", "} 100"), "%s reads every GPU", s.name)
		require.Equal(b, s.gpus, s.series("gpuwhy_bottleneck{", `verdict="unknown"} 0`), "%s judges every GPU", s.name)
	}
	for _, s := range rivals {
		require.Equal(b, s.gpus, s.series("nvsonar_gpu_power_limit_watts{"), "%s reads every GPU", s.name)
		require.Equal(b, 1, s.series("nvsonar_exporter_scrape_errors_total 0"), "%s fails at nothing", s.name)
	}
	moreCPU, moreMemory := restOfHistory(b)
	for _, s := range ours {
		s.cpu, s.peak, s.private = s.cpu+float64(s.gpus)*moreCPU, s.peak+float64(s.gpus)*moreMemory, s.private+float64(s.gpus)*moreMemory
	}
	for _, s := range all {
		figures := s.figures()
		if slices.Contains(ours, s) {
			figures["extrapolated-%core"], figures["extrapolated-MiB"] = float64(s.gpus)*moreCPU, float64(s.gpus)*moreMemory
		}
		show(b, s.name, figures)
		if rival := rivals[s]; rival != nil {
			ratios := rival.figures()
			for unit, value := range ratios {
				ratios[unit] = figures[unit] / value
			}
			show(b, s.name+"-over-nvsonar", ratios)
		}
	}
}

func show(b *testing.B, name string, figures map[string]float64) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for unit, value := range figures {
			b.ReportMetric(value, unit)
		}
	})
}

func measure(b *testing.B, all []*subject) {
	scrapeFor := func(length time.Duration) {
		ticker := time.NewTicker(scrapeEvery / time.Duration(len(all)))
		defer ticker.Stop()
		for turn := range int(length/scrapeEvery) * len(all) {
			<-ticker.C
			all[turn%len(all)].scrape()
		}
	}
	require.GreaterOrEqual(b, *measured, scrapeEvery, "-measure")
	require.GreaterOrEqual(b, *warmUp, traced, "-warm")
	for _, s := range all {
		s.driver.Play(s.scenario + "trace\n") // takes hold within a second, and so does its end
	}
	scrapeFor(traced)
	for _, s := range all {
		s.driver.Play(s.scenario)
	}
	scrapeFor(*warmUp - traced)
	start, before := time.Now(), map[*subject]time.Duration{}
	for _, s := range all {
		before[s], s.scrapes = cpu(b, s.pid), nil
	}
	scrapeFor(*measured)
	for _, s := range all {
		s.cpu = 100 * (cpu(b, s.pid) - before[s]).Seconds() / time.Since(start).Seconds()
		s.peak, s.private = s.memory()
	}
}

func (s *subject) figures() map[string]float64 {
	figures := map[string]float64{
		"%core": s.cpu, "peak-MiB": s.peak, "private-MiB": s.private,
		"scrape-ms": 1000 * slices.Sorted(slices.Values(s.scrapes))[len(s.scrapes)/2].Seconds(),
	}
	if calls, samples := s.calls(); s.gpus > 0 {
		figures["series/GPU"] = float64(s.series(`gpu="0"`))
		figures["calls/sample"], figures["samples/GPU/s"] = calls/samples, samples/float64(s.gpus)/traced.Seconds()
	}
	return figures
}

// restOfHistory is what one GPU will cost beyond the measurement once its history is
// full, in % of a core and MiB. It runs the diagnosis alone, on a simulated clock.
func restOfHistory(b *testing.B) (moreCPU, moreMemory float64) {
	if *warmUp >= diagnose.History {
		return 0, 0
	}
	const gpus = 80
	job := simulate.Record(1, diagnose.History+2**measured, time.Second, simulate.GPU{Card: simulate.H100, Work: simulate.Steady(simulate.Training)}).Tracks[0]
	judge, second := diagnose.NewJudge(diagnose.Options{Window: diagnose.DefaultWindow, Live: true}), 0
	followUntil := func(age time.Duration) (spent time.Duration, heap float64) {
		before := cpu(b, 0)
		for ; second < int(age.Seconds()); second++ {
			round := make([]gpu.Observation, gpus)
			for i := range round {
				round[i] = gpu.Observation{Device: gpu.Device{Index: i}, Sample: job.Samples[second].Clone()}
				round[i].Sample.BusyTrace = slices.Repeat([]float32{float32(round[i].Sample.Value(gpu.Busy))}, 6)
			}
			judge.Observe(round)
			judge.TakeBookings()
		}
		spent = cpu(b, 0) - before
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return spent, float64(stats.HeapAlloc) / gpu.MiB
	}
	followUntil(*warmUp)
	youngCPU, youngHeap := followUntil(*warmUp + *measured)
	followUntil(diagnose.History + *measured)
	fullCPU, fullHeap := followUntil(diagnose.History + 2**measured)
	runtime.KeepAlive(judge)
	runtime.KeepAlive(job)
	// Go's heap grows to twice what is live.
	return 100 * (fullCPU - youngCPU).Seconds() / measured.Seconds() / gpus, 2 * (fullHeap - youngHeap) / gpus
}
