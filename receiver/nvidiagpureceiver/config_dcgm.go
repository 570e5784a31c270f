package nvidiagpureceiver

import (
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/config/confighttp"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// DCGMConfig names the dcgm-exporter of this node. It is off while the endpoint is empty.
type DCGMConfig struct {
	confighttp.ClientConfig `mapstructure:",squash"`
	ScrapeInterval          time.Duration `mapstructure:"scrape_interval"`
}

func defaultDCGMConfig() DCGMConfig {
	c := DCGMConfig{ClientConfig: confighttp.NewDefaultClientConfig(), ScrapeInterval: 10 * time.Second}
	c.Timeout = 5 * time.Second
	return c
}

// Validate reports a setting that cannot work.
func (c *DCGMConfig) Validate() error {
	if c.ScrapeInterval < shortestSampleInterval || c.Timeout < shortestSampleInterval {
		return fmt.Errorf("scrape_interval and timeout must be 100ms or more, and have a unit; they are %s and %s", c.ScrapeInterval, c.Timeout)
	}
	if _, err := dcgm.ParseEndpoint(c.Endpoint); err != nil && c.Endpoint != "" {
		return fmt.Errorf("endpoint (DCGM): %w", err)
	}
	return nil
}

// source is nil while it is off.
func (c *DCGMConfig) source(client *http.Client) *live.DCGM {
	endpoint, err := dcgm.ParseEndpoint(c.Endpoint)
	if err != nil {
		return nil
	}
	return &live.DCGM{Endpoint: endpoint, Client: client, Interval: c.ScrapeInterval}
}
