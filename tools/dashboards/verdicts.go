package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
)

type verdict struct {
	name, color string
	// lost is true where the time counts as lost until the viewer chooses otherwise.
	lost bool
}

type verdicts []verdict

// Greens are work, oranges are waits, reds are clocks. A busy GPU at its power cap is normal, and so not lost.
var gpuVerdicts = verdicts{
	{"idle", "#8e8e9c", true}, {"light_load", "super-light-blue", true},
	{"data_starved", "orange", true}, {"underutilized", "yellow", true}, {"stalled", "dark-purple", true},
	{"transfer_bound", "dark-orange", true}, {"memory_capacity_bound", "light-purple", true},
	{"compute_bound", "dark-green", false}, {"memory_bandwidth_bound", "green", false}, {"balanced", "super-light-green", false},
	{"power_limited", "blue", false}, {"thermal_throttled", "dark-red", true}, {"clock_limited", "light-red", true},
	{"unknown", "#55555f", false},
}

var modelVerdicts = verdicts{
	{name: "idle", color: "#8e8e9c"}, {name: "queue_bound", color: "orange"}, {name: "input_bound", color: "yellow"},
	{name: "infer_bound", color: "green"}, {name: "output_bound", color: "blue"}, {name: "overhead_bound", color: "light-purple"},
	{name: "kv_cache_bound", color: "dark-purple"}, {name: "failing", color: "dark-red"}, {name: "unknown", color: "#55555f"},
}

// colors paints each series that is named for a verdict.
func (all verdicts) colors() (overrides []cog.Builder[dashboard.DashboardFieldConfigSourceOverrides]) {
	for _, v := range all {
		overrides = append(overrides, dashboard.NewDashboardFieldConfigSourceOverridesBuilder().
			Matcher(dashboard.MatcherConfig{Id: "byName", Options: v.name}).
			Properties([]dashboard.DynamicConfigValue{{Id: "color", Value: map[string]string{"mode": "fixed", "fixedColor": v.color}}}))
	}
	return overrides
}

// timeline has a row for each value of the labels. A row's values must be
// numbers, so the query numbers the verdicts and the panel names them again.
func (all verdicts) timeline(description, selector, labels, rowName string) *statetimeline.PanelBuilder {
	var numbers []string
	names := map[string]dashboard.ValueMappingResult{}
	for i, v := range all {
		numbers = append(numbers, fmt.Sprintf(`label_replace(vector(%d), "verdict", %q, "", "")`, i+1, v.name))
		names[strconv.Itoa(i+1)] = dashboard.ValueMappingResult{Text: &v.name, Color: &v.color, Index: new(int32(i))}
	}
	expr := fmt.Sprintf("max by (%s) ((%s == 1) * on (verdict) group_left () (\n%s))", labels, selector, strings.Join(numbers, " or\n"))
	return statetimeline.NewPanelBuilder().Title("Verdicts").Description(description).Datasource(datasource).
		Targets(targets(overTime(expr, rowName))).Span(24).Height(8).MergeValues(true).ShowValue(common.VisibilityModeAuto).Legend(legend()).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone)).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed)).
		Mappings([]dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: names}}})
}

func (all verdicts) lostVariable() *dashboard.CustomVariableBuilder {
	var names, lost []string
	var options []dashboard.VariableOption
	for _, v := range all {
		o := option(v.name, v.name)
		o.Selected = &v.lost
		if names, options = append(names, v.name), append(options, o); v.lost {
			lost = append(lost, v.name)
		}
	}
	chosen := dashboard.StringOrArrayOfString{ArrayOfString: lost}
	return dashboard.NewCustomVariableBuilder("lost").Label("Counts as lost").Multi(true).Options(options).
		Values(dashboard.StringOrMap{String: new(strings.Join(names, ","))}).Current(dashboard.VariableOption{Text: chosen, Value: chosen})
}
