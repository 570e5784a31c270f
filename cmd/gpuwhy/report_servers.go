package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

const tritonTimeout = 5 * time.Second

// watchTriton also watches this machine's GPUs, if it has any, in case the servers use them.
// It reports on the servers that answered, and has an error for each of the others.
func (f *liveFlags) watchTriton(ctx context.Context, urls []string) (*report.Serving, error) {
	endpoints, err := inference.ParseEndpoints(urls)
	if err == nil && len(endpoints) == 0 {
		err = errors.New("--triton needs a URL")
	}
	if err != nil {
		return nil, usageError{err}
	}
	sources, client := []monitor.Source{&live.NVML{Options: f.Options, Interval: f.interval()}}, &http.Client{Timeout: tritonTimeout}
	for _, endpoint := range endpoints {
		sources = append(sources, &live.Server{Name: live.NameTriton, Endpoint: endpoint, Client: client, Interval: f.interval(), MaxBytes: inference.DefaultMaxBytes})
	}
	m := monitor.Start(monitor.Config{Window: f.duration, Sources: sources}, zap.NewNop())
	servers := awaitServers(ctx, m, len(endpoints), f.duration)
	failures := []error{m.Stop(context.WithoutCancel(ctx))}
	s := report.NewServing("live Triton")
	for _, server := range servers {
		if failures = append(failures, server.Err); server.Err == nil {
			s.Source.Names = append(s.Source.Names, server.Server)
			detail := server.Detail.(*live.ServerState)
			s.Add(server.Server, &detail.Load, detail.Models)
		}
	}
	if len(s.Source.Names) == 0 {
		return nil, errors.Join(append(failures, ctx.Err())...)
	}
	return s, errors.Join(failures...)
}

// awaitServers returns each server as it was when it failed or had been watched for the duration.
func awaitServers(ctx context.Context, m *monitor.Monitor, count int, duration time.Duration) []monitor.State {
	var done []monitor.State
	m.Await(ctx, func(states []monitor.State) bool {
		for _, s := range states {
			server, answered := s.Detail.(*live.ServerState)
			finished := s.Err != nil || ctx.Err() != nil || (answered && server.Load.Seconds >= 0.99*duration.Seconds())
			isDone := slices.ContainsFunc(done, func(d monitor.State) bool { return d.SourceID == s.SourceID })
			if s.Name == live.NameTriton && finished && !isDone {
				done = append(done, s)
			}
		}
		return len(done) == count
	})
	slices.SortFunc(done, func(a, b monitor.State) int { return strings.Compare(a.Server, b.Server) })
	return done
}
