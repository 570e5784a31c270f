package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/table"
)

const (
	live = `source=~"nvml|dcgm"`

	byWorkload = "workload_use:gpuwhy_gpu_time_seconds:increase10m"
	byNode     = "instance_workload_use:gpuwhy_gpu_time_seconds:increase10m"
	blamed     = "straggler_use:gpuwhy_blamed_seconds:increase10m"
	underused  = "instance_workload:gpuwhy_underused_seconds:increase10m"
	ownedGPUs  = "gpu_workload:gpuwhy_gpu:info"

	isLost = `use!~"working|unseen"`
)

// useColors has the uses as named returns them.
var useColors = verdicts{
	{"unallocated", "#8e8e9c"}, {"unused", "super-light-blue"}, {"held", "light-blue"}, {"waiting", "orange"}, {"copying", "dark-orange"},
	{"peers", "dark-purple"}, {"throttled", "red"}, {"working", "green"}, {"broken", "dark-red"}, {"unseen", "#c7c7d1"},
}

// named tells the free time that nobody has from the free or held time that somebody pays for.
func named(expr string) string {
	return fmt.Sprintf(`label_replace(label_replace(label_join(%s, "whose", " ", "use", "workload"),
  "use", "unallocated", "whose", "free none"), "use", "unused", "whose", "(free|held) .+/.+")`, expr)
}

// ledger is the matchers for the part of the ledger that the viewer chose.
type ledger string

func (l ledger) series(record string, matchers ...string) string {
	for _, matcher := range matchers {
		l += ledger(", " + matcher)
	}
	return fmt.Sprintf("%s{%s}", record, l)
}

// hours adds up the ten-minute sums over the dashboard's time range.
func (l ledger) hours(record string, matchers ...string) string {
	return fmt.Sprintf("sum_over_time(%s[$__range]) / 3600", l.series(record, matchers...))
}

// withHours adds the totals, and their division by use.
func (l ledger) withHours(b *board) *board {
	const lateness = " It is summed every ten minutes."
	all, each := "sum("+l.hours(byWorkload)+")", l.series(byWorkload)+"[$__interval]"
	orZero := func(hours string) string { return fmt.Sprintf("(sum(%s) or 0 * %s)", hours, all) }
	lost := orZero(l.hours(byWorkload, isLost))
	return b.WithRow(row("GPU hours")).
		WithPanel(figure("GPU hours", "All time that was watched. A MIG instance counts as its share of the card."+lateness, "short", now(all, ""))).
		WithPanel(figure("GPU hours lost", "All but the working and the unseen time."+lateness, "short", now(lost, ""))).
		WithPanel(figure("Share lost", "Lost hours of all hours.", "percentunit", now(lost+" / "+all, "")).Decimals(0)).
		WithPanel(figure("Underused hours, estimated", "Working hours in which the kernels were too small for the chip. They are not among the lost, and only some cards show them.",
			"short", now("sum("+l.hours(underused)+")", "")).NoValue("none seen")).
		WithPanel(bargauge.NewPanelBuilder().Title("GPU hours by use").Datasource(datasource).
			Description("Unallocated time has no owner. Unused time is allocated, and does no work." + lateness).
			Targets(targets(now("sort_desc(sum by (use) ("+named(l.hours(byWorkload))+"))", "{{use}}"))).Span(8).Height(10).Unit("short").Min(0).
			Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic).ReduceOptions(lastValue()).
			Overrides(useColors.colors())).
		WithPanel(stacked("GPUs by use", "The mean number of cards that went to each use.", "short",
			overTime(fmt.Sprintf("sum by (use) (%s) / 600 / scalar(max(count_over_time(%s)))", named("sum_over_time("+each+")"), each), "{{use}}")).
			Interval("10m").Span(16).Height(10).Overrides(useColors.colors()))
}

// losses lists the largest lost hours, added up by the columns.
func (l ledger) losses(title, description, record string, columns ...column) *table.PanelBuilder {
	return largest(title, description, named(l.hours(record, isLost)), columns...)
}

func (l ledger) blame() *table.PanelBuilder {
	return nodes(jobs(largest("Hours lost to stragglers", "A straggler's own loss, and the time that its job waited for it. These are among the lost hours already.",
		l.hours(blamed), clusterColumn, nodeColumn, gpuColumn, namespaceColumn, workloadColumn)))
}

func largest(title, description, hours string, columns ...column) *table.PanelBuilder {
	labels := columns[0].field
	for _, c := range columns[1:] {
		labels += ", " + c.field
	}
	return list(title, description+" The 50 largest.", fmt.Sprintf("topk(50, sum by (%s) (%s))", labels, hours), append(columns, value("GPU hours"))...).
		SortBy(sortedBy("GPU hours", true)).OverrideByName("GPU hours", unit("locale", 1))
}

// link makes a column open another dashboard, on the same time range.
func link(t *table.PanelBuilder, c column, title, uid, variables string) *table.PanelBuilder {
	return t.OverrideByName(c.heading, []dashboard.DynamicConfigValue{{Id: "links", Value: []map[string]string{{
		"title": title, "url": "/d/gpuwhy-" + uid + "?${__url_time_range}&${datasource:queryparam}&${cluster:queryparam}&" + variables}}}})
}

func nodes(t *table.PanelBuilder) *table.PanelBuilder {
	return link(t, nodeColumn, "This node's GPUs", "gpu", "var-node=${__value.raw:percentencode}")
}

// jobs leaves the cell of a missing namespace empty, as the link passes it on.
func jobs(t *table.PanelBuilder) *table.PanelBuilder {
	return link(t, workloadColumn, "This job", "job", "var-namespace=${__data.fields.Namespace}&var-job=${__value.raw:percentencode}").NoValue("")
}
