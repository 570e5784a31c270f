package nvidiagpureceiver

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

func (r *gpuRecorder) recordAssessment(g *monitor.GPU) {
	for _, verdict := range diagnose.Verdicts {
		put1(r, r.RecordGpuwhyBottleneckDataPoint, oneIf(verdict == g.Verdict), string(verdict))
	}
	put(r, r.RecordGpuwhyBottleneckConfidenceDataPoint, g.Confidence)
	if g.Cause != "" {
		put1(r, r.RecordGpuwhyBottleneckCauseDataPoint, 1, string(g.Cause))
	}
	for _, verdict := range g.Also {
		put1(r, r.RecordGpuwhyBottleneckSecondaryDataPoint, 1, string(verdict))
	}
	put1(r, r.RecordGpuwhyLossDataPoint, orUnread(g.Cost.Waiting), m.AttributeCauseWaiting)
	put1(r, r.RecordGpuwhyLossDataPoint, orUnread(g.Cost.ClockToPower), m.AttributeCausePower)
	put1(r, r.RecordGpuwhyLossDataPoint, orUnread(g.Cost.ClockToHeat), m.AttributeCauseHeat)
	put1(r, r.RecordGpuwhyLossDataPoint, orUnread(g.Cost.ClockToOther), m.AttributeCauseOther)

	for _, f := range slices.Concat(g.Faults, g.Patterns) {
		put2(r, r.RecordGpuwhyFindingDataPoint, 1, f.Name, string(f.Severity))
		if f.Period > 0 {
			put1(r, r.RecordGpuwhyFindingPeriodDataPoint, f.Period.Seconds(), f.Name)
		}
		if f.TimeLeft > 0 {
			put1(r, r.RecordGpuwhyFindingTimeLeftDataPoint, f.TimeLeft.Seconds(), f.Name)
		}
	}
	for _, o := range g.Outliers {
		put2(r, r.RecordGpuwhyStragglerDataPoint, 1, o.Metric, string(o.Severity))
	}
	if g.Health != nil {
		r.recordHealth(g.Health)
	}
}

func (r *gpuRecorder) recordHealth(h *diagnose.Health) {
	put(r, r.RecordGpuwhyHealthScoreDataPoint, float64(h.Score))
	for _, d := range h.Deductions {
		put1(r, r.RecordGpuwhyHealthDeductionDataPoint, float64(d.Points), d.Finding)
	}
	put2(r, r.RecordHwStatusDataPoint, oneIf(h.Score == 100), hwType, m.AttributeHwStateOk)
	put2(r, r.RecordHwStatusDataPoint, oneIf(h.Score > 0 && h.Score < 100), hwType, m.AttributeHwStateDegraded)
	put2(r, r.RecordHwStatusDataPoint, oneIf(h.Score == 0), hwType, m.AttributeHwStateFailed)
}
