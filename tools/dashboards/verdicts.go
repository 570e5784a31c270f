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

// verdict is a row of the product's table of verdicts.
type verdict struct{ Name, Color string }

type verdicts []verdict

// colors paints each series that is named for a verdict.
func (all verdicts) colors() (overrides []cog.Builder[dashboard.DashboardFieldConfigSourceOverrides]) {
	for _, v := range all {
		overrides = append(overrides, dashboard.NewDashboardFieldConfigSourceOverridesBuilder().
			Matcher(dashboard.MatcherConfig{Id: "byName", Options: v.Name}).
			Properties([]dashboard.DynamicConfigValue{{Id: "color", Value: map[string]string{"mode": "fixed", "fixedColor": v.Color}}}))
	}
	return overrides
}

// timeline has a row for each value of the labels. A row's values must be
// numbers, so the query numbers the verdicts and the panel names them again.
func (all verdicts) timeline(description, selector, labels, rowName string) *statetimeline.PanelBuilder {
	var numbers []string
	names := map[string]dashboard.ValueMappingResult{}
	for i, v := range all {
		numbers = append(numbers, fmt.Sprintf(`label_replace(vector(%d), "verdict", %q, "", "")`, i+1, v.Name))
		names[strconv.Itoa(i+1)] = dashboard.ValueMappingResult{Text: &v.Name, Color: &v.Color, Index: new(int32(i))}
	}
	expr := fmt.Sprintf("max by (%s) ((%s == 1) * on (verdict) group_left () (\n%s))", labels, selector, strings.Join(numbers, " or\n"))
	return statetimeline.NewPanelBuilder().Title("Verdicts").Description(description).Datasource(datasource).
		Targets(targets(overTime(expr, rowName))).Span(24).Height(8).MergeValues(true).ShowValue(common.VisibilityModeAuto).Legend(legend()).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone)).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed)).
		Mappings([]dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: names}}})
}
