package drift

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	Steady   Status = "steady"
	Degraded Status = "degraded"
	Unknown  Status = "unknown"
)

// Check is one comparison of a GPU with its own past.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Severity and Action are empty unless the status is Degraded.
	Severity diagnose.Severity `json:"severity,omitempty"`
	Detail   string            `json:"detail"`
	Action   string            `json:"action,omitempty"`
}

// Find runs every check on one GPU's whole history, given in order of time.
// Only memory errors from since on count as new.
func Find(points []Point, scores []Score, since time.Time) []Check {
	return append([]Check{checkHeat(points), checkClock(points), checkErrors(points, since)}, checkScores(scores)...)
}

func date(t time.Time) string { return t.Format(time.DateOnly) }
