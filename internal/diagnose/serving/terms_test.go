package serving_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func randomLoad(random *rand.Rand, terms gpu.ServerTerms) *gpu.ServerLoad {
	around := func(typical float64) float64 {
		if special := random.IntN(12); special < 2 {
			return []float64{0, math.NaN()}[special]
		}
		return typical * math.Pow(10, 3*random.Float64()-2)
	}
	load := &gpu.ServerLoad{
		Terms: terms, Lifetime: random.IntN(4) == 0, Seconds: around(100), CPUBusy: random.Float64(), PinnedUsed: random.Float64(),
		GPUBusy: []map[string][]float64{nil, {"GPU-a": nil}, {"GPU-a": {random.Float64()}}}[random.IntN(3)],
	}
	for i := range 2 {
		m := gpu.ModelLoad{ModelID: gpu.ModelID{Name: fmt.Sprint("m", i)}, MayBeEnsemble: i == 0}
		if random.IntN(3) == 0 {
			m.Engine = gpu.NewEngineLoad(&gpu.EngineTerms{Name: "Acme"})
			for count := range m.Engine.Counts {
				m.Engine.Counts[count] = around(100)
			}
			for timing := range m.Engine.Timings {
				m.Engine.Timings[timing] = gpu.Histogram{Count: around(100), Sum: around(100)}
			}
			for level := range m.Engine.Polls[0] {
				m.Engine.Polls[0][level] = around(1)
			}
		}
		t := &m.Tallies
		for tally := range t {
			t[tally] = around(10)
		}
		for level := range m.Levels {
			m.Levels[level] = around(1)
		}
		t[gpu.Successes], t[gpu.Executions] = around(1000), around(1000)
		t[gpu.RequestTime] += t[gpu.QueueTime] + t[gpu.InputTime] + t[gpu.InferTime] + t[gpu.OutputTime]
		load.Models = append(load.Models, m)
	}
	return load
}

func TestAnotherServerIsNeverGivenTritonsSettings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	terms := gpu.ServerTerms{Name: "Acme", AddInstances: "Start it with %.0f workers"}
	seen, workers := map[diagnose.Verdict]bool{}, false
	for range 2000 {
		for _, m := range serving.Judge(randomLoad(random, terms), nil) {
			seen[m.Verdict] = true
			text := fmt.Sprint(m.Detail, m.Advice, m.Missing, m.Findings)
			require.NotRegexp(t, `Triton|TensorRT|vLLM|pbtxt|\w_\w+ [{\[]|dynamic_|max_| --[^sp]|%!|NaN|Inf\b`, text)
			for _, a := range m.Advice {
				require.NotContains(t, a.Actions, "")
				workers = workers || slices.Contains(a.Actions, "Start it with 2 workers")
			}
		}
	}
	assert.Len(t, seen, len(diagnose.ModelVerdicts), "every verdict is reached")
	assert.True(t, workers, "its own setting is named")
}
