// Package nsys reads the reports of Nsight Systems, and runs it to make them.
package nsys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Options says how much of a report to read. Less is quicker.
type Options struct {
	// Means picks the counters for Report.Means.
	Means Selector
	// MeansOnly skips all else, and so leaves nothing to judge.
	MeansOnly bool
	// AllCounters also reads those that neither Means nor the diagnosis needs.
	AllCounters bool
}

// Report is one profile.
type Report struct {
	gpu.Recording
	Means []Mean
	// Unmatched lists the items of Options.Means that found no counter.
	Unmatched []string
	// Warning is a problem in a live profile that left its report usable.
	Warning error

	hasCounters bool
}

// Mean is one series of the nsys exporter: the plain mean of all of a counter's
// samples, in the unit in which they are stored.
type Mean struct {
	Device gpu.Device
	Series string
	Help   string // the report's name for the counter
	Name   string // as in gpu.CounterStats
	Value  float64
}

// refusal is an error that already names its cause and remedy.
type refusal string

func (r refusal) Error() string { return string(r) }

var errChanged = errors.New("it changed while it was read; try again when it is whole")

// ReadExport reads a SQLite export. Its errors leave naming the file to the caller.
func ReadExport(ctx context.Context, path string, options Options) (*Report, error) {
	before, err := checkExport(path)
	if err != nil {
		return nil, err
	}
	report, err := read(ctx, path, options)
	if after, statErr := os.Stat(path); statErr != nil || !Unchanged(before, after) {
		return nil, errChanged
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case lacksTemporarySpace(err):
		return nil, fmt.Errorf("%w: %s", ErrTool, diskFull)
	case err != nil && !errors.As(err, new(refusal)):
		return nil, fmt.Errorf("it is damaged, or laid out in a way that gpuwhy does not know (%w); %s", err, howToExport)
	}
	return report, err
}

func read(ctx context.Context, path string, options Options) (*Report, error) {
	db, err := openDatabase(ctx, path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	devices, err := readDevices(ctx, db)
	if err != nil {
		return nil, err
	}
	catalog, err := readCatalog(ctx, db)
	if err != nil {
		return nil, err
	}
	hasCounters := slices.ContainsFunc(catalog.byGPU[:], func(metrics []metric) bool { return len(metrics) > 0 })
	catalog.narrow(options)
	var traced timelines
	if !options.MeansOnly {
		if traced, err = readTrace(ctx, db, devices, hasCounters); err != nil {
			return nil, err
		}
	}
	scanner := scanner{db: db, catalog: catalog, judged: !options.MeansOnly, timelines: traced, complete: options.AllCounters}
	counters, err := scanner.scan(ctx)
	if err != nil {
		return nil, err
	}

	report := &Report{Recording: gpu.Recording{Profiled: true, Dated: devices.started != 0}, hasCounters: hasCounters}
	report.takeMeans(options.Means, devices, counters)
	if options.MeansOnly && hasCounters {
		return report, nil
	}
	report.takeTracks(devices, counters, traced)
	if len(report.Tracks) == 0 {
		return nil, whyEmpty(db)
	}
	return report, nil
}

func whyEmpty(db *database) error {
	for _, table := range []string{"TARGET_INFO_GPU", "StringIds", "META_DATA_EXPORT", "EXPORT_META_DATA", "ANALYSIS_DETAILS", "GPU_METRICS"} {
		if db.has(table) {
			return refusal("the report holds neither GPU metrics nor a CUDA trace that can be judged; " + howToProfile)
		}
	}
	return refusal("it is a SQLite database, but no export of nsys; " + howToProfile)
}

func (r *Report) takeMeans(selector Selector, devices *devices, counters *tallies) {
	for _, item := range selector {
		matched := false
		for id, t := range counters {
			if t == nil {
				continue
			}
			i, names := item.pick(t.metrics)
			for _, name := range names {
				value, ok := t.series[i].plainMean()
				matched = matched || ok
				if ok && !slices.ContainsFunc(r.Means, func(m Mean) bool { return m.Device.Index == id && m.Series == name }) {
					r.Means = append(r.Means, Mean{devices.get(id).Device, name, t.metrics[i].stored, t.metrics[i].name, value})
				}
			}
		}
		if !matched {
			r.Unmatched = append(r.Unmatched, item.text)
		}
	}
}

func (r *Report) takeTracks(devices *devices, counters *tallies, traced timelines) {
	for id := range maxGPUs {
		if counters[id] == nil && traced[id] == nil {
			continue
		}
		track, notes := (&profile{devices.get(id).Device, devices.started, counters[id], traced[id]}).track()
		r.Tracks, r.Notes = append(r.Tracks, track), append(r.Notes, notes...)
		counters[id] = nil
	}
	if unused := len(devices.byID) - len(r.Tracks); unused > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Left out, with neither counters nor traced work: %d of the machine's %d GPUs.",
			unused, len(devices.byID)))
	}
}
