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
	"github.com/gpuwhy/gpuwhy/internal/source/triton"
)

// NameTriton labels Triton's servers.
const NameTriton monitor.SourceName = "triton"

// Triton scrapes one inference server.
type Triton struct {
	Endpoint triton.Endpoint
	Client   *http.Client
	Interval time.Duration
	MaxBytes int64

	// The start times outlive a failure, and the window does not: what
	// a server did while it was away cannot be placed in time.
	starts triton.Starts
}

// Server is the detail of an inference server's state.
type Server struct {
	*triton.Capture
	// Starts says since when each cumulative series has counted.
	Starts map[*dto.Metric]time.Time
	Load   gpu.ServerLoad
	Models []serving.Model
}

// A window holds at most this many steps; scrapes in between only renew the series.
const stepsPerWindow = 60

// ID implements monitor.Source.
func (t *Triton) ID() monitor.SourceID {
	return monitor.SourceID{Name: NameTriton, Server: t.Endpoint.Name}
}

// Run implements monitor.Source.
func (t *Triton) Run(ctx context.Context, feed *monitor.Feed) error {
	window := triton.Window{Length: feed.Window()}
	defer t.Client.CloseIdleConnections()
	var server Server
	var judged time.Time
	// The second scrape comes early, as the first gives no verdict.
	for wait := min(t.Interval, time.Second); ; wait = t.Interval {
		capture, err := t.Endpoint.Scrape(ctx, t.Client, t.MaxBytes)
		if err != nil {
			return err
		}
		if capture.Time.Sub(judged) >= window.Length/stepsPerWindow || len(server.Models) != capture.ModelCount() {
			window.Add(capture)
			server.Load, judged = window.Load(), capture.Time
			server.Models = serving.Judge(&server.Load, localVerdicts(feed))
		}
		server.Capture, server.Starts = capture, t.starts.Of(capture)
		feed.Publish(monitor.State{Detail: new(server)})
		if !monitor.Sleep(ctx, wait) {
			return nil
		}
	}
}

// localVerdicts holds those of this machine's own GPUs, by UUID.
func localVerdicts(feed *monitor.Feed) map[string]diagnose.Diagnosis {
	verdicts := map[string]diagnose.Diagnosis{}
	for _, g := range feed.StateOf(monitor.SourceID{Name: NameNVML}).GPUs {
		verdicts[g.Device.ID()] = g.Diagnosis
	}
	return verdicts
}
