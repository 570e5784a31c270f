package nvidiagpureceiver

import (
	"reflect"
	"slices"

	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// metricSettings is one metric's entry under `metrics`. mdatagen gives each
// metric a type of its own, so only reflection can treat them alike.
type metricSettings struct {
	enabled  bool
	dropped  []string // attributes
	strategy string
}

const attributesField = "EnabledAttributes"

func settingsByName(config metadata.MetricsConfig) map[string]metricSettings {
	all, defaults := map[string]metricSettings{}, reflect.ValueOf(metadata.DefaultMetricsConfig())
	for field, metric := range reflect.ValueOf(config).Fields() {
		settings := metricSettings{enabled: metric.FieldByName("Enabled").Bool()}
		if kept := metric.FieldByName(attributesField); kept.IsValid() {
			declared := defaults.FieldByIndex(field.Index).FieldByName(attributesField)
			settings.dropped = droppedAttributes(stringsOf(declared), stringsOf(kept))
			settings.strategy = metric.FieldByName("AggregationStrategy").String()
		}
		all[field.Tag.Get("mapstructure")] = settings
	}
	return all
}

func droppedAttributes(declared, kept []string) (dropped []string) {
	for _, key := range declared {
		if !slices.Contains(kept, key) {
			dropped = append(dropped, key)
		}
	}
	// A gauge does not declare its owner, so the user cannot list it. It is the GPU's, and goes with the GPU.
	if slices.Contains(dropped, "gpu") && slices.Contains(dropped, "hw.id") {
		for _, a := range ownerAttributes {
			if !slices.Contains(declared, a.key) {
				dropped = append(dropped, a.key)
			}
		}
	}
	return dropped
}

func stringsOf(slice reflect.Value) (texts []string) {
	for _, item := range slice.Seq2() {
		texts = append(texts, item.String())
	}
	return texts
}

// withAllAttributes leaves the dropping of attributes to aggregate.
func withAllAttributes(config metadata.MetricsBuilderConfig) metadata.MetricsBuilderConfig {
	defaults := reflect.ValueOf(metadata.DefaultMetricsConfig())
	for field, metric := range reflect.ValueOf(&config.Metrics).Elem().Fields() {
		if kept := metric.FieldByName(attributesField); kept.IsValid() {
			kept.Set(defaults.FieldByIndex(field.Index).FieldByName(attributesField))
		}
	}
	return config
}
