package nvidiagpureceiver

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// modelRecorder holds the attributes that all of one model's points have.
type modelRecorder struct {
	*m.MetricsBuilder
	gpu.ModelID
	now            pcommon.Timestamp
	server, source string
	replica        []m.MetricAttributeOption
}

func recordModels(b *m.MetricsBuilder, now pcommon.Timestamp, source monitor.State, models []serving.Model, verdictsOnly bool) {
	for i := range models {
		model := &models[i]
		r := &modelRecorder{MetricsBuilder: b, ModelID: model.ModelID, now: now, server: source.Server, source: string(source.Name)}
		if model.Replica != "" {
			r.replica = []m.MetricAttributeOption{m.WithReplicaMetricAttribute(model.Replica)}
		}
		if r.recordVerdict(model, verdictsOnly); verdictsOnly {
			continue
		}
		r.recordFigures(model)
		r.recordPhases(model)
		if model.Engine != nil {
			r.recordEngine(model.Engine)
		}
	}
}

func (r *modelRecorder) recordVerdict(model *serving.Model, noZeros bool) {
	for _, verdict := range diagnose.ModelVerdicts {
		onlyForEngines := verdict == diagnose.PrefillBound || verdict == diagnose.DecodeBound
		if holds := verdict == model.Verdict; holds || (!noZeros && (!onlyForEngines || model.Engine != nil)) {
			putModel1(r, r.RecordGpuwhyModelBottleneckDataPoint, oneIf(holds), string(verdict))
		}
	}
	putModel(r, r.RecordGpuwhyModelBottleneckConfidenceDataPoint, model.Confidence)
	if model.Cause != "" {
		putModel1(r, r.RecordGpuwhyModelBottleneckCauseDataPoint, 1, string(model.Cause))
	}
	for _, f := range model.Findings {
		r.RecordGpuwhyModelFindingDataPoint(r.now, 1, r.server, r.Namespace, r.Name, r.Version, r.source, f.Name, string(f.Severity), r.replica...)
	}
	for _, uuid := range model.GPUs {
		putModel1(r, r.RecordGpuwhyModelGpuDataPoint, 1, uuid)
	}
}

func (r *modelRecorder) recordFigures(model *serving.Model) {
	putModel(r, r.RecordGpuwhyModelRequestsDataPoint, model.Rate)
	putModel(r, r.RecordGpuwhyModelFailuresDataPoint, model.FailureShare)
	putModel(r, r.RecordGpuwhyModelBatchSizeDataPoint, model.BatchSize)
	putModel(r, r.RecordGpuwhyModelCacheHitsDataPoint, model.CacheHitShare)
}

// recordPhases divides a request once. An engine inside Triton times the same request
// again, so its phases are used only where Triton has none.
func (r *modelRecorder) recordPhases(model *serving.Model) {
	phase := func(phase m.AttributePhase, seconds float64) {
		putModel1(r, r.RecordGpuwhyModelLatencyDataPoint, seconds, phase)
	}
	if e := model.Engine; e != nil && math.IsNaN(model.Infer) {
		phase(m.AttributePhaseQueue, e.Queue)
		phase(m.AttributePhasePrefill, e.Prefill)
		if math.IsNaN(e.Queue) && math.IsNaN(e.Prefill) {
			phase(m.AttributePhaseBeforeFirstToken, e.BeforeFirstToken)
		}
		phase(m.AttributePhaseDecode, e.Decode)
		phase(m.AttributePhaseRest, e.Rest)
		return
	}
	phase(m.AttributePhaseQueue, model.Queue)
	phase(m.AttributePhaseInput, model.Input)
	phase(m.AttributePhaseInfer, model.Infer)
	phase(m.AttributePhaseOutput, model.Output)
	phase(m.AttributePhaseOverhead, model.Overhead)
}

func (r *modelRecorder) recordEngine(e *serving.EngineFigures) {
	putModel1(r, r.RecordGpuwhyModelTokensDataPoint, e.PromptRate, m.AttributeTokenKindPrompt)
	putModel1(r, r.RecordGpuwhyModelTokensDataPoint, e.GenerationRate, m.AttributeTokenKindGenerated)
	putModel1(r, r.RecordGpuwhyModelActiveRequestsDataPoint, e.Running, m.AttributeRequestStateRunning)
	putModel1(r, r.RecordGpuwhyModelActiveRequestsDataPoint, e.Waiting, m.AttributeRequestStateWaiting)
	putModel(r, r.RecordGpuwhyModelKvCacheUtilizationDataPoint, e.KVCacheUsed)
	putModel(r, r.RecordGpuwhyModelPrefixHitsDataPoint, e.PrefixHitShare)
	r.recordLatency(r.RecordGpuwhyModelTimeToFirstTokenDataPoint, e.FirstToken)
	r.recordLatency(r.RecordGpuwhyModelTokenGapDataPoint, e.TokenGap)
}

func (r *modelRecorder) recordLatency(record recordModel1[float64, m.AttributeModelStatistic], latency serving.Latency) {
	putModel1(r, record, latency.Mean, m.AttributeModelStatisticMean)
	putModel1(r, record, latency.P50, m.AttributeModelStatisticP50)
	putModel1(r, record, latency.P90, m.AttributeModelStatisticP90)
	putModel1(r, record, latency.P99, m.AttributeModelStatisticP99)
}

type (
	recordModel                   = func(pcommon.Timestamp, float64, string, string, string, string, string, ...m.MetricAttributeOption)
	recordModel1[V number, A any] = func(pcommon.Timestamp, V, string, string, string, string, string, A, ...m.MetricAttributeOption)
)

// putModel and putModel1 record a point with that many attributes of its own, unless it is absent.
func putModel(r *modelRecorder, record recordModel, value float64) {
	if value >= 0 { // and so not NaN
		record(r.now, value, r.server, r.Namespace, r.Name, r.Version, r.source, r.replica...)
	}
}

func putModel1[V number, A any](r *modelRecorder, record recordModel1[V, A], value float64, a A) {
	if value >= 0 {
		record(r.now, V(value), r.server, r.Namespace, r.Name, r.Version, r.source, a, r.replica...)
	}
}
