package inference

import (
	"bytes"
	"fmt"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// DefaultMaxBytes is several times what 1,000 models with summaries send.
	DefaultMaxBytes = 32 << 20
	// MaxModels counts each version.
	MaxModels = 10_000

	// Triton never drops the failure counters of a model that it has unloaded.
	maxModelsEver = 50_000
	maxGPUs       = 256
	maxLineBytes  = 64 << 10
	maxLabels     = 64
	// A longer value is refused, as cutting it could make two models one.
	maxLabelBytes = 1024
	// Parsing costs memory by the line and the label, so the limit on bytes also allows
	// only one of each for this many. Triton's own are longer.
	bytesPerLine, bytesPerLabel = 64, 24

	howToShorten = "in the collector, raise max_response_mib; if it is Triton, turn its summaries off"
)

var errTooManyModels = fmt.Errorf("it holds more than %d models, the most that gpuwhy reads of one server", MaxModels)

// checkLines refuses, before it is parsed, text that would take time or memory out of proportion.
func checkLines(text []byte, maxBytes int64) error {
	var number, allLabels int64
	for line := range bytes.Lines(text) {
		labels := bytes.Count(line, []byte(`"`)) / 2
		number, allLabels = number+1, allLabels+int64(labels)
		switch {
		case len(line) > maxLineBytes:
			return fmt.Errorf("line %d is longer than %d KiB, which no inference server's is; %s", number, maxLineBytes>>10, howToCapture)
		case labels > maxLabels:
			return fmt.Errorf("line %d has more than %d labels, the most that gpuwhy reads; give the model fewer metric_tags", number, maxLabels)
		case number > maxBytes/bytesPerLine:
			return fmt.Errorf("it has more than %d lines; %s", maxBytes/bytesPerLine, howToShorten)
		case allLabels > maxBytes/bytesPerLabel:
			return fmt.Errorf("it has more than %d labels in all; %s", maxBytes/bytesPerLabel, howToShorten)
		}
	}
	return nil
}

func checkSeries(families []*dto.MetricFamily) error {
	loaded, ever, gpus := map[gpu.ModelID]bool{}, map[gpu.ModelID]bool{}, map[string]bool{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, pair := range series.GetLabel() {
				if len(pair.GetValue()) > maxLabelBytes {
					return fmt.Errorf("a label is longer than %d bytes, the most that gpuwhy reads; shorten the model's name or tag", maxLabelBytes)
				}
			}
			if id := ModelOf(series); id.Name != "" {
				ever[id] = true
				if family.GetName() != FailureFamily {
					loaded[id] = true
				}
			}
			if uuid := label(series, "gpu_uuid"); uuid != "" {
				gpus[uuid] = true
			}
			switch {
			case len(loaded) > MaxModels:
				return errTooManyModels
			case len(ever) > maxModelsEver:
				return fmt.Errorf("it holds more than %d models with the unloaded ones, whose counters stay until Triton restarts", maxModelsEver)
			case len(gpus) > maxGPUs:
				return fmt.Errorf("it holds more than %d GPUs, the most that gpuwhy reads of one server", maxGPUs)
			}
		}
	}
	return nil
}
