package nvidiagpureceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/scraper"
	"go.opentelemetry.io/collector/scraper/scraperhelper"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// NewFactory returns the factory of the nvidia_gpu receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig,
		receiver.WithMetrics(createMetrics, metadata.MetricsStability),
		receiver.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	controller := scraperhelper.NewDefaultControllerConfig()
	controller.CollectionInterval = 10 * time.Second
	return &Config{
		ControllerConfig:     controller,
		MetricsBuilderConfig: metadata.NewDefaultMetricsBuilderConfig(),
		Window:               diagnose.DefaultWindow,
		Names:                []string{ownNames},
		NVML:                 NVMLConfig{Enabled: true, SampleInterval: time.Second, Timeout: 2 * time.Second, KernelLog: "/dev/kmsg"},
		Nsys:                 defaultNsysConfig(),
		Servers:              defaultServersConfig(),
		Triton:               defaultServersConfig(),
		DCGM:                 defaultDCGMConfig(),
		PassThrough:          PassThroughConfig{MaxModels: defaultMaxPassedModels},
		Host:                 HostConfig{Enabled: true, SysRoot: "/sys"},
		Owners:               defaultOwnersConfig(),
		History:              defaultHistoryConfig(),
	}
}

func createMetrics(_ context.Context, settings receiver.Settings, c component.Config, next consumer.Metrics) (receiver.Metrics, error) {
	config := c.(*Config)
	s := newMetricsScraper(config, settings)
	metrics, err := scraper.NewMetrics(s.scrape, scraper.WithStart(s.start), scraper.WithShutdown(s.shutdown))
	if err != nil {
		return nil, err
	}
	controller, err := scraperhelper.NewMetricsController(&config.ControllerConfig, settings, next, scraperhelper.AddMetricsScraper(metadata.Type, metrics))
	return withStatus(controller, &s.watch), err
}

func createLogs(_ context.Context, settings receiver.Settings, c component.Config, next consumer.Logs) (receiver.Logs, error) {
	config := c.(*Config)
	s := newLogsScraper(config, settings, next)
	factory := scraper.NewFactory(metadata.Type, nil, scraper.WithLogs(func(context.Context, scraper.Settings, component.Config) (scraper.Logs, error) {
		return scraper.NewLogs(s.scrape, scraper.WithStart(s.start), scraper.WithShutdown(s.shutdown))
	}, metadata.LogsStability))
	controller, err := scraperhelper.NewLogsController(&config.ControllerConfig, settings, next, scraperhelper.AddFactoryWithConfig(factory, nil))
	return withStatus(controller, &s.watch), err
}
