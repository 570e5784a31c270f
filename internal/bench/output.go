package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// Score is the value as a % of the theoretical figure.
func (r Result) Score() *float64 {
	if r.Err != nil || r.Theoretical == nil {
		return nil
	}
	return new(100 * r.Value / *r.Theoretical)
}

// WriteText writes a table for each GPU, and under it what bears on the figures. Control characters in names are replaced.
func WriteText(w io.Writer, results []Result) error {
	var tables []string
	for len(results) > 0 {
		count := 1
		for count < len(results) && results[count].Device == results[0].Device {
			count++
		}
		var table strings.Builder
		for _, line := range linesOf(results[:count]) {
			table.WriteString(strings.TrimRight(inert.Line(line), " ") + "\n")
		}
		tables, results = append(tables, table.String()), results[count:]
	}
	_, err := io.WriteString(w, strings.Join(tables, "\n"))
	return err
}

func linesOf(results []Result) []string {
	const row = "  %-15s %14s %14s %6s %9s  %s"
	lines := []string{results[0].Device.Label() + ": " + results[0].Device.Name}
	if !slices.ContainsFunc(results, func(r Result) bool { return r.Err == nil || r.Err.Error() != results[0].Err.Error() }) {
		return append(lines, "  Failed: "+results[0].Err.Error())
	}
	lines = append(lines, fmt.Sprintf(row, "Benchmark", "Measured", "Theoretical", "Score", "Clock", ""))
	var warnings, bases []string
	for _, r := range results {
		warnings = addNotes(warnings, "Warning: ", r.Warnings...)
		if r.Err != nil {
			lines = append(lines, fmt.Sprintf("  %-15s Failed: %s", r.Title, r.Err))
			continue
		}
		figure, mark := fmt.Sprintf("%%.1f %-6s", r.Unit), ""
		if r.Throttled == nil {
			warnings = addNotes(warnings, "Warning: ", "NVML does not say whether it was throttled.")
		} else if *r.Throttled {
			mark, warnings = "throttled", addNotes(warnings, "Throttled by: ", r.ThrottleReasons...)
		}
		lines = append(lines, fmt.Sprintf(row, r.Title, cell(figure, &r.Value), cell(figure, r.Theoretical), cell("%.0f%%", r.Score()), cell("%d MHz", r.ClockMHz), mark))
		if r.Theoretical == nil {
			bases = addNotes(bases, "No theoretical figure: ", r.Basis)
		} else {
			bases = addNotes(bases, fmt.Sprintf("%.1f %s = ", *r.Theoretical, r.Unit), r.Basis)
		}
	}
	return slices.Concat(lines, warnings, bases)
}

func addNotes(notes []string, lead string, texts ...string) []string {
	for _, text := range texts {
		if note := "  " + lead + text; !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

func cell[T any](format string, value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf(format, *value)
}

// Record is a result as JSON shows it.
type Record struct {
	GPU             report.Identity `json:"gpu"`
	ID              string          `json:"id"`
	Value           *float64        `json:"value"`
	Unit            string          `json:"unit"`
	Theoretical     *float64        `json:"theoretical"`
	Basis           string          `json:"theoretical_basis"`
	Score           *float64        `json:"score_pct"`
	Busy            *bool           `json:"was_busy"`
	Throttled       *bool           `json:"is_throttled"`
	ThrottleReasons []string        `json:"throttle_reasons"`
	ClockMHz        *int            `json:"gpu_clock_mhz"`
	Warnings        []string        `json:"warnings"`
	Error           *string         `json:"error"`
}

// WriteJSON writes an array with an object for each result.
func WriteJSON(w io.Writer, results []Result) error {
	records := make([]Record, len(results))
	for i, r := range results {
		records[i] = Record{
			GPU: report.New(report.Source{}, gpu.Track{Device: r.Device}, diagnose.Assessment{}, nil).Identity,
			ID:  r.ID, Unit: r.Unit, Theoretical: rounded(r.Theoretical), Basis: r.Basis, Score: rounded(r.Score()),
			Busy: r.Busy, Throttled: r.Throttled, ClockMHz: r.ClockMHz,
			ThrottleReasons: append([]string{}, r.ThrottleReasons...), Warnings: append([]string{}, r.Warnings...),
		}
		if r.Err != nil {
			records[i].Error = new(r.Err.Error())
		} else {
			records[i].Value = rounded(&r.Value)
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(records)
}

func rounded(x *float64) *float64 {
	if x == nil {
		return nil
	}
	return new(math.Round(*x*1000) / 1000)
}
