package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver"
)

// Neither a scraper that has stopped reading nor a stuck driver may hold up the exit for longer.
const exporterStopTimeout = time.Second

// serve runs the collector's receiver into its Prometheus exporter until ctx ends.
// The port opens after the first poll, so that no scrape finds an empty page.
func (f *exporterFlags) serve(ctx context.Context, endpoint string, log io.Writer, listening func()) error {
	telemetry := component.TelemetrySettings{
		Logger:         zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(zapcore.AddSync(log)), zap.InfoLevel)),
		TracerProvider: tracenoop.NewTracerProvider(), MeterProvider: metricnoop.NewMeterProvider(), Resource: pcommon.NewResource(),
	}
	server, err := newPrometheusExporter(ctx, telemetry, endpoint)
	if err != nil {
		return err
	}
	polled := make(chan struct{})
	markPolled := sync.OnceFunc(func() { close(polled) })
	gpus, err := f.newReceiver(ctx, telemetry, func(ctx context.Context, metrics pmetric.Metrics) error {
		if metrics.DataPointCount() > 0 {
			defer markPolled()
		}
		return server.ConsumeMetrics(ctx, metrics)
	})
	if err != nil {
		return err
	}
	defer shutDown(gpus, server)
	if err := gpus.Start(ctx, noExtensions{}); err != nil {
		return err
	}
	select {
	case <-polled:
	case <-ctx.Done():
		return nil
	}
	if err := server.Start(ctx, noExtensions{}); err != nil {
		return fmt.Errorf("%w; choose another --port or --listen-address", err)
	}
	listening()
	<-ctx.Done()
	return nil
}

func (f *exporterFlags) newReceiver(ctx context.Context, telemetry component.TelemetrySettings, consume consumer.ConsumeMetricsFunc) (receiver.Metrics, error) {
	factory, off, interval := nvidiagpureceiver.NewFactory(), map[string]any{"enabled": false}, time.Duration(f.interval)
	config, err := configure(factory, map[string]any{
		"names": []string{"gpuwhy", "nvsonar"},
		// A poll shows within a second, and its series cannot expire before the next.
		"collection_interval": min(interval, time.Second),
		"initial_delay":       0,
		// These would become job and instance labels, which NVSonar's series do not have.
		"resource_attributes": map[string]any{"service.name": off, "service.instance.id": off},
		"nvml":                map[string]any{"library_path": f.driver.LibraryPath, "kernel_log": f.driver.KernelLog, "sample_interval": interval, "gpus": f.gpus},
	})
	next, nextErr := consumer.NewMetrics(consume)
	if err := errors.Join(err, nextErr); err != nil {
		return nil, err
	}
	return factory.CreateMetrics(ctx, receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: telemetry}, config, next)
}

func newPrometheusExporter(ctx context.Context, telemetry component.TelemetrySettings, endpoint string) (exporter.Metrics, error) {
	factory := prometheusexporter.NewFactory()
	config, err := configure(factory, map[string]any{"endpoint": endpoint, "translation_strategy": "UnderscoreEscapingWithSuffixes", "without_scope_info": true})
	if err != nil {
		return nil, err
	}
	return factory.CreateMetrics(ctx, exporter.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: telemetry}, config)
}

// configure reads settings as the collector reads them from its file.
func configure(factory component.Factory, settings map[string]any) (component.Config, error) {
	config := factory.CreateDefaultConfig()
	if err := confmap.NewFromStringMap(settings).Unmarshal(config); err != nil {
		return nil, err
	}
	return config, confmap.Validate(config)
}

func shutDown(components ...component.Component) {
	ctx, cancel := context.WithTimeout(context.Background(), exporterStopTimeout)
	defer cancel()
	for _, c := range components {
		_ = c.Shutdown(ctx) // whatever is left ends with the process
	}
}

type noExtensions struct{}

func (noExtensions) GetExtensions() map[component.ID]component.Component { return nil }
