package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

type query = *prometheus.DataqueryBuilder

func overTime(expr, legend string) query {
	return prometheus.NewDataqueryBuilder().Datasource(datasource).Expr(expr).LegendFormat(legend).Range()
}

func now(expr, legend string) query { return overTime(expr, legend).Instant() }

func targets(queries ...query) (all []cog.Builder[variants.Dataquery]) {
	for i, q := range queries {
		all = append(all, q.RefId(string(rune('A'+i))))
	}
	return all
}

func legend() *common.VizLegendOptionsBuilder {
	return common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)
}

func lines(title, description, unit string, queries ...query) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Targets(targets(queries...)).
		Span(12).Height(8).Unit(unit).Min(0).ShowPoints(common.VisibilityModeNever).Legend(legend()).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

func stacked(title, description, unit string, q query) *timeseries.PanelBuilder {
	return lines(title, description, unit, q).FillOpacity(80).LineWidth(0).LineInterpolation(common.LineInterpolationStepBefore).
		Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
}

// againstLimits draws the second query dashed.
func againstLimits(title, description, unit string, reading, limits query) *timeseries.PanelBuilder {
	return lines(title, description, unit, reading, limits).OverrideByQuery("B", []dashboard.DynamicConfigValue{
		{Id: "custom.lineStyle", Value: map[string]any{"fill": "dash", "dash": []int{10, 10}}}})
}

func lastValue() *common.ReduceDataOptionsBuilder {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
}

func figure(title, description, unit string, q query) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Targets(targets(q)).
		Span(6).Height(4).Unit(unit).ReduceOptions(lastValue()).GraphMode(common.BigValueGraphModeNone).
		ColorMode(common.BigValueColorModeValue).Orientation(common.VizOrientationAuto).Thresholds(steps("text"))
}

func from(value float64, color string) dashboard.Threshold {
	return dashboard.Threshold{Value: &value, Color: color}
}

func steps(base string, above ...dashboard.Threshold) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(append([]dashboard.Threshold{{Color: base}}, above...))
}

// column is a label, or the query's value, under a heading.
type column struct{ field, heading string }

func value(heading string) column { return column{"Value", heading} }

var (
	clusterColumn   = column{"cluster", "Cluster"}
	useColumn       = column{"use", "Use"}
	nodeColumn      = column{"instance", "Node"}
	gpuColumn       = column{"gpu", "GPU"}
	namespaceColumn = column{"k8s_namespace_name", "Namespace"}
	workloadColumn  = column{"workload", "Workload"}
	verdictColumn   = column{"verdict", "Verdict"}
	findingColumn   = column{"finding", "Finding"}
	severityColumn  = column{"severity", "Severity"}
)

// list is a table of a query's series at the end of the time range, with only those columns.
func list(title, description, expr string, columns ...column) *table.PanelBuilder {
	order, headings, hidden := map[string]int{}, map[string]string{}, map[string]bool{"Time": true, "Value": true}
	for i, c := range columns {
		order[c.field], headings[c.field] = i, c.heading
		delete(hidden, c.field)
	}
	return table.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).
		Targets(targets(now(expr, "").Format(prometheus.PromQueryFormatTable))).Span(12).Height(8).NoValue("none").MinWidth(70).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize",
			Options: map[string]any{"excludeByName": hidden, "indexByName": order, "renameByName": headings}})
}

func sortedBy(heading string, descending bool) []cog.Builder[common.TableSortByFieldState] {
	return []cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(heading).Desc(descending)}
}

func unit(name string, decimals int) []dashboard.DynamicConfigValue {
	return []dashboard.DynamicConfigValue{{Id: "unit", Value: name}, {Id: "decimals", Value: decimals}}
}
