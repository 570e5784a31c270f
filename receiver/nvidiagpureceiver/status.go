package nvidiagpureceiver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"

	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// A permanent error cannot be taken back, so a fault must first last this long,
// or a window where that is shorter.
const restartPatience = 30 * time.Second

// statusReporter gives a receiver the status "recoverable error" while a source is down, and
// "permanent error" when only a restart can bring its GPUs back. Unlike a fatal error, that
// leaves the process running; the health_check extension can turn it into a failed probe.
type statusReporter struct {
	component.Component
	watch     *watch
	stop      context.CancelFunc
	reporting sync.WaitGroup
}

func withStatus(receiver component.Component, w *watch) component.Component {
	return &statusReporter{Component: receiver, watch: w, stop: func() {}}
}

func (r *statusReporter) Start(ctx context.Context, host component.Host) error {
	if err := r.Component.Start(ctx, host); err != nil {
		return err
	}
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.reporting.Go(func() { r.report(ctx, host) })
	return nil
}

func (r *statusReporter) report(ctx context.Context, host component.Host) {
	patience := min(restartPatience, r.watch.config.Window)
	var checkDriver <-chan time.Time // a driver that hangs publishes nothing
	if r.watch.config.NVML.Enabled {
		checkDriver = time.Tick(max(time.Second, patience/6))
	}
	for wasDown := false; ; {
		changed := r.watch.monitor.Changed()
		failure := failuresOf(r.watch.monitor.Snapshot())
		switch {
		case failure != nil && !wasDown:
			componentstatus.ReportStatus(host, componentstatus.NewRecoverableErrorEvent(failure))
		case failure == nil && wasDown:
			componentstatus.ReportStatus(host, componentstatus.NewEvent(componentstatus.StatusOK))
		}
		wasDown = failure != nil
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-checkDriver:
			if fault := nvml.NeedsRestart(patience); fault != nil {
				r.watch.adviseRestart(fault)
				componentstatus.ReportStatus(host, componentstatus.NewPermanentErrorEvent(fault))
				return
			}
		}
	}
}

func failuresOf(states []monitor.State) error {
	var failures []error
	for _, s := range states {
		if s.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", strings.TrimSpace(string(s.Name)+" "+s.Server), s.Err))
		}
	}
	return errors.Join(failures...)
}

func (r *statusReporter) Shutdown(ctx context.Context) error {
	r.stop()
	r.reporting.Wait()
	return r.Component.Shutdown(ctx)
}
