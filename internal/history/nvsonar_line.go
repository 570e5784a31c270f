package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type nvsonarLine struct {
	Timestamp   *float64 `json:"timestamp"`
	Index       *float64 `json:"gpu_index"`
	Name        string   `json:"gpu_name"`
	Busy        *float64 `json:"gpu_utilization"`
	MemoryBusy  *float64 `json:"memory_utilization"`
	Temperature *float64 `json:"temperature"`
	Power       *float64 `json:"power_usage"`
	Clock       *float64 `json:"gpu_clock"`
	Corrected   *float64 `json:"ecc_correctable"`
	Uncorrected *float64 `json:"ecc_uncorrectable"`
	Throttled   *bool    `json:"throttled"`
}

func parseLine(text []byte, now time.Time) (Entry, error) {
	var line nvsonarLine
	err := json.Unmarshal(text, &line)
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mismatch != nil && mismatch.Field != "":
		return Entry{}, fmt.Errorf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	case err != nil && bytes.Contains(text, []byte("}\r{")):
		return Entry{}, errors.New("its lines end with CR alone; save it with LF or CRLF")
	case err != nil:
		return Entry{}, errors.New("it is not one whole JSON object")
	case line.Timestamp == nil || line.Index == nil || line.Name == "":
		return Entry{}, errors.New("it lacks timestamp, gpu_index or gpu_name")
	case len(line.Name) > longestName:
		return Entry{}, fmt.Errorf("gpu_name is longer than %d bytes", longestName)
	case *line.Timestamp <= 0 || *line.Timestamp > float64(now.Add(day).Unix()):
		return Entry{}, fmt.Errorf("timestamp %g is no past time in Unix seconds", *line.Timestamp)
	case *line.Index < 0 || *line.Index > math.MaxInt16 || *line.Index != math.Trunc(*line.Index):
		return Entry{}, fmt.Errorf("gpu_index %g is no index", *line.Index)
	}
	sample := gpu.Sample{Time: time.UnixMilli(int64(*line.Timestamp * 1000))}
	for _, field := range []struct {
		name    string
		value   *float64
		reading gpu.Reading
		most    float64
	}{
		{"gpu_utilization", line.Busy, gpu.Busy, 100}, {"memory_utilization", line.MemoryBusy, gpu.MemoryBusy, 100},
		{"temperature", line.Temperature, gpu.Temperature, 200}, {"power_usage", line.Power, gpu.Power, 1e4}, {"gpu_clock", line.Clock, gpu.GraphicsClock, 1e5},
		{"ecc_correctable", line.Corrected, gpu.ECCCorrected, math.MaxUint64}, {"ecc_uncorrectable", line.Uncorrected, gpu.ECCUncorrected, math.MaxUint64},
	} {
		if field.value == nil {
			continue
		}
		if *field.value < 0 || *field.value > field.most {
			return Entry{}, fmt.Errorf("%s %g is out of range", field.name, *field.value)
		}
		sample.Set(field.reading, *field.value)
	}
	if line.Throttled != nil { // any of the reasons will do: only their union is stored
		if sample.Set(throttling[0], 0); *line.Throttled {
			sample.Set(throttling[0], 100)
		}
	}
	return Entry{Time: sample.Time, Device: gpu.Device{Index: int(*line.Index), Name: strings.Join(strings.Fields(line.Name), " ")}, Samples: []gpu.Sample{sample}}, nil
}
