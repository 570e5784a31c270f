// Package envprovider is the collector's env provider with one change: as in a
// shell, ${env:NAME:-default} takes the default when NAME is empty, not only when
// it is unset. Compose files and Helm charts pass empty variables, and an empty
// PORT would otherwise mean a random port.
package envprovider

import (
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
)

// NewFactory returns the provider's factory.
func NewFactory() confmap.ProviderFactory {
	return confmap.NewProviderFactory(func(settings confmap.ProviderSettings) confmap.Provider {
		return provider{envprovider.NewFactory().Create(settings)}
	})
}

type provider struct{ confmap.Provider }

func (p provider) Retrieve(ctx context.Context, uri string, watcher confmap.WatcherFunc) (*confmap.Retrieved, error) {
	name, fallback, hasDefault := strings.Cut(strings.TrimPrefix(uri, p.Scheme()+":"), ":-")
	if value, set := os.LookupEnv(name); !hasDefault || !set || value != "" {
		return p.Provider.Retrieve(ctx, uri, watcher)
	}
	if fallback == "" {
		return confmap.NewRetrieved("") // YAML would make it null
	}
	return confmap.NewRetrievedFromYAML([]byte(fallback))
}
