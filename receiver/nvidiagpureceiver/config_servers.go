package nvidiagpureceiver

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// TritonConfig scrapes Triton Inference Servers. It is off while it has no endpoint.
type TritonConfig struct {
	// ClientConfig applies to all endpoints. Its own endpoint counts as one more.
	confighttp.ClientConfig `mapstructure:",squash"`

	// Endpoints holds the metrics URLs.
	Endpoints      []string      `mapstructure:"endpoints"`
	ScrapeInterval time.Duration `mapstructure:"scrape_interval"`
	MaxResponseMiB int64         `mapstructure:"max_response_mib"`
}

func defaultTritonConfig() TritonConfig {
	client := confighttp.NewDefaultClientConfig()
	client.Timeout = 5 * time.Second
	return TritonConfig{ClientConfig: client, ScrapeInterval: 5 * time.Second, MaxResponseMiB: inference.DefaultMaxBytes >> 20}
}

// Validate reports a setting that cannot work. It never repeats a URL, which may hold a password.
func (c *TritonConfig) Validate() error {
	switch {
	case c.ScrapeInterval < shortestSampleInterval:
		return fmt.Errorf("scrape_interval must be 100ms or more, and have a unit; it is %s", c.ScrapeInterval)
	case c.Timeout < time.Millisecond:
		return fmt.Errorf("timeout must be set, and have a unit; it is %s", c.Timeout)
	case c.MaxResponseMiB < 1 || c.MaxResponseMiB > 1024:
		return fmt.Errorf("max_response_mib must be between 1 and 1024; it is %d", c.MaxResponseMiB)
	}
	_, err := c.endpoints()
	return err
}

func (c *TritonConfig) endpoints() ([]inference.Endpoint, error) {
	return inference.ParseEndpoints(slices.Concat(c.Endpoints, []string{c.Endpoint}))
}

func (c *TritonConfig) sources(client *http.Client) (sources []monitor.Source) {
	endpoints, _ := c.endpoints() // Validate has seen to the error
	for _, endpoint := range endpoints {
		sources = append(sources, &live.Server{Name: live.NameTriton, Endpoint: endpoint, Client: client, Interval: c.ScrapeInterval, MaxBytes: c.MaxResponseMiB << 20})
	}
	return sources
}

// client is nil while there is no endpoint.
func (c *TritonConfig) client(ctx context.Context, host component.Host, settings component.TelemetrySettings) (*http.Client, error) {
	if endpoints, _ := c.endpoints(); len(endpoints) == 0 {
		return nil, nil
	}
	return c.ToClient(ctx, host.GetExtensions(), settings)
}
