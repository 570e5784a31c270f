package nvidiagpureceiver

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"

	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// A permanent error cannot be taken back, so a fault must first last this long,
// or a window where that is shorter.
const restartPatience = 30 * time.Second

// liveness gives a receiver the status "permanent error" when only a restart can
// bring its GPUs back. Unlike a fatal error, that leaves the process running; the
// health_check extension can turn it into a failed probe.
type liveness struct {
	component.Component
	patience time.Duration
	advise   func(error)
	stop     context.CancelFunc
	watching sync.WaitGroup
}

func withLiveness(receiver component.Component, w *watch) component.Component {
	if !w.config.NVML.Enabled {
		return receiver
	}
	return &liveness{Component: receiver, patience: min(restartPatience, w.config.Window), advise: w.adviseRestart, stop: func() {}}
}

func (l *liveness) Start(ctx context.Context, host component.Host) error {
	if err := l.Component.Start(ctx, host); err != nil {
		return err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.watching.Go(func() { l.watch(ctx, host) })
	return nil
}

func (l *liveness) watch(ctx context.Context, host component.Host) {
	for tick := time.Tick(max(time.Second, l.patience/6)); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if fault := nvml.NeedsRestart(l.patience); fault != nil {
			l.advise(fault)
			componentstatus.ReportStatus(host, componentstatus.NewPermanentErrorEvent(fault))
			return
		}
	}
}

func (l *liveness) Shutdown(ctx context.Context) error {
	l.stop()
	l.watching.Wait()
	return l.Component.Shutdown(ctx)
}
