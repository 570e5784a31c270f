package nvidiagpureceiver

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

func declaredNames() (names []string) {
	for _, declared := range reflect.ValueOf(metadata.MetricsInfo).Fields() {
		names = append(names, declared.FieldByName("Name").String())
	}
	return names
}

func everythingWith(t *testing.T, metrics string) map[string]pmetric.Metric {
	scraper := scraperFor(t, "{nsys: {all_counters: true}, metrics: {"+metrics+"}}")
	scraper.monitor = &sharedMonitor{historian: new(historian)}
	return byName(scraper.convert(everything(t)))
}

func TestEveryMetricIsDeclaredAndCanBeTurnedOff(t *testing.T) {
	names := declaredNames()
	require.ElementsMatch(t, names, slices.Collect(maps.Keys(everythingWith(t, ""))))
	for i, name := range names {
		left := slices.Collect(maps.Keys(everythingWith(t, name+": {enabled: false}")))
		assert.ElementsMatch(t, slices.Concat(names[:i], names[i+1:]), left, "with %s off", name)
	}
}

func TestTritonsOwnSpellingStaysWhenOursIsOff(t *testing.T) {
	s := scraperFor(t, "{names: [gpuwhy, triton], metrics: {gpuwhy.triton.queue.time: {enabled: false}}}")
	all := byName(s.convert(everything(t)))
	assert.NotContains(t, all, "gpuwhy.triton.queue.time")
	assert.Contains(t, all, "nv_inference_queue_duration_us")
}

func TestEveryAttributeThatCanBeListedCanBeDropped(t *testing.T) {
	var names, entries []string
	for name, settings := range settingsByName(metadata.DefaultMetricsConfig()) {
		if settings.strategy != "" {
			names, entries = append(names, name), append(entries, fmt.Sprintf("%s: {attributes: []}", name))
		}
	}
	require.Greater(t, len(names), 80)
	all := everythingWith(t, strings.Join(entries, ", "))
	for _, name := range names {
		points, _ := numberPoints(all[name])
		require.Equal(t, 1, points.Len(), name)
		assert.Empty(t, points.At(0).Attributes().AsRaw(), name)
	}
}

func TestASummaryTakesNoAttributesSetting(t *testing.T) {
	_, err := load(t, "{metrics: {gpuwhy.triton.queue.duration: {attributes: [model]}}}")
	assert.ErrorContains(t, err, "attributes")
}
