package smilog

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// The columns that gpuwhy adds to nvidia-smi's start with this. Users keep
// recordings, so a column's name and unit never change.
const recordedPrefix = "gpuwhy."

// recordedReadings is in the order of a recording's columns.
var recordedReadings = func() (readings []gpu.Reading) {
	for reading, spec := range gpu.Specs() {
		if !spec.TraceOnly {
			readings = append(readings, reading)
		}
	}
	return readings
}()

// recordedDetail is a column that holds something other than a reading.
type recordedDetail struct {
	name  string
	write func(*gpu.Observation) string
	read  func(r *row, text string) bool
}

// The last one is never empty, so that a row that was cut short has too few fields or a wrong one.
var recordedDetails = []recordedDetail{
	deviceText("cuda", func(d *gpu.Device) *string { return &d.CUDA }),
	deviceText("parent_uuid", func(d *gpu.Device) *string { return &d.Parent }),
	{"mig_instance",
		// A spreadsheet would take 2/1 for a date.
		func(o *gpu.Observation) string { return strings.ReplaceAll(o.Device.Instance, "/", "_") },
		func(r *row, text string) bool { r.device.Instance = strings.ReplaceAll(text, "_", "/"); return true }},
	{"busy_trace_pct",
		func(o *gpu.Observation) string { return strings.Trim(fmt.Sprint(o.Sample.BusyTrace), "[]") },
		func(r *row, text string) (ok bool) { r.sample.BusyTrace, ok = parseList[float32](text, 100); return ok }},
	{"xids",
		func(o *gpu.Observation) (codes string) {
			for _, xid := range o.XIDs {
				codes += " " + strconv.Itoa(xid.Code)
			}
			return strings.TrimSpace(codes)
		},
		func(r *row, text string) (ok bool) { r.xids, ok = parseList[int](text, math.MaxUint32); return ok }},
	{"error",
		func(o *gpu.Observation) string {
			if o.Err == nil {
				return ""
			}
			return o.Err.Error()
		},
		func(r *row, text string) bool { r.failure = errors.New(text); return true }},
	deviceFlag("partitioned", func(d *gpu.Device) *bool { return &d.Partitioned }),
	deviceFlag("shared_memory", func(d *gpu.Device) *bool { return &d.SharedMemory }),
}

func deviceText(name string, field func(*gpu.Device) *string) recordedDetail {
	return recordedDetail{name,
		func(o *gpu.Observation) string { return *field(&o.Device) },
		func(r *row, text string) bool { *field(&r.device) = text; return true }}
}

func deviceFlag(name string, field func(*gpu.Device) *bool) recordedDetail {
	return recordedDetail{name,
		func(o *gpu.Observation) string { return strconv.FormatBool(*field(&o.Device)) },
		func(r *row, text string) bool {
			on, err := strconv.ParseBool(text)
			*field(&r.device) = on
			return err == nil
		}}
}

// maxListed is above the length of the driver's sample buffer, and the XIDs that one poll can bring.
const maxListed = 1024

func parseList[T int | float32](text string, most float64) (list []T, ok bool) {
	q := quantity{Unit: gpu.Unit{Max: most}}
	for word := range strings.FieldsSeq(text) {
		value, err := parseDigits(word, &q)
		if err != nil || !q.Plausible(value) || len(list) == maxListed {
			return nil, false
		}
		list = append(list, T(value))
	}
	return list, true
}

// Our own rows hold what the driver said, however odd.
var asRecorded = &quantity{Unit: gpu.Unit{Min: -1e3, Max: 1e20}, units: map[string]float64{"": 1}, commaIsDecimal: true}

func withRecorded(columns map[string]column) map[string]column {
	for _, reading := range recordedReadings {
		columns[canonical(recordedPrefix+reading.Spec().Name)] = measure(reading, asRecorded)
	}
	for i, d := range recordedDetails {
		columns[canonical(recordedPrefix+d.name)] = column{role: detail, detail: &recordedDetails[i]}
	}
	return columns
}
