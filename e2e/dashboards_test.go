package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
)

// The generator is in another module, and so has its own lists.
func TestTheTimelinesKnowEveryVerdict(t *testing.T) {
	for name, verdicts := range map[string][]diagnose.Verdict{"gpu": diagnose.Verdicts, "triton": serving.Verdicts} {
		text, err := os.ReadFile(inRepo(t, "deploy/dashboards/"+name+".json"))
		require.NoError(t, err)
		for _, verdict := range verdicts {
			assert.Contains(t, string(text), fmt.Sprintf(`"text": %q`, verdict), name)
		}
	}
}
