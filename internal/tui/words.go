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

var toneStyles = map[diagnose.Tone]lipgloss.Style{
	diagnose.Neutral: plain, diagnose.Quiet: faint, diagnose.Good: green, diagnose.Fair: yellow, diagnose.Bad: red,
}

func wordingOf(verdict diagnose.Verdict) wording {
	info := verdict.Info()
	return wording{info.Words, toneStyles[info.Tone]}
}

func (w wording) String() string { return w.style.Render(w.words) }

func (s shown) verdict() wording {
	verdict := diagnose.Verdict(s.Analysis.Bottleneck)
	switch {
	case s.failed:
		return wording{report.CannotBeRead, red}
	case verdict == diagnose.Unknown && s.device.Partitioned:
		return wording{report.SplitByMIG, faint}
	}
	return wordingOf(verdict)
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
