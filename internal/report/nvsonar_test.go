package report

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

func TestEveryVerdictHasTheNVSonarTypeThatTheManualGives(t *testing.T) {
	manual, err := os.ReadFile("../../docs/exporter.md")
	require.NoError(t, err)
	assert.Len(t, NVSonarTypes, 9)
	for _, verdict := range diagnose.Verdicts {
		assert.Contains(t, NVSonarTypes, NVSonarType(verdict))
		if slices.Contains(NVSonarTypes, verdict) {
			assert.Equal(t, verdict, NVSonarType(verdict))
		} else {
			assert.Contains(t, string(manual), fmt.Sprintf("| `%s` | `%s` |", verdict, NVSonarType(verdict)))
		}
	}
}
