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

// ServersConfig scrapes inference servers of any engine. It is off while it has no endpoint.
type ServersConfig struct {
	// ClientConfig applies to all endpoints. Its own endpoint counts as one more.
	confighttp.ClientConfig `mapstructure:",squash"`

	// Endpoints holds the metrics URLs.
	Endpoints      []string      `mapstructure:"endpoints"`
	ScrapeInterval time.Duration `mapstructure:"scrape_interval"`
	MaxResponseMiB int64         `mapstructure:"max_response_mib"`
	// GPUs holds the indexes of this machine's GPUs that a server runs on, by the server's label.
	GPUs map[string][]int `mapstructure:"gpus"`
}

// TritonConfig is the older name of ServersConfig.
type TritonConfig = ServersConfig

func defaultServersConfig() ServersConfig {
	client := confighttp.NewDefaultClientConfig()
	client.Timeout = 5 * time.Second
	return ServersConfig{ClientConfig: client, ScrapeInterval: 5 * time.Second, MaxResponseMiB: inference.DefaultMaxBytes >> 20}
}

// Validate reports a setting that cannot work. It never repeats a URL, which may hold a password.
func (c *ServersConfig) Validate() error {
	switch {
	case c.ScrapeInterval < shortestSampleInterval:
		return fmt.Errorf("scrape_interval must be 100ms or more, and have a unit; it is %s", c.ScrapeInterval)
	case c.Timeout < time.Millisecond:
		return fmt.Errorf("timeout must be set, and have a unit; it is %s", c.Timeout)
	case c.MaxResponseMiB < 1 || c.MaxResponseMiB > 1024:
		return fmt.Errorf("max_response_mib must be between 1 and 1024; it is %d", c.MaxResponseMiB)
	}
	if _, err := c.endpoints(); err != nil {
		return err
	}
	names := c.names()
	for name, indexes := range c.GPUs {
		if !slices.Contains(names, name) {
			return fmt.Errorf("gpus names a server that is not among the endpoints, whose names are %v", names)
		}
		if len(indexes) == 0 || slices.Min(indexes) < 0 {
			return fmt.Errorf("gpus must hold indexes from 0 on; for %s it is %v", name, indexes)
		}
	}
	return nil
}

func (c *ServersConfig) endpoints() ([]inference.Endpoint, error) {
	return inference.ParseEndpoints(slices.Concat(c.Endpoints, []string{c.Endpoint}))
}

func (c *ServersConfig) names() (names []string) {
	endpoints, _ := c.endpoints() // Validate reports the error
	for _, endpoint := range endpoints {
		names = append(names, endpoint.Name)
	}
	return names
}

func (c *ServersConfig) sources(name monitor.SourceName, client *http.Client, procRoot string, passed *PassThroughConfig) (sources []monitor.Source) {
	endpoints, _ := c.endpoints() // Validate has seen to the error
	for _, endpoint := range endpoints {
		endpoint.Section = map[monitor.SourceName]string{live.NameServer: "servers", live.NameTriton: "triton"}[name]
		sources = append(sources, &live.Server{
			Name: name, Endpoint: endpoint, Client: client, Interval: c.ScrapeInterval, MaxBytes: c.MaxResponseMiB << 20,
			GPUs: c.GPUs[endpoint.Name], ProcRoot: procRoot, Unsent: passed.excludes,
		})
	}
	return sources
}

// client is nil while there is no endpoint.
func (c *ServersConfig) client(ctx context.Context, host component.Host, settings component.TelemetrySettings) (*http.Client, error) {
	if len(c.names()) == 0 {
		return nil, nil
	}
	return c.ToClient(ctx, host.GetExtensions(), settings)
}

// serverClients can only be made at start. Each list has its own, so that one's credentials never reach the other's servers.
type serverClients struct{ servers, triton, dcgm *http.Client }

func (c *Config) clients(ctx context.Context, host component.Host, settings component.TelemetrySettings) (clients serverClients, err error) {
	if clients.servers, err = c.Servers.client(ctx, host, settings); err != nil {
		return clients, fmt.Errorf("servers: %w", err)
	}
	if clients.triton, err = c.Triton.client(ctx, host, settings); err != nil {
		return clients, fmt.Errorf("triton: %w", err)
	}
	if c.DCGM.Endpoint != "" {
		if clients.dcgm, err = c.DCGM.ToClient(ctx, host.GetExtensions(), settings); err != nil {
			return clients, fmt.Errorf("dcgm: %w", err)
		}
	}
	return clients, nil
}
