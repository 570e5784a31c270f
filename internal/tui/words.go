package tui

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

type wording struct {
	words string
	style lipgloss.Style
}

// Green is a GPU that is well used, yellow one that could do more, and red one that is held back.
var verdicts = map[diagnose.Verdict]wording{
	diagnose.Idle:                 {"Idle", faint},
	diagnose.LightLoad:            {"Light load", plain},
	diagnose.DataStarved:          {"Waiting for data", yellow},
	diagnose.Underutilized:        {"Kernels too small", yellow},
	diagnose.Stalled:              {"Stalled", red},
	diagnose.TransferBound:        {"Waiting on copies", yellow},
	diagnose.ComputeBound:         {"Compute-bound", green},
	diagnose.MemoryBandwidthBound: {"Bandwidth-bound", green},
	diagnose.MemoryCapacityBound:  {"Short of memory", red},
	diagnose.Balanced:             {"Well balanced", green},
	diagnose.PowerLimited:         {"Held by power cap", yellow},
	diagnose.ThermalThrottled:     {"Slowed by heat", red},
	diagnose.ClockLimited:         {"Clocks held down", red},
	diagnose.Unknown:              {"Cannot tell", plain},
}

func (w wording) String() string { return w.style.Render(w.words) }

func (s shown) verdict() wording {
	verdict := diagnose.Verdict(s.Analysis.Bottleneck)
	switch {
	case s.failed:
		return wording{"Cannot be read", red}
	case verdict == diagnose.Unknown && s.device.Partitioned:
		return wording{"Split by MIG", faint}
	}
	return verdicts[verdict]
}

var gradeStyles = map[string]lipgloss.Style{"A": green, "B": yellow, "C": red, "D": red, "F": red}

func (s shown) health() string {
	if s.Health == nil {
		return ""
	}
	return gradeStyles[s.Health.Grade].Render(fmt.Sprintf("%s %3d", s.Health.Grade, s.Health.Score))
}

// alerts counts the findings that are more than information.
func (s shown) alerts() string {
	if len(s.Analysis.Warnings) == 0 {
		return ""
	}
	return red.Bold(true).Render(fmt.Sprint(len(s.Analysis.Warnings)))
}

func processName(p report.Process) string { return fmt.Sprintf("%d %s", p.PID, clean(p.Name)) }
