package live

import (
	"context"
	"net/http"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// The labels of inference servers. Either may be of any engine.
const (
	NameServer monitor.SourceName = "server"
	NameTriton monitor.SourceName = "triton"
)

// Server scrapes one inference server.
type Server struct {
	// Name is NameServer, or NameTriton for one that was given under that older name.
	Name     monitor.SourceName
	Endpoint inference.Endpoint
	Client   *http.Client
	Interval time.Duration
	MaxBytes int64
	// GPUs holds the indexes of this machine's GPUs that the server runs on, or none to find them.
	GPUs []int
	// ProcRoot is where to look for the process that listens on the endpoint's port. It defaults to /proc.
	ProcRoot string
	// Unsent, if set, tells a capture whose families nobody needs. They are most of its memory.
	Unsent func(*inference.Capture) bool

	// The start times outlive a failure, and the window does not: what
	// a server did while it was away cannot be placed in time.
	starts inference.Starts
}

// ServerState is the detail of an inference server's state.
type ServerState struct {
	*inference.Capture
	// Starts says since when each cumulative series has counted.
	Starts map[*dto.Metric]time.Time
	Load   gpu.ServerLoad
	Models []serving.Model

	shown serverDemand
}

// A window holds at most this many steps; scrapes in between only renew the series.
const stepsPerWindow = 60

// A load speaks for its GPUs until the next is overdue.
const staleSteps, staleSlack = 2, 2 * time.Second

// ID implements monitor.Source.
func (s *Server) ID() monitor.SourceID {
	return monitor.SourceID{Name: s.Name, Server: s.Endpoint.Name}
}

// Run implements monitor.Source.
func (s *Server) Run(ctx context.Context, feed *monitor.Feed) error {
	window := inference.Window{Length: feed.Window()}
	defer s.Client.CloseIdleConnections()
	var server ServerState
	var judged time.Time
	var place placement
	// The second scrape comes early, as the first gives no verdict.
	for wait := min(s.Interval, time.Second); ; wait = s.Interval {
		capture, err := s.Endpoint.Scrape(ctx, s.Client, s.MaxBytes)
		if err != nil {
			return err
		}
		if before := server.Capture; before == nil || capture.Engine != before.Engine || place.listenerEnded() || (capture.Engine != "" && inference.Restarted(before, capture)) {
			place, capture.Settings = s.locate(ctx, feed), s.Endpoint.Settings(ctx, s.Client, capture.Engine)
		} else {
			capture.Settings = before.Settings
		}
		if capture.Time.Sub(judged) >= window.Length/stepsPerWindow || len(server.Models) != capture.ModelCount() {
			window.Add(capture)
			server.Load, judged = window.Load(), capture.Time
			local := feed.StateOf(monitor.SourceID{Name: NameNVML}).GPUs
			server.shown = place.join(&server.Load, local, capture.Engine != "")
			server.shown.expires = judged.Add(staleSteps*max(s.Interval, window.Length/stepsPerWindow) + staleSlack)
			server.Models = serving.Judge(&server.Load, verdictsOf(local))
		}
		if s.Unsent != nil && s.Unsent(capture) {
			capture.Families = nil
		}
		server.Capture, server.Starts = capture, s.starts.Of(capture)
		feed.Publish(monitor.State{Detail: new(server)})
		if !monitor.Sleep(ctx, wait) {
			return nil
		}
	}
}

// verdictsOf holds them by the GPU's id.
func verdictsOf(gpus []monitor.GPU) map[string]diagnose.Diagnosis {
	verdicts := map[string]diagnose.Diagnosis{}
	for _, g := range gpus {
		verdicts[g.Device.ID()] = g.Diagnosis
	}
	return verdicts
}
