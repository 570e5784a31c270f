package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

const serverTimeout = 5 * time.Second

// reportServers reports on the servers that answered, and has an error for each of the others.
func (f *reportFlags) reportServers(ctx context.Context, out io.Writer) error {
	server, triton, err := f.servers.endpoints()
	if err != nil {
		return err
	}
	endpoints := slices.Concat(server, triton)
	if len(f.gpus) > 0 && len(endpoints) > 1 {
		return usageError{errors.New("--gpu says which GPUs one server runs on; give one server with it")}
	}
	w := &watcher{wanted: f.gpus, look: assess.Look{Window: f.files.window, Head: assess.DefaultHead}}
	states, err := f.live.watchServers(ctx, endpoints, w)
	if w.refusal != nil {
		return w.refusal
	}
	for _, state := range states {
		err = errors.Join(err, state.Err)
	}
	answered := slices.DeleteFunc(states, func(s monitor.State) bool { return s.Err != nil })
	if len(answered) == 0 {
		return errors.Join(err, ctx.Err())
	}
	f.unread = messagesOf(err)
	return errors.Join(err, f.write(out, servingOf(answered, w).Document()))
}

// watchServers also watches this machine's GPUs, if it has any, in case the servers use them.
func (f *liveFlags) watchServers(ctx context.Context, endpoints []inference.Endpoint, w *watcher) ([]monitor.State, error) {
	defer showWaiting("Watching the server", f.duration)()
	sources := []monitor.Source{&live.NVML{Options: f.Options, Interval: f.interval(), Host: &live.Host{}, Polled: w.poll, Completed: w.take}}
	for _, endpoint := range endpoints {
		sources = append(sources, &live.Server{
			Name: live.NameServer, Endpoint: endpoint, Client: &http.Client{Timeout: serverTimeout},
			Interval: f.interval(), MaxBytes: inference.DefaultMaxBytes, GPUs: w.wanted,
		})
	}
	m := monitor.Start(monitor.Config{Window: f.duration, Sources: sources}, zap.NewNop())
	servers := awaitServers(ctx, m, len(endpoints), f.duration)
	return servers, m.Stop(context.WithoutCancel(ctx))
}

// awaitServers returns each server as it was when it failed or had been watched for the duration.
// One that failed is there a second time, as it last answered, if it had been watched for a while.
func awaitServers(ctx context.Context, m *monitor.Monitor, count int, duration time.Duration) []monitor.State {
	var done []monitor.State
	watched := map[monitor.SourceID]monitor.State{}
	// Behind a balancer the window starts again and again, and never fills.
	giveUp := time.Now().Add(2*duration + serverTimeout)
	m.Await(ctx, func(states []monitor.State) bool {
		for _, s := range states {
			server, answered := s.Detail.(*live.ServerState)
			finished := s.Err != nil || ctx.Err() != nil || time.Now().After(giveUp) || (answered && server.Load.Seconds >= 0.99*duration.Seconds())
			isDone := slices.ContainsFunc(done, func(d monitor.State) bool { return d.SourceID == s.SourceID })
			if answered && s.Err == nil && server.Load.Seconds > 0 && !isDone {
				watched[s.SourceID] = s
			}
			if s.Name == live.NameServer && finished && !isDone {
				done = append(done, s)
			}
		}
		return len(done) == count
	})
	for _, s := range done {
		if last, wasWatched := watched[s.SourceID]; wasWatched && s.Err != nil {
			done = append(done, last)
		}
	}
	slices.SortFunc(done, func(a, b monitor.State) int { return strings.Compare(a.Server, b.Server) })
	return done
}

// servingOf judges the models by the whole look at the GPUs, and adds the GPUs that were matched with them.
func servingOf(servers []monitor.State, w *watcher) *report.Serving {
	assessments, verdicts := w.look.Result(), map[string]diagnose.Diagnosis{}
	for id, a := range assessments {
		verdicts[id] = a.Diagnosis
	}
	s := report.NewServing(kindOfServers(servers))
	var matched []string
	for _, server := range servers {
		load := &server.Detail.(*live.ServerState).Load
		s.Source.Names, matched = append(s.Source.Names, server.Server), append(matched, load.GPUs...)
		s.Add(server.Server, load, serving.Judge(load, verdicts))
	}
	tracks := w.latestTracks()
	for i, a := range assess.InOrder(assessments, tracks) {
		if slices.Contains(matched, tracks[i].Device.ID()) {
			s.GPUs = append(s.GPUs, report.New(report.Source{Kind: "live GPUs"}, tracks[i], a, w.latest[i].Processes))
		}
	}
	return s
}

func kindOfServers(servers []monitor.State) string {
	var engines []string
	for _, s := range servers {
		engines = append(engines, cmp.Or(s.Detail.(*live.ServerState).Engine, "Triton"))
	}
	if len(slices.Compact(engines)) > 1 {
		return "live servers"
	}
	return "live " + engines[0]
}
