// Package exitdeadline is the exit_deadline extension, which bounds the time from
// SIGTERM to the collector's exit. No setting of an exporter can: at shutdown it
// offers each queued request in turn, and a silent backend lets each time out.
package exitdeadline

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.uber.org/zap"
)

// Config configures the extension.
type Config struct {
	// Timeout is how long the shutdown may take.
	Timeout time.Duration `mapstructure:"timeout"`
}

// Validate reports a setting that cannot work.
func (c *Config) Validate() error {
	if c.Timeout < time.Second {
		return fmt.Errorf("timeout must be 1s or more, and have a unit; it is %s", c.Timeout)
	}
	return nil
}

// NewFactory returns the extension's factory.
func NewFactory() extension.Factory {
	return extension.NewFactory(component.MustNewType("exit_deadline"),
		func() component.Config { return &Config{Timeout: 4 * time.Second} },
		func(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
			d := &deadline{timeout: config.(*Config).Timeout, logger: settings.Logger}
			d.exiting, d.announce = context.WithCancel(context.Background())
			return d, nil
		}, component.StabilityLevelAlpha)
}

type deadline struct {
	timeout time.Duration
	logger  *zap.Logger
	signals chan os.Signal

	exiting  context.Context
	announce context.CancelFunc
}

// Exiting returns a context that ends when the deadline starts to run, or never if the host
// lacks the extension. A receiver must clean up then: its Shutdown may wait behind an exporter's.
func Exiting(host component.Host) context.Context {
	for _, e := range host.GetExtensions() {
		if d, ok := e.(*deadline); ok {
			return d.exiting
		}
	}
	return context.Background()
}

func (d *deadline) Start(context.Context, component.Host) error {
	signals := make(chan os.Signal, 1)
	d.signals = signals
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		if _, signalled := <-signals; signalled {
			time.AfterFunc(d.timeout, d.exit)
			d.announce()
		}
	}()
	return nil
}

func (d *deadline) exit() {
	// A log that nobody reads can block too.
	time.AfterFunc(100*time.Millisecond, func() { os.Exit(0) })
	d.logger.Warn("The shutdown is cut short, and what is still queued is lost", zap.Duration("after", d.timeout))
}

// Shutdown leaves a deadline running, as the signal may have come during a reload.
func (d *deadline) Shutdown(context.Context) error {
	if d.signals != nil {
		signal.Stop(d.signals)
		close(d.signals)
		d.signals = nil
	}
	return nil
}
