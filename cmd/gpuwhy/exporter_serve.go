package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/gpuwhy/gpuwhy/internal/exposition"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver"
)

const (
	// A stuck driver may not hold up the exit for longer.
	exporterStopTimeout = time.Second
	// A client that stops sending or reading loses its connection after this.
	clientPatience = time.Minute
)

// serve shows the receiver's latest metrics until ctx ends.
// The port opens after the first poll, so that no scrape finds an empty page.
func (f *exporterFlags) serve(ctx context.Context, endpoint string, log io.Writer, listening func()) error {
	logger := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(zapcore.AddSync(log)), zap.InfoLevel))
	latest, polled := new(exposition.Latest), make(chan struct{})
	markPolled := sync.OnceFunc(func() { close(polled) })
	gpus, err := f.newReceiver(ctx, logger, func(_ context.Context, metrics pmetric.Metrics) error {
		if latest.Set(metrics); metrics.DataPointCount() > 0 {
			markPolled()
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer shutDown(gpus)
	if err := gpus.Start(ctx, noExtensions{}); err != nil {
		return err
	}
	select {
	case <-polled:
	case <-ctx.Done():
		return nil
	}
	listener, err := net.Listen("tcp", endpoint)
	if err != nil {
		return fmt.Errorf("%w; choose another --port or --listen-address", err)
	}
	listening()
	server := newMetricsServer(latest, logger)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func newMetricsServer(series prometheus.Collector, logger *zap.Logger) *http.Server {
	registry, routes, complaints := prometheus.NewRegistry(), http.NewServeMux(), zap.NewStdLog(logger)
	registry.MustRegister(series)
	routes.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: complaints}))
	return &http.Server{Handler: routes, ErrorLog: complaints, ReadTimeout: clientPatience, WriteTimeout: clientPatience, IdleTimeout: 2 * clientPatience}
}

func (f *exporterFlags) newReceiver(ctx context.Context, logger *zap.Logger, consume consumer.ConsumeMetricsFunc) (receiver.Metrics, error) {
	factory, interval := nvidiagpureceiver.NewFactory(), time.Duration(f.interval)
	config := factory.CreateDefaultConfig()
	err := confmap.NewFromStringMap(map[string]any{
		"names": []string{"gpuwhy", "nvsonar"},
		// A poll shows within a second.
		"collection_interval": min(interval, time.Second),
		"initial_delay":       0,
		"nvml":                map[string]any{"library_path": f.driver.LibraryPath, "kernel_log": f.driver.KernelLog, "sample_interval": interval, "gpus": f.gpus},
	}).Unmarshal(config)
	next, nextErr := consumer.NewMetrics(consume)
	if err := errors.Join(err, confmap.Validate(config), nextErr); err != nil {
		return nil, err
	}
	telemetry := component.TelemetrySettings{
		Logger: logger, TracerProvider: tracenoop.NewTracerProvider(), MeterProvider: metricnoop.NewMeterProvider(), Resource: pcommon.NewResource(),
	}
	return factory.CreateMetrics(ctx, receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: telemetry}, config, next)
}

func shutDown(gpus component.Component) {
	ctx, cancel := context.WithTimeout(context.Background(), exporterStopTimeout)
	defer cancel()
	_ = gpus.Shutdown(ctx) // whatever is left ends with the process
}

type noExtensions struct{}

func (noExtensions) GetExtensions() map[component.ID]component.Component { return nil }
