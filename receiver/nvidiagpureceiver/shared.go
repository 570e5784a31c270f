package nvidiagpureceiver

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/extension/exitdeadline"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// The metrics and the logs of one configured receiver are separate components,
// which know each other only by their config. They share one monitor.
var (
	sharedMutex sync.Mutex
	shared      = map[*Config]*sharedMonitor{}
)

type sharedMonitor struct {
	*monitor.Monitor
	historian *historian
	users     int
	advised   sync.Once // a restart
	stopped   sync.Once
}

// watch is one component's hold on the monitor.
type watch struct {
	config *Config
	component.TelemetrySettings
	monitor *sharedMonitor // nil until started
}

func (w *watch) start(ctx context.Context, host component.Host) error {
	sharedMutex.Lock()
	defer sharedMutex.Unlock()
	if shared[w.config] == nil {
		clients, err := w.config.clients(ctx, host, w.TelemetrySettings)
		if err != nil {
			return err
		}
		config := w.config.monitor(clients)
		historian := startHistorian(w.config.History, &config, w.Logger)
		s := &sharedMonitor{Monitor: monitor.Start(config, w.Logger), historian: historian}
		context.AfterFunc(exitdeadline.Exiting(host), func() { s.stop(context.Background(), w.Logger) })
		shared[w.config] = s
	}
	shared[w.config].users++
	w.monitor = shared[w.config]
	return nil
}

// A source that is stuck in the kernel must not keep the collector from exiting. An nsys that
// ignores SIGTERM needs one second of this, and more on a busy machine.
const stopTimeout = 3 * time.Second

func (w *watch) shutdown(ctx context.Context) error {
	sharedMutex.Lock()
	defer sharedMutex.Unlock()
	if w.monitor == nil {
		return nil
	}
	s := shared[w.config]
	if w.monitor, s.users = nil, s.users-1; s.users > 0 {
		return nil
	}
	delete(shared, w.config)
	s.stop(ctx, w.Logger)
	return nil
}

// stop has no error, as that would end a collector that is only reloading.
func (s *sharedMonitor) stop(ctx context.Context, logger *zap.Logger) {
	s.stopped.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, stopTimeout)
		defer cancel()
		var writing sync.WaitGroup // meanwhile, or a stuck source would use up its time
		defer writing.Wait()
		writing.Go(func() { s.historian.stop(ctx) })
		if s.Stop(ctx) != nil {
			logger.Warn("A source has not stopped in time, and is left behind")
		}
	})
}

// adviseRestart logs once, though the metrics and the logs both find the fault.
func (w *watch) adviseRestart(fault error) {
	w.monitor.advised.Do(func() {
		w.Logger.Error("Restart the collector, or its container, to read the GPUs again", zap.String("cause", fault.Error()))
	})
}

func (w *watch) hostName() string {
	own, _ := os.Hostname()
	return validText(cmp.Or(w.config.HostName, own, "localhost"))
}

func (w *watch) resource() pcommon.Resource {
	host := w.hostName()
	builder := metadata.NewResourceBuilder(w.config.ResourceAttributes)
	builder.SetHostName(host)
	builder.SetServiceName("gpuwhy")
	builder.SetServiceInstanceID(host)
	return builder.Emit()
}
