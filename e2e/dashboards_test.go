package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

func TestTheTimelinesKnowEveryVerdict(t *testing.T) {
	for name, verdicts := range map[string][]diagnose.Verdict{"gpu": diagnose.Verdicts, "triton": diagnose.ModelVerdicts} {
		text, err := os.ReadFile(inRepo(t, "deploy/dashboards/"+name+".json"))
		require.NoError(t, err)
		for _, verdict := range verdicts {
			assert.Contains(t, string(text), fmt.Sprintf(`"text": %q`, verdict), name)
		}
	}
}
