package smilog

import (
	"errors"
	"fmt"
	"slices"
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
		if !spec.Unrecorded {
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
		readBusyTrace},
	{"xids", xidList(func(x gpu.XID) bool { return !x.BeforeStart }), readXIDs},
	{"error",
		func(o *gpu.Observation) string {
			if o.Err == nil {
				return ""
			}
			return o.Err.Error()
		},
		readError},
	{"error_kind",
		func(o *gpu.Observation) string { return gpu.FailureKind(o.Err) },
		func(r *row, text string) bool {
			if r.failure != nil {
				r.failure = gpu.NewFailure(r.failure.Error(), text)
			}
			return true
		}},
	{"xids_before_start", xidList(func(x gpu.XID) bool { return x.BeforeStart }), readXIDs},
	{"fatal_xids", xidList(func(x gpu.XID) bool { return x.Fatal }), readFatalXIDs},
	{"impossible", writeImpossible, readImpossible},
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

func readError(r *row, text string) bool {
	r.failure = errors.New(text)
	if strings.HasPrefix(text, "the NVIDIA driver does not answer") { // in recordings that have no error_kind
		r.failure = gpu.NewFailure(text, gpu.FailureKind(gpu.ErrNoAnswer))
	}
	return true
}

// maxListed is above the length of the driver's sample buffer, and the kinds of XID.
const maxListed = 1024

// readBusyTrace leaves out a trace that has an impossible value.
func readBusyTrace(r *row, text string) bool {
	possible := true
	for word := range strings.FieldsSeq(text) {
		value, err := parseDigits(word, asRecorded)
		if err != nil || len(r.sample.BusyTrace) == maxListed {
			return false
		}
		r.sample.BusyTrace, possible = append(r.sample.BusyTrace, float32(value)), possible && gpu.Percent.Plausible(value)
	}
	if !possible {
		r.sample.BusyTrace = nil
	}
	return true
}

func writeImpossible(o *gpu.Observation) string {
	var names []string
	for reading := range o.Impossible.All() {
		names = append(names, reading.String())
	}
	return strings.Join(names, " ")
}

func readImpossible(r *row, text string) bool {
	for name := range strings.FieldsSeq(text) {
		if at := slices.IndexFunc(recordedReadings, func(r gpu.Reading) bool { return r.String() == name }); at >= 0 {
			r.impossible.Add(recordedReadings[at])
		}
	}
	return true
}

// Our own rows hold what the driver said, however odd.
var asRecorded = &quantity{Unit: gpu.Unit{Min: -1e3, Max: 1e20}, units: map[string]float64{"": 1}, commaIsDecimal: true}

func withRecorded(columns map[string]column) map[string]column {
	for _, reading := range recordedReadings {
		columns[canonical(recordedPrefix+reading.Spec().Name)] = measure(reading, asRecorded)
	}
	for _, c := range jobColumns {
		columns[canonical(recordedPrefix+c.name)] = column{role: detail, detail: jobDetail(c.read)}
	}
	for i, d := range recordedDetails {
		columns[canonical(recordedPrefix+d.name)] = column{role: detail, detail: &recordedDetails[i]}
	}
	return columns
}
