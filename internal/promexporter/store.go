package promexporter

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.uber.org/zap"
)

// The metrics that grow with the models. A family is wholly here or wholly the original's.
var modelPrefixes = []string{"gpuwhy.model.", "gpuwhy.triton.", "nv_"}

// store holds each series' last value, by the original's rules.
type store struct {
	expiration time.Duration
	logger     *zap.Logger

	mutex    sync.Mutex
	families map[string]*family
	swept    time.Time
}

type family struct {
	name, help string
	kind       dto.MetricType
	series     []series
	places     map[uint64]int // in series, by key

	unsorted bool
}

type series struct {
	key       uint64
	labels    []*label // in order of name, and never changed
	value     float64
	start, at pcommon.Timestamp
	expires   pcommon.Timestamp // 0 once ended
}

func newStore(expiration time.Duration, logger *zap.Logger) *store {
	return &store{expiration: expiration, logger: logger, families: map[string]*family{}}
}

// take moves the models' series out of the metrics.
func (s *store) take(metrics pmetric.Metrics) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now := time.Now()
	if now.Sub(s.swept) > s.expiration { // or the store would grow while nobody scrapes
		s.sweep(now)
	}
	expires := pcommon.NewTimestampFromTime(now.Add(s.expiration))
	for _, resource := range metrics.ResourceMetrics().All() {
		labels := newLabeller(resource.Resource())
		for _, scope := range resource.ScopeMetrics().All() {
			scope.Metrics().RemoveIf(func(metric pmetric.Metric) bool { return s.takeMetric(metric, labels, expires) })
		}
	}
}

func (s *store) takeMetric(metric pmetric.Metric, labels *labeller, expires pcommon.Timestamp) (taken bool) {
	if !slices.ContainsFunc(modelPrefixes, func(prefix string) bool { return strings.HasPrefix(metric.Name(), prefix) }) {
		return false
	}
	var points pmetric.NumberDataPointSlice
	kind, named := dto.MetricType_GAUGE, otlptranslator.Metric{Name: metric.Name(), Unit: metric.Unit()}
	switch {
	case metric.Type() == pmetric.MetricTypeGauge:
		points, named.Type = metric.Gauge().DataPoints(), otlptranslator.MetricTypeGauge
	case metric.Type() != pmetric.MetricTypeSum || metric.Sum().AggregationTemporality() != pmetric.AggregationTemporalityCumulative:
		return false
	case metric.Sum().IsMonotonic():
		points, named.Type, kind = metric.Sum().DataPoints(), otlptranslator.MetricTypeMonotonicCounter, dto.MetricType_COUNTER
	default:
		points, named.Type = metric.Sum().DataPoints(), otlptranslator.MetricTypeNonMonotonicCounter
	}
	namer := otlptranslator.MetricNamer{WithMetricSuffixes: true}
	name, err := namer.Build(named)
	if err != nil {
		return false // the original reports it
	}
	f := s.families[name]
	if f == nil {
		f = &family{name: name, help: metric.Description(), kind: kind, places: map[uint64]int{}}
		s.families[name] = f
	}
	if f.kind != kind {
		s.logger.Error("A metric is dropped, as another of its name has another type", zap.String("metric", name))
		return true
	}
	for _, point := range points.All() {
		if err := f.update(point, labels, expires); err != nil {
			s.logger.Error("A series is dropped", zap.String("metric", name), zap.Error(err))
		}
	}
	return true
}

func (f *family) update(point pmetric.NumberDataPoint, labels *labeller, expires pcommon.Timestamp) error {
	key := labels.key(point.Attributes())
	place, known := f.places[key]
	if point.Flags().NoRecordedValue() {
		if known {
			f.series[place].expires, f.series[place].at = 0, 0
		}
		return nil
	}
	if !known {
		all, err := labels.of(point.Attributes())
		if err != nil {
			return err
		}
		place, f.unsorted = len(f.series), true
		f.series, f.places[key] = append(f.series, series{key: key, labels: all}), place
	}
	if s := &f.series[place]; point.Timestamp() >= s.at {
		s.value = point.DoubleValue() + float64(point.IntValue()) // the one that is not set is 0
		s.start, s.at, s.expires = point.StartTimestamp(), point.Timestamp(), expires
	}
	return nil
}

// sweep removes the series that have ended or expired, and puts the rest in order.
func (s *store) sweep(now time.Time) {
	s.swept = now
	stamp := pcommon.NewTimestampFromTime(now)
	for name, f := range s.families {
		f.series = slices.DeleteFunc(f.series, func(s series) bool { return s.expires < stamp })
		if len(f.series) == 0 {
			delete(s.families, name)
		} else if f.unsorted || len(f.series) != len(f.places) {
			slices.SortFunc(f.series, func(a, b series) int { return slices.CompareFunc(a.labels, b.labels, compareLabels) })
			f.places, f.unsorted = make(map[uint64]int, len(f.series)), false
			for place := range f.series {
				f.places[f.series[place].key] = place
			}
		}
	}
}

// snapshot is a copy, so that a slow reader holds no lock.
func (s *store) snapshot() (families []family) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sweep(time.Now())
	for _, name := range slices.Sorted(maps.Keys(s.families)) {
		f := s.families[name]
		families = append(families, family{name: name, help: f.help, kind: f.kind, series: slices.Clone(f.series)})
	}
	return families
}
