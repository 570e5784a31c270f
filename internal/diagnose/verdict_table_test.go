package diagnose_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

func TestVerdictsThatAreShownTogetherLookDifferent(t *testing.T) {
	for _, verdicts := range [][]diagnose.Verdict{diagnose.Verdicts, diagnose.ModelVerdicts} {
		taken := map[string]diagnose.Verdict{}
		for _, verdict := range verdicts {
			info := verdict.Info()
			assert.NotContains(t, []string{info.Words, info.Hue, info.GrafanaColor}, "", verdict)
			for _, look := range []string{info.Words, info.Hue + "/" + info.Texture, info.GrafanaColor} {
				assert.Empty(t, taken[look], "%s has the same %q", verdict, look)
				taken[look] = verdict
			}
		}
	}
}

func TestTheManualHasEachVerdictsWordsAndNVSonarType(t *testing.T) {
	verdicts, err := os.ReadFile("../../docs/verdicts.md")
	require.NoError(t, err)
	migrating, err := os.ReadFile("../../docs/migrating.md")
	require.NoError(t, err)
	types := map[diagnose.Verdict]bool{}
	for _, verdict := range diagnose.Verdicts {
		info := verdict.Info()
		assert.Regexp(t, fmt.Sprintf("\\| %s[^|]* \\| `%s` \\|", info.Words, verdict), string(verdicts))
		assert.Equal(t, info.NVSonar, info.NVSonar.Info().NVSonar, "each of NVSonar's types stands for itself")
		if info.NVSonar != verdict {
			assert.Contains(t, string(migrating), fmt.Sprintf("| `%s` | `%s` |", verdict, info.NVSonar))
		}
		types[info.NVSonar] = true
	}
	assert.Len(t, types, 9)
}
