package monitor

import (
	"context"
	"net/http"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/triton"
)

// TritonConfig scrapes inference servers, each in a goroutine of its own.
type TritonConfig struct {
	Endpoints []triton.Endpoint
	Client    *http.Client
	Interval  time.Duration
	MaxBytes  int64
}

// Server is the latest of one inference server.
type Server struct {
	*triton.Capture
	// Starts says since when each cumulative series has counted.
	Starts map[*dto.Metric]time.Time
	Load   gpu.ServerLoad
	Models []serving.Model
}

// A window holds at most this many steps; scrapes in between only renew the series.
const stepsPerWindow = 60

// scraperOf keeps the start times through a failure, and not the window: what a
// server did while it was away cannot be placed in time.
func (c *TritonConfig) scraperOf(endpoint triton.Endpoint) func(context.Context, *feed) error {
	var starts triton.Starts
	return func(ctx context.Context, f *feed) error {
		window := triton.Window{Length: f.monitor.window}
		defer c.Client.CloseIdleConnections()
		var server Server
		var judged time.Time
		// The second scrape comes early, as the first gives no verdict.
		for wait := min(c.Interval, time.Second); ; wait = c.Interval {
			capture, err := endpoint.Scrape(ctx, c.Client, c.MaxBytes)
			if err != nil {
				return err
			}
			if capture.Time.Sub(judged) >= window.Length/stepsPerWindow || len(server.Models) != capture.ModelCount() {
				window.Add(capture)
				server.Load, judged = window.Load(), capture.Time
				server.Models = serving.Judge(&server.Load, f.monitor.liveVerdicts())
			}
			server.Capture, server.Starts = capture, starts.Of(capture)
			if f.publish(Source{Triton: new(server)}); !sleep(ctx, wait) {
				return nil
			}
		}
	}
}

// liveVerdicts holds those of this machine's own GPUs, by UUID.
func (m *Monitor) liveVerdicts() map[string]diagnose.Diagnosis {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	verdicts := map[string]diagnose.Diagnosis{}
	for _, g := range m.sources[SourceID{Name: NVML}].GPUs {
		verdicts[g.Device.ID()] = g.Diagnosis
	}
	return verdicts
}
