// Package promexporter is the collector's Prometheus exporter with one change: it keeps the gauges and
// counters of models in a store of its own. The original copies each series at every collection and
// every scrape, which for a server of many models is most of the collector's work.
// The settings, the listener and all other series remain the original's.
package promexporter

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configmiddleware"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// NewFactory returns the factory of the prometheus exporter.
func NewFactory() exporter.Factory {
	original := prometheusexporter.NewFactory()
	create := func(ctx context.Context, settings exporter.Settings, c component.Config) (exporter.Metrics, error) {
		config := *c.(*prometheusexporter.Config)
		if !spellsAsShipped(&config) {
			return original.CreateMetrics(ctx, settings, c)
		}
		// As the last one, it runs inside the user's authentication and middlewares.
		config.ServerConfig.Middlewares = append(slices.Clone(config.ServerConfig.Middlewares), configmiddleware.Config{ID: middlewareID})
		inner, err := original.CreateMetrics(ctx, settings, &config)
		if err != nil {
			return nil, err
		}
		return &splitExporter{Metrics: inner, store: newStore(config.MetricExpiration, settings.Logger)}, nil
	}
	return exporter.NewFactory(original.Type(), original.CreateDefaultConfig, exporter.WithMetrics(create, original.MetricsStability()))
}

// spellsAsShipped reports whether no setting changes a series, as the store knows only that one spelling.
func spellsAsShipped(c *prometheusexporter.Config) bool {
	return c.TranslationStrategy == "UnderscoreEscapingWithSuffixes" && c.WithoutScopeInfo &&
		c.Namespace == "" && len(c.ConstLabels) == 0 && !c.SendTimestamps && !c.EnableOpenMetrics &&
		c.ResourceConstantLabels.IsEmpty() && c.ResourceToTelemetrySettings.IsEmpty() //nolint:staticcheck // the original still obeys it
}

type splitExporter struct {
	exporter.Metrics
	store *store
}

func (e *splitExporter) Start(ctx context.Context, host component.Host) error {
	extensions := map[component.ID]component.Component{middlewareID: middleware{store: e.store}}
	maps.Copy(extensions, host.GetExtensions())
	return e.Metrics.Start(ctx, extendedHost{host, extensions})
}

// ConsumeMetrics may change the metrics, as the original declares that it does.
func (e *splitExporter) ConsumeMetrics(ctx context.Context, metrics pmetric.Metrics) error {
	e.store.take(metrics)
	return e.Metrics.ConsumeMetrics(ctx, metrics)
}

// A middleware is the only way onto the original's listener, and it must be one of the host's extensions.
var middlewareID = component.MustNewID("gpuwhy_model_series")

type middleware struct {
	component.StartFunc
	component.ShutdownFunc
	store *store
}

func (m middleware) GetHTTPHandler(context.Context) (extensionmiddleware.WrapHTTPHandlerFunc, error) {
	return func(_ context.Context, original http.Handler) (http.Handler, error) {
		return page{original, m.store}, nil
	}, nil
}

type extendedHost struct {
	component.Host
	extensions map[component.ID]component.Component
}

func (h extendedHost) GetExtensions() map[component.ID]component.Component { return h.extensions }
