// Package bench measures a GPU's memory, arithmetic and link to the host. It
// needs only the driver: it loads libcuda at run time and brings its own PTX.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// Suite is a group of tests.
type Suite string

// The suites.
const (
	Memory  Suite = "memory"
	Compute Suite = "compute"
	PCIe    Suite = "pcie"
)

type test struct {
	suite           Suite
	id, title, unit string
	work            func(*session, attributes) float64
	theory          theory
}

var tests = []test{
	{Memory, "memory_read", "Memory read", "GB/s", memoryRead, memoryTheory},
	{Memory, "memory_write", "Memory write", "GB/s", memoryWrite, memoryTheory},
	{Memory, "memory_copy", "Memory copy", "GB/s", memoryCopy, memoryTheory},
	{Compute, "fp32", "FP32", "TFLOPS", fp32, fp32Theory},
	{PCIe, "pcie_to_device", "PCIe to device", "GB/s", pcieToDevice, pcieTheory},
	{PCIe, "pcie_to_host", "PCIe to host", "GB/s", pcieToHost, pcieTheory},
}

// Config says what to measure. The zero value runs every test on every GPU.
type Config struct {
	NVML nvml.Options
	// CUDALibrary is the library to load; libcuda.so.1 by default.
	CUDALibrary string
	// Suites is all of them if empty.
	Suites []Suite
	// Choose, if set, picks among NVML's devices. Run returns its error.
	Choose func([]gpu.Device) ([]gpu.Device, error)
	// OnTest, if set, is told of each test as it starts.
	OnTest func(device gpu.Device, title string)
	// Timeout bounds CUDA's start and each test; two minutes by default.
	Timeout time.Duration
}

// Result is one test on one GPU. What is not known is nil.
type Result struct {
	Device          gpu.Device
	ID, Title, Unit string
	// Err says why there is no Value.
	Err   error
	Value float64

	Theoretical *float64
	// Basis is the arithmetic of Theoretical, or why there is none.
	Basis string

	// Busy says whether the GPU had other work before the tests.
	Busy *bool
	// Throttled says whether power or heat held the clocks down during this test.
	Throttled       *bool
	ThrottleReasons []string
	ClockMHz        *int
	// PowerLimit is in watts, and 0 if unknown.
	PowerLimit float64
	Warnings   []string
}

// Run tests one GPU after another, as GPUs may share a link or a power supply. A test that fails has Err
// in its result. Run itself fails when nothing can be tested, or with the results so far when ctx ends.
func Run(ctx context.Context, config Config) ([]Result, error) {
	release, err := nvml.Connect(ctx, config.NVML.LibraryPath)
	if err != nil {
		return nil, err
	}
	defer release()
	r := &runner{Config: config, watch: startWatch(config.NVML)}
	r.Timeout = cmp.Or(r.Timeout, 2*time.Minute)
	defer func() { _ = r.watch.Stop(context.WithoutCancel(ctx)) }() // only its context could fail it
	results, err := r.run(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted before the benchmarks ended")
	}
	return results, err
}

type runner struct {
	Config
	watch  *watch
	before []monitor.GPU
	cuda   *cudaDevices
}

func (r *runner) run(ctx context.Context) (results []Result, err error) {
	if r.before, err = r.watch.before(ctx); err != nil {
		return nil, err
	}
	devices, err := r.chosen()
	if err != nil {
		return nil, err
	}
	if r.cuda, err = within(ctx, r.Timeout, func(context.Context) (*cudaDevices, error) { return openCUDA(r.CUDALibrary) }); err != nil {
		return nil, err
	}
	var absent []error
	for _, device := range devices {
		if _, err := r.cuda.find(device.UUID); err != nil {
			absent = append(absent, fmt.Errorf("%s: %w", device.Label(), err))
		}
	}
	if len(absent) == len(devices) {
		return nil, errors.Join(absent...)
	}
	for _, device := range devices {
		results = append(results, r.testGPU(ctx, device)...)
	}
	return results, nil
}

// chosen leaves out a GPU that has MIG instances, which are CUDA's devices in its place.
func (r *runner) chosen() ([]gpu.Device, error) {
	var devices []gpu.Device
	for _, g := range r.before {
		if !g.Device.Partitioned || !slices.ContainsFunc(r.before, func(other monitor.GPU) bool { return other.Device.Parent == g.Device.ID() }) {
			devices = append(devices, g.Device)
		}
	}
	if r.Choose == nil {
		return devices, nil
	}
	return r.Choose(devices)
}

func (r *runner) testGPU(ctx context.Context, device gpu.Device) (results []Result) {
	cudaDevice, unusable := r.cuda.find(device.UUID)
	busy, warning := otherWork(cmp.Or(r.watch.latest(device.UUID), findGPU(r.before, device.UUID)))
	for _, t := range tests {
		if len(r.Suites) > 0 && !slices.Contains(r.Suites, t.suite) {
			continue
		}
		result := Result{Device: device, ID: t.id, Title: t.title, Unit: t.unit, Busy: busy, Err: unusable}
		if unusable == nil && ctx.Err() == nil {
			if warning != "" {
				result.Warnings = []string{warning}
			}
			result.Err = r.test(ctx, t, cudaDevice, &result)
		}
		if ctx.Err() != nil {
			break
		}
		if errors.Is(result.Err, errStuck) {
			unusable = result.Err // its context is still held, and the next test would wait behind it
		}
		results = append(results, result)
	}
	return results
}

func (r *runner) test(ctx context.Context, t test, cudaDevice int32, result *Result) error {
	if r.OnTest != nil {
		r.OnTest(result.Device, t.title)
	}
	m, err := within(ctx, r.Timeout, func(ctx context.Context) (measurement, error) {
		return measure(ctx, r.cuda.driver, cudaDevice, t.work)
	})
	if err != nil {
		return err
	}
	card := cmp.Or(result.Device.Parent, result.Device.UUID) // clocks and the link belong to the whole card
	result.Value = m.value
	readings := findGPU(r.before, card).Sample
	result.PowerLimit, _ = readings.Get(gpu.PowerLimit)
	result.Theoretical, result.Basis = t.theory(hardware{m.attributes, result.Device, readings, m.value})
	result.noteConditions(t.suite, r.watch.during(ctx, card, m.from, m.until))
	return nil
}

// noteConditions takes the word of the report, so that both call the same thing throttling.
func (r *Result) noteConditions(suite Suite, samples []gpu.Sample) {
	seen := report.New(report.Source{}, gpu.Track{Device: r.Device, Samples: samples}, diagnose.Assessment{}, nil)
	r.ClockMHz = seen.Metrics.Clock
	if slices.ContainsFunc(samples, func(s gpu.Sample) bool { return s.Has(gpu.EventHardSlowdown) }) || seen.Throttle.IsThrottled {
		r.Throttled = new(seen.Throttle.IsThrottled)
	}
	for _, reason := range seen.Throttle.Reasons {
		if reason.Severity != string(diagnose.Info) {
			r.ThrottleReasons = append(r.ThrottleReasons, reason.Name)
		}
	}
	if link := seen.PCIe; suite == PCIe && r.Theoretical != nil && link.Generation != nil && link.Width != nil &&
		link.MaxGeneration != nil && link.MaxWidth != nil && (*link.Generation < *link.MaxGeneration || *link.Width < *link.MaxWidth) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("Under load the link ran at Gen %d x%d, of Gen %d x%d.", *link.Generation, *link.Width, *link.MaxGeneration, *link.MaxWidth))
	}
}
