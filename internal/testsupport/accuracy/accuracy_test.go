package accuracy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/accuracy"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func TestTheCorpusIsJudgedRight(t *testing.T) {
	score, err := accuracy.Corpus(t.Context(), testtools.Corpus(t))
	require.NoError(t, err)
	results := score.Results
	assert.Contains(t, score.UnusedRules, "lost_gpu")
	assert.NotContains(t, score.UnusedRules, "host_waits")
	totals := accuracy.Sum(results)
	require.Positive(t, totals.All)
	assert.GreaterOrEqual(t, float64(totals.Right), 0.95*float64(totals.All))
	assert.GreaterOrEqual(t, float64(totals.Exact), 0.75*float64(totals.All))
	assert.Zero(t, totals.SurelyWrong)
	assert.Zero(t, totals.FalseComfort)
	for _, r := range results {
		if strings.HasPrefix(r.Name, "llm/") {
			assert.True(t, r.Right(), r.Name)
			continue
		}
		assert.Contains(t, diagnose.Rules(), r.Rule, r.Name)
		if strings.HasPrefix(r.Name, "nsys/") || strings.HasPrefix(r.Name, "traces/") {
			assert.Equal(t, r.Label, r.Verdict, r.Name)
		}
	}
}

func TestTheWorstGPUDecides(t *testing.T) {
	r := accuracy.Result{Label: diagnose.Idle, AlsoRight: []diagnose.Verdict{diagnose.LightLoad}}
	says := func(v diagnose.Verdict) []diagnose.Assessment {
		return []diagnose.Assessment{{Diagnosis: diagnose.Diagnosis{Verdict: v, Confidence: 0.9}}}
	}
	r.Take(says(diagnose.Idle))
	r.Take(says(diagnose.LightLoad))
	assert.Equal(t, accuracy.Totals{All: 1, Right: 1}, accuracy.Sum([]accuracy.Result{r}))
	r.Take(says(diagnose.Balanced))
	r.Take(says(diagnose.Idle))
	assert.Equal(t, accuracy.Totals{All: 1, SurelyWrong: 1, FalseComfort: 1}, accuracy.Sum([]accuracy.Result{r}))
}
