package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Records has a row for each GPU or model. Scripts address the columns by position, so new ones go last.
type Records struct {
	Columns []string
	Rows    [][]Field
	// EndsBlank asks for the empty line with which NVSonar ends its rows.
	EndsBlank bool
}

// Field is one value of a row, and empty where it was not read.
type Field struct {
	Column, Value string
	// Numeric marks a value whose minus is a sign, not the start of a formula.
	Numeric bool
}

func textField(column, value string) Field   { return Field{column, value, false} }
func numberField(column, value string) Field { return Field{column, value, true} }

func recordsOf[T any](subjects []T, fields func(T) []Field) Records {
	var blank T
	return Records{Columns: each(fields(blank), func(f Field) string { return f.Column }), Rows: each(subjects, fields)}
}

// gpuRecords has NVSonar's columns, and then ours.
func gpuRecords(gpus []GPU) Records {
	records := recordsOf(gpus, GPU.fields)
	records.EndsBlank = true
	return records
}

func (g GPU) fields() []Field {
	m, id, link := g.Metrics, g.Identity, g.PCIe
	fields := []Field{
		numberField("gpu_index", strconv.Itoa(id.Index)), textField("gpu_name", id.Name), textField("uuid", id.UUID),
		textField("driver_version", id.Driver), textField("cuda_version", id.CUDA),
		numberField("gpu_utilization", numeral(m.GPUUtilization)), numberField("memory_utilization", numeral(m.MemoryUtilization)),
		numberField("memory_used_mb", numeral(m.MemoryUsedMiB)), numberField("memory_total_mb", numeral(m.MemoryTotalMiB)),
		numberField("memory_used_pct", decimal(m.MemoryUsedPercent)),
		numberField("gpu_clock_mhz", numeral(m.Clock)), numberField("max_gpu_clock_mhz", numeral(m.MaxClock)),
		numberField("clock_reduction_pct", decimal(m.ClockReduction)), numberField("temperature_c", numeral(m.Temperature)),
		numberField("power_usage_w", decimal(m.Power)), numberField("power_limit_w", decimal(m.PowerLimit)),
		numberField("power_used_pct", decimal(m.PowerPercent)), numberField("fan_speed_pct", numeral(m.Fan)),
		textField("is_throttled", truth(&g.Throttle.IsThrottled)), textField("throttle_severity", g.Throttle.WorstSeverity),
		textField("pcie_gen", outOf("", link.Generation, link.MaxGeneration)), textField("pcie_width", outOf("x", link.Width, link.MaxWidth)),
		textField("pcie_degraded", truth(&link.IsDegraded)), textField("ecc_enabled", truth(g.ECC.Enabled)),
		numberField("ecc_correctable", numeral(g.ECC.Correctable)), numberField("ecc_uncorrectable", numeral(g.ECC.Uncorrectable)),
	}
	fields = append(fields, g.Analysis.fields()...)
	fields = append(fields,
		numberField("process_count", numeral(g.processCount)),
		textField("process_pids", strings.Join(each(g.Processes, func(p Process) string { return strconv.Itoa(p.PID) }), ",")),
		textField("bottleneck_cause", g.Analysis.causeText()),
	)
	for _, use := range diagnose.Uses {
		fields = append(fields, numberField("time_"+use.String()+"_seconds", decimal(new(seconds(g.Analysis.account, use)))))
	}
	return append(fields, textField("file", g.Source.Path), textField("host", id.Host))
}

// modelRecords has the JSON's keys for columns.
func modelRecords(models []Model) Records { return recordsOf(models, Model.fields) }

func (m Model) fields() []Field {
	return slices.Concat([]Field{
		textField("server", m.Server), textField("namespace", m.Namespace), textField("model", m.Name), textField("version", m.Version),
		numberField("successful_requests", numeral(m.Successes)), numberField("mean_request_ms", numeral(m.Request)),
		numberField("mean_queue_ms", numeral(m.Queue)), numberField("mean_input_ms", numeral(m.Input)),
		numberField("mean_infer_ms", numeral(m.Infer)), numberField("mean_output_ms", numeral(m.Output)),
		numberField("mean_batch_size", numeral(m.BatchSize)), numberField("mean_overhead_ms", numeral(m.Overhead)),
		numberField("failed_requests", numeral(m.Failures)), numberField("failure_share", numeral(m.FailureShare)),
		numberField("requests_per_second", numeral(m.Rate)), numberField("cache_hit_share", numeral(m.CacheHitShare)),
	}, m.Analysis.fields(), m.Engine.fields(), []Field{textField("replica", m.Replica)})
}

func (a Analysis) fields() []Field {
	return []Field{
		textField("bottleneck", a.Bottleneck), numberField("bottleneck_confidence", numeral(&a.Confidence)), textField("bottleneck_detail", a.Detail),
	}
}
