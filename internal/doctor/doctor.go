// Package doctor finds out which sources and readings work on this machine, and
// why the others do not. It only reads.
package doctor

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// Options says where to look.
type Options struct {
	NVML nvml.Options
	// Nsys and CUDALibrary are empty for the system's.
	Nsys, CUDALibrary string
	// Servers and Triton hold those to ask, under the two names of their check. With none, no connection is made.
	Servers, Triton []inference.Endpoint
}

// Statuses that the driver does not give.
const (
	missing nvml.Status = "missing"
	partial nvml.Status = "partial"
)

// Check is the state of a source or a reading.
type Check struct {
	Name   string      `json:"name"`
	Status nvml.Status `json:"status"`
	Detail string      `json:"detail"`
	Remedy string      `json:"remedy"`
	// Adds says what it gives, or would give.
	Adds string `json:"adds"`

	title string
}

func (c Check) is(status nvml.Status, detail, remedy string) Check {
	c.Status, c.Detail, c.Remedy = status, detail, remedy
	return c
}

// Report is all that was found.
type Report struct {
	// OK is true where every GPU, and every server that was named, can be read.
	OK      bool    `json:"ok"`
	Summary string  `json:"summary"`
	Sources []Check `json:"sources"`
	Host    []Check `json:"host"`
	GPUs    []Group `json:"gpus"`

	problems []error
}

// Err names what keeps the report from being OK.
func (r *Report) Err() error { return errors.Join(r.problems...) }

// Examine runs the checks side by side, so that one that hangs costs its timeout once.
func Examine(ctx context.Context, options Options) *Report {
	var devices []nvml.Surveyed
	var driverErr error
	var profiler []Check
	var cuda Check
	servers := make([]Check, len(options.Servers)+len(options.Triton))
	machine := host{os.DirFS("/")}

	var checks sync.WaitGroup
	checks.Go(func() { devices, driverErr = nvml.Survey(ctx, options.NVML) })
	checks.Go(func() { profiler = checkNsys(ctx, options.Nsys, machine) })
	checks.Go(func() { cuda = checkCUDA(options.CUDALibrary) })
	for i, endpoint := range options.Servers {
		checks.Go(func() { servers[i] = checkServer(ctx, serverSource, endpoint) })
	}
	for i, endpoint := range options.Triton {
		checks.Go(func() { servers[len(options.Servers)+i] = checkServer(ctx, tritonSource, endpoint) })
	}
	checks.Wait()

	r := &Report{Host: machine.checkReadings(), GPUs: fold(devices)}
	driver := checkDriver(devices, driverErr, machine)
	r.sumUp(driver, servers)
	if len(servers) == 0 {
		servers = []Check{tritonSource.is(nvml.NotAsked, "no server was named", "give --server URL")}
	}
	r.Sources = slices.Concat([]Check{driver, checkGPM(devices), checkKernelLog(options.NVML.KernelLog)}, profiler, []Check{cuda}, servers)
	return r
}

func (r *Report) sumUp(driver Check, servers []Check) {
	switch driver.Status {
	case nvml.Works:
		r.Summary = "The live GPUs can be judged."
	case partial:
		r.Summary = "Only some of the live GPUs can be judged."
		r.problems = append(r.problems, errors.New("not every GPU can be read"))
	default:
		r.Summary = "No live GPU can be judged here. Recordings need no driver: " +
			"gpuwhy report FILE reads nvidia-smi logs, nsys's SQLite exports and captures of a server's metrics."
		r.problems = append(r.problems, errors.New("no GPU can be read"))
	}
	if slices.ContainsFunc(servers, func(c Check) bool { return c.Status != nvml.Works }) {
		r.Summary += " A server cannot be read."
		r.problems = append(r.problems, errors.New("a server cannot be read"))
	}
	r.OK = r.problems == nil
}

// The sources word an error as a cause and then its remedy: NVML's with ": " between
// them, which a cause may hold too, and the others with "; ", which a remedy may.
func splitDriverError(err error) (cause, remedy string) {
	text := err.Error()
	if i := strings.LastIndex(text, ": "); i >= 0 {
		return text[:i], text[i+2:]
	}
	return text, ""
}

func splitToolError(err error) (cause, remedy string) {
	cause, remedy, _ = strings.Cut(err.Error(), "; ")
	return cause, remedy
}
