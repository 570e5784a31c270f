package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/inert"
)

type csvField struct{ column, text string }

// WriteCSV writes NVSonar's columns, which scripts may address by position, and then ours.
func WriteCSV(w io.Writer, gpus []GPU) error {
	if err := writeRows(w, GPU{}.csvFields(), each(gpus, GPU.csvFields)); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n") // as NVSonar ends it
	return err
}

// WriteCSV writes a row for each model, with the JSON's keys for columns.
func (s *Serving) WriteCSV(w io.Writer) error {
	return writeRows(w, Model{}.csvFields(), each(s.Models, Model.csvFields))
}

func writeRows(w io.Writer, header []csvField, rows [][]csvField) error {
	out := csv.NewWriter(w)
	out.UseCRLF = true
	records := [][]string{each(header, func(c csvField) string { return c.column })}
	for _, row := range rows {
		records = append(records, each(row, func(c csvField) string { return c.text }))
	}
	return out.WriteAll(records)
}

func (g GPU) csvFields() []csvField {
	m, id, link := g.Metrics, g.Identity, g.PCIe
	fields := []csvField{
		{"gpu_index", strconv.Itoa(id.Index)}, {"gpu_name", inert.Cell(id.Name)}, {"uuid", inert.Cell(id.UUID)},
		{"driver_version", inert.Cell(id.Driver)}, {"cuda_version", inert.Cell(id.CUDA)},
		{"gpu_utilization", numeral(m.GPUUtilization)}, {"memory_utilization", numeral(m.MemoryUtilization)},
		{"memory_used_mb", numeral(m.MemoryUsedMiB)}, {"memory_total_mb", numeral(m.MemoryTotalMiB)}, {"memory_used_pct", decimal(m.MemoryUsedPercent)},
		{"gpu_clock_mhz", numeral(m.Clock)}, {"max_gpu_clock_mhz", numeral(m.MaxClock)}, {"clock_reduction_pct", decimal(m.ClockReduction)},
		{"temperature_c", numeral(m.Temperature)}, {"power_usage_w", decimal(m.Power)}, {"power_limit_w", decimal(m.PowerLimit)},
		{"power_used_pct", decimal(m.PowerPercent)}, {"fan_speed_pct", numeral(m.Fan)},
		{"is_throttled", truth(&g.Throttle.IsThrottled)}, {"throttle_severity", g.Throttle.WorstSeverity},
		{"pcie_gen", outOf("", link.Generation, link.MaxGeneration)}, {"pcie_width", outOf("x", link.Width, link.MaxWidth)},
		{"pcie_degraded", truth(&link.IsDegraded)},
		{"ecc_enabled", truth(g.ECC.Enabled)}, {"ecc_correctable", numeral(g.ECC.Correctable)}, {"ecc_uncorrectable", numeral(g.ECC.Uncorrectable)},
		{"bottleneck", g.Analysis.Bottleneck}, {"bottleneck_confidence", numeral(&g.Analysis.Confidence)}, {"bottleneck_detail", inert.Cell(g.Analysis.Detail)},
		{"process_count", numeral(g.processCount)},
		{"process_pids", strings.Join(each(g.Processes, func(p Process) string { return strconv.Itoa(p.PID) }), ",")},
		{"bottleneck_cause", g.Analysis.causeText()},
	}
	for _, use := range diagnose.Uses {
		fields = append(fields, csvField{"time_" + use.String() + "_seconds", decimal(new(seconds(g.Analysis.account, use)))})
	}
	return fields
}

func (m Model) csvFields() []csvField {
	return []csvField{
		{"server", inert.Cell(m.Server)}, {"namespace", inert.Cell(m.Namespace)}, {"model", inert.Cell(m.Name)}, {"version", inert.Cell(m.Version)},
		{"successful_requests", numeral(m.Successes)}, {"mean_request_ms", numeral(m.Request)}, {"mean_queue_ms", numeral(m.Queue)},
		{"mean_input_ms", numeral(m.Input)}, {"mean_infer_ms", numeral(m.Infer)}, {"mean_output_ms", numeral(m.Output)},
		{"mean_batch_size", numeral(m.BatchSize)}, {"mean_overhead_ms", numeral(m.Overhead)}, {"failed_requests", numeral(m.Failures)},
		{"failure_share", numeral(m.FailureShare)}, {"requests_per_second", numeral(m.Rate)}, {"cache_hit_share", numeral(m.CacheHitShare)},
		{"bottleneck", m.Analysis.Bottleneck}, {"bottleneck_confidence", numeral(&m.Analysis.Confidence)}, {"bottleneck_detail", inert.Cell(m.Analysis.Detail)},
	}
}

// numeral, truth and outOf are empty for what was not read.
func numeral[T int | float64](x *T) string {
	if x == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*x), 'f', -1, 64)
}

// decimal keeps the point, by which a data frame knows a column's type.
func decimal(x *float64) string {
	text := numeral(x)
	if strings.Contains(text, ".") {
		return text
	}
	return after(text, ".0")
}

func truth(x *bool) string {
	switch {
	case x == nil:
		return ""
	case *x:
		return "True"
	}
	return "False"
}

func outOf(prefix string, current, most *int) string {
	if current == nil || most == nil {
		return ""
	}
	return prefix + numeral(current) + "/" + prefix + numeral(most)
}
