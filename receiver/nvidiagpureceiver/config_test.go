package nvidiagpureceiver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"

	"github.com/gpuwhy/gpuwhy/internal/live"
)

func load(t *testing.T, yaml string) (*Config, error) {
	t.Helper()
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	config := createDefaultConfig().(*Config)
	if err := conf.Unmarshal(config); err != nil {
		return nil, err
	}
	return config, confmap.Validate(config)
}

func TestAnEmptyConfigWatchesEveryGPU(t *testing.T) {
	config, err := load(t, "{}")
	require.NoError(t, err)
	assert.Equal(t, 10*time.Second, config.CollectionInterval)
	sources := config.sources(serverClients{})
	require.Len(t, sources, 1)
	assert.Equal(t, time.Second, sources[0].(*live.NVML).Interval)
}

func TestSettingsReachTheirSources(t *testing.T) {
	config, err := load(t, `{nvml: {enabled: false}, replay: {path: a.csv, columns: "timestamp,power.draw", power_limit: 300}, nsys: {path: b, interval_seconds: 90}}`)
	require.NoError(t, err)
	sources := config.sources(serverClients{})
	require.Len(t, sources, 2)
	replay, reports := sources[0].(*live.Replay), sources[1].(*live.SavedReports)
	assert.Equal(t, []string{"timestamp", "power.draw"}, replay.Columns)
	assert.InDelta(t, 300, replay.PowerLimit, 0)
	assert.Equal(t, 90*time.Second, reports.Interval)
}

func TestABadSettingIsNamed(t *testing.T) {
	for yaml, message := range map[string]string{
		`{window: 30}`:                                               "window must be between",
		`{collection_interval: 0s}`:                                  "collection_interval",
		`{names: []}`:                                                "names must not be empty",
		`{names: [dcgm2]}`:                                           `"dcgm2"; the choices are gpuwhy, dcgm, `,
		`{nvml: {sample_interval: 1}}`:                               "sample_interval must be",
		`{nvml: {timeout: 0s}}`:                                      "timeout must be",
		`{nvml: {gpus: [0, -1]}}`:                                    "gpus must hold indexes",
		`{nvml: {enabled: false}}`:                                   "no other source",
		`{nvml: {lib_path: x}}`:                                      "lib_path",
		`{replay: {columns: "a,b"}}`:                                 "name no reading",
		`{replay: {interval: 2}}`:                                    "interval must have a unit",
		`{replay: {power_limit: -1}}`:                                "power limit",
		`{triton: {endpoints: ["ftp://a"]}}`:                         "URL number 1",
		`{triton: {scrape_interval: 5}}`:                             "scrape_interval must be",
		`{triton: {timeout: 0s}}`:                                    "timeout must be set",
		`{nsys: {command: "echo 'a"}}`:                               "command cannot be split",
		`{nsys: {duration: 5}}`:                                      "duration must be",
		`{nsys: {duration: 1h}}`:                                     "timeout must be",
		`{nsys: {frequency: 5}}`:                                     "frequency must be",
		`{nsys: {devices: "--help"}}`:                                "devices must be",
		`{nvml: {enabled: false}, nsys: {trigger: {enabled: true}}}`: "trigger needs nvml",
		`{owners: {kubelet_socket: "unix:///a.sock"}}`:               "with no scheme",
		`{nsys: {interval_seconds: -1}}`:                             "interval_seconds",
	} {
		_, err := load(t, yaml)
		assert.ErrorContains(t, err, message, yaml)
	}
}
