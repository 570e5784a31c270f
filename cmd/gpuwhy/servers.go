package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

func newServing(captures []inference.Saved) *report.Serving {
	var paths, engines []string
	for _, c := range captures {
		paths, engines = append(paths, c.Path), append(engines, cmp.Or(c.Engine, "Triton"))
	}
	slices.Sort(engines)
	kind := strings.Join(slices.Compact(engines), " and ") + " capture"
	if len(captures) > 1 {
		kind += "s"
	}
	return report.NewServing(kind, paths...)
}

// judgeCaptures judges each server's by themselves. Interval is 0 where the user gave none.
func judgeCaptures(captures []inference.Saved, interval time.Duration, judge func(*gpu.ServerLoad, map[string]diagnose.Diagnosis) []serving.Model) *report.Serving {
	s, servers := newServing(captures), inference.ByServer(captures)
	if len(servers) > 1 {
		s.Source.Notes = append(s.Source.Notes, "The captures are of different servers, or of one that has restarted, so each is judged by itself.")
	}
	for _, server := range servers {
		load, name := inference.LoadOf(server, interval), ""
		if len(servers) > 1 {
			name = server[len(server)-1].Path
		}
		s.Add(name, &load, judge(&load, nil))
	}
	return s
}

// judgeWithLogs lets one server's captures and the logs of its GPUs witness for each other. The logs have been judged alone.
func (f *reportFlags) judgeWithLogs(ctx context.Context, captures []inference.Saved, logs []input.Entry, alone []report.GPU) (*report.Serving, error) {
	load := inference.LoadOf(captures, f.files.Log.Interval)
	timed := load
	if math.IsNaN(load.Seconds) && !load.Lifetime {
		timed.Seconds = slices.MaxFunc(alone, func(a, b report.GPU) int { return cmp.Compare(a.Source.Seconds, b.Source.Seconds) }).Source.Seconds
		load.Notes = append(load.Notes, "The log is taken to cover the time between the captures.")
	}
	s, verdicts, demand := newServing(captures), map[string]diagnose.Diagnosis{}, timed.Demand()
	files := f.files
	files.Log.Interval = 0 // it is the captures'
	for _, log := range logs {
		var result *assess.Result
		file, err := files.judgeWith(ctx, log.Path, func(stream gpu.Stream) (_ *assess.Result, err error) {
			result, err = assess.Stream(assess.WithDemand(stream, demand), f.files.window)
			return result, err
		})
		if err != nil {
			return nil, err
		}
		for i, track := range result.Tracks {
			verdicts[track.Device.ID()] = result.Assessments[i].Diagnosis
			if chosen := len(f.gpus) > 0; (chosen && slices.Contains(f.gpus, track.Device.Index)) || (!chosen && result.Assessments[i].Time.Job() > 0) {
				load.GPUs = append(load.GPUs, track.Device.ID())
			}
		}
		s.GPUs = append(s.GPUs, file.gpus...)
	}
	if load.GPUsFrom = "The server is taken to run on the GPUs that work in the log; --gpu names others."; len(f.gpus) > 0 {
		load.GPUsFrom = "The server runs on the GPUs that --gpu names."
	} else if len(load.GPUs) == 0 {
		load.GPUsFrom = "No GPU works in the log. If the server had requests, the log is of another time or machine, and says nothing of it."
	}
	if slices.ContainsFunc(load.GPUs, func(id string) bool { _, named := load.GPUBusy[id]; return named }) {
		load.GPUsFrom = "The server's GPUs are found in the log by their UUIDs."
	} else if len(load.GPUs) > 0 {
		load.GPUBusy = nil
	}
	var err error
	s.GPUs, err = choose(f.gpus, s.GPUs, func(g report.GPU) int { return g.Identity.Index })
	s.Add("", &load, serving.Judge(&load, verdicts))
	return s, err
}
