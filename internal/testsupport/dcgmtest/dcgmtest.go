// Package dcgmtest makes synthetic series as dcgm-exporter has them by default, for tests and benchmarks.
package dcgmtest

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
)

// Readings holds values by a field's name, without its DCGM_FI_.
type Readings map[string]float64

// Fields lists the default ones that the tests fill.
var Fields = []string{"DEV_GPU_UTIL", "DEV_MEM_COPY_UTIL", "DEV_ENC_UTIL", "DEV_DEC_UTIL", "DEV_SM_CLOCK", "DEV_MEM_CLOCK", "DEV_FB_USED", "DEV_FB_FREE",
	"DEV_POWER_USAGE", "DEV_GPU_TEMP", "DEV_XID_ERRORS", "PROF_GR_ENGINE_ACTIVE", "PROF_PIPE_TENSOR_ACTIVE", "PROF_DRAM_ACTIVE", "PROF_PCIE_TX_BYTES", "PROF_PCIE_RX_BYTES"}

// Load gives the readings at a time since the start. Chance is from 0 to 1, and the same for all GPUs of a host at that time.
type Load func(since time.Duration, chance float64) Readings

// With returns the readings with some replaced.
func (r Readings) With(others Readings) Readings {
	joined := maps.Clone(r)
	maps.Copy(joined, others)
	return joined
}

// Steady never changes.
func (r Readings) Steady() Load { return func(time.Duration, float64) Readings { return r } }

// The states of an H100.
var (
	Empty = Readings{"DEV_GPU_UTIL": 0, "DEV_MEM_COPY_UTIL": 0, "DEV_ENC_UTIL": 0, "DEV_DEC_UTIL": 0, "DEV_SM_CLOCK": 345, "DEV_MEM_CLOCK": 2619,
		"DEV_FB_USED": 0, "DEV_FB_FREE": 81000, "DEV_POWER_USAGE": 70, "DEV_GPU_TEMP": 30, "DEV_XID_ERRORS": 0}
	Holding = Empty.With(Readings{"DEV_FB_USED": 60000, "DEV_FB_FREE": 21000, "DEV_SM_CLOCK": 1980, "DEV_POWER_USAGE": 120})
	Working = Holding.With(Readings{"DEV_GPU_UTIL": 100, "DEV_MEM_COPY_UTIL": 40, "DEV_POWER_USAGE": 600, "DEV_GPU_TEMP": 65})
)

// Waiting is a job that waits for that share of the time, of which each sample is a glimpse.
func Waiting(share float64) Load {
	return func(_ time.Duration, chance float64) Readings {
		if chance < share {
			return Holding
		}
		return Working
	}
}

// Profiled adds the counters, which are the means of a job that works for that share of the time.
func (l Load) Profiled(share float64) Load {
	counters := Readings{"PROF_GR_ENGINE_ACTIVE": share, "PROF_PIPE_TENSOR_ACTIVE": 0.65 * share, "PROF_DRAM_ACTIVE": 0.3 * share, "PROF_PCIE_TX_BYTES": 1e7, "PROF_PCIE_RX_BYTES": 1e8}
	return func(since time.Duration, chance float64) Readings { return l(since, chance).With(counters) }
}

// Until is the load before a time, and another from then on. Nil has no samples.
func (l Load) Until(end time.Duration, then Load) Load {
	return func(since time.Duration, chance float64) Readings {
		current := l
		if since >= end {
			current = then
		}
		if current == nil {
			return nil
		}
		return current(since, chance)
	}
}

// GPU is a card or a MIG instance.
type GPU struct {
	Host  string
	Index int
	// Model is empty for an H100.
	Model  string
	Labels map[string]string
	Load   Load
}

// Pod gives the labels of an owner, as a scrape that does not honour labels leaves them.
func Pod(namespace, name string) map[string]string {
	return map[string]string{"exported_namespace": namespace, "exported_pod": name, "exported_container": "main"}
}

// Series has the labels that the GPU Operator's exporter gets in Prometheus.
func Series(gpus ...GPU) (all []promtest.Series) {
	for _, g := range gpus {
		labels := map[string]string{
			"gpu": fmt.Sprint(g.Index), "UUID": fmt.Sprintf("GPU-%s-%d", g.Host, g.Index), "device": fmt.Sprint("nvidia", g.Index), "Hostname": g.Host,
			"modelName": cmp.Or(g.Model, "NVIDIA H100 80GB HBM3"), "job": "nvidia-dcgm-exporter", "instance": g.Host + ".example:9400",
			"namespace": "gpu-operator", "pod": "nvidia-dcgm-exporter-" + g.Host, "container": "nvidia-dcgm-exporter",
		}
		maps.Copy(labels, g.Labels)
		at := remembered(g)
		for _, field := range Fields {
			s := promtest.Series{Labels: maps.Clone(labels), Value: func(since time.Duration) float64 {
				if value, read := at(since)[field]; read {
					return value
				}
				return math.NaN()
			}}
			s.Labels["__name__"] = "DCGM_FI_" + field
			all = append(all, s)
		}
	}
	return all
}

// remembered works out the readings of a time once for all fields.
func remembered(g GPU) func(time.Duration) Readings {
	seed, recent := fnv.New64(), map[time.Duration]Readings{}
	_, _ = seed.Write([]byte(g.Host))
	return func(since time.Duration) Readings {
		if _, known := recent[since]; !known {
			if len(recent) > 500 {
				clear(recent)
			}
			recent[since] = g.Load(since, rand.New(rand.NewPCG(seed.Sum64(), uint64(since))).Float64())
		}
		return recent[since]
	}
}
