package inference

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// families holds one model's series of an engine, by their names without its prefix.
// A histogram's are under NAME_count, NAME_sum and NAME_bucket, as in text that has lost its TYPE lines.
type families map[string][]sample

type sample struct {
	series *dto.Metric
	value  float64
	upTo   float64 // of a bucket
}

func (f families) take(name string, series *dto.Metric) {
	put := func(name string, value, upTo float64) {
		if plausible(value) {
			f[name] = append(f[name], sample{series, value, upTo})
		}
	}
	h := series.GetHistogram()
	if h == nil {
		upTo, _ := strconv.ParseFloat(label(series, "le"), 64)
		put(name, Value(series), upTo)
		return
	}
	put(name+"_count", float64(h.GetSampleCount())+h.GetSampleCountFloat(), 0)
	put(name+"_sum", h.GetSampleSum(), 0)
	for _, b := range h.GetBucket() {
		put(name+"_bucket", float64(b.GetCumulativeCount())+b.GetCumulativeCountFloat(), b.GetUpperBound())
	}
}

// matching takes "name" or "name{label=value}", and a suffix for the name.
func (f families) matching(selector, suffix string) []sample {
	name, condition, conditional := strings.Cut(strings.TrimSuffix(selector, "}"), "{")
	if !conditional {
		return f[name+suffix]
	}
	key, value, _ := strings.Cut(condition, "=")
	return slices.DeleteFunc(slices.Clone(f[name+suffix]), func(s sample) bool { return label(s.series, key) != value })
}

func sumOf(samples []sample) float64 {
	sum := math.NaN()
	for _, s := range samples {
		add(&sum, s.value)
	}
	return sum
}

// sum is NaN where no series matches.
func (f families) sum(selector string) float64 { return sumOf(f.matching(selector, "")) }

// first returns the series of the first selector that has any.
func (f families) first(selectors []string) []sample {
	for _, selector := range selectors {
		if samples := f.matching(selector, ""); len(samples) > 0 {
			return samples
		}
	}
	return nil
}

func (f families) label(family, name string) string {
	if len(f[family]) == 0 {
		return ""
	}
	return label(f[family][0].series, name)
}

func (f families) histogram(selectors []string) gpu.Histogram {
	i := slices.IndexFunc(selectors, func(selector string) bool { return len(f.matching(selector, "_sum")) > 0 })
	if i < 0 {
		return gpu.Histogram{Count: math.NaN(), Sum: math.NaN()}
	}
	h, counts := gpu.Histogram{Count: sumOf(f.matching(selectors[i], "_count")), Sum: sumOf(f.matching(selectors[i], "_sum"))}, map[float64]float64{}
	for _, s := range f.matching(selectors[i], "_bucket") {
		if s.upTo > 0 {
			counts[s.upTo] += s.value
		}
	}
	for _, upTo := range slices.Sorted(maps.Keys(counts)) {
		h.Buckets = append(h.Buckets, gpu.Bucket{UpTo: upTo, Count: counts[upTo]})
	}
	return h
}

// load is the engine's totals since it started.
func (e *engine) load(f families, inTriton bool) *gpu.EngineLoad {
	load := gpu.NewEngineLoad(e.terms)
	if inTriton {
		load.Terms = cmp.Or(e.inTriton, e.terms)
	}
	for count, selectors := range e.counts {
		load.Counts[count] = sumOf(f.first(selectors))
	}
	for timing, selectors := range e.timings {
		load.Timings[timing] = f.histogram(selectors)
	}
	for level, selectors := range e.levels {
		samples := f.first(selectors)
		if load.Polls[0][level] = sumOf(samples); level == gpu.KVCacheUsed && len(samples) > 0 { // shares do not add up
			load.Polls[0][level] = slices.MaxFunc(samples, func(a, b sample) int { return cmp.Compare(a.value, b.value) }).value
		}
	}
	load.Settings.ReservesMemory, load.Settings.ReservesAnswers = e.reservesMemory, e.reservesAnswers
	e.finish(load, f)
	return load
}
