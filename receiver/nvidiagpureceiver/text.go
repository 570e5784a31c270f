package nvidiagpureceiver

import (
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// Text that is not UTF-8 makes an exporter drop the series, or the whole batch. Drivers, processes and files all give such text.

func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func makeMetricsValid(metrics pmetric.MetricSlice) {
	for _, metric := range metrics.All() {
		metric.SetDescription(validText(metric.Description()))
		for point := range pointsOf(metric) {
			makeAttributesValid(point.Attributes())
		}
	}
}

func makeAttributesValid(attributes pcommon.Map) {
	for _, value := range attributes.All() {
		makeValid(value)
	}
}

func makeValid(value pcommon.Value) {
	switch value.Type() {
	case pcommon.ValueTypeStr:
		if !utf8.ValidString(value.Str()) {
			value.SetStr(validText(value.Str()))
		}
	case pcommon.ValueTypeMap:
		makeAttributesValid(value.Map())
	case pcommon.ValueTypeSlice:
		for _, item := range value.Slice().All() {
			makeValid(item)
		}
	}
}
