package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatDecidesTheSpeedOfTwoLoadTests(t *testing.T) {
	// A rate of 0 is absent.
	test := func(rate, request, failed float64) Model {
		return Model{FailureShare: &failed, Engine: &Engine{
			GenerationRate: orNil(rate), RequestsAStep: new(8.0),
			Request: Latency{Mean: &request}, FirstToken: Latency{Mean: new(request / 2)}, TokenGap: Latency{Mean: new(10.0)},
		}}
	}
	for name, c := range map[string]struct {
		before, after         Model
		basis, change, detail string
	}{
		"the same":            {test(500, 3000, 0), test(510, 3050, 0), "throughput", SameSpeed, "no change"},
		"more, each later":    {test(500, 3000, 0), test(900, 7000, 0), "throughput", Faster, "request 3 s -> 7 s"},
		"as many, later":      {test(500, 3000, 0), test(500, 7000, 0), "latency", Slower, "first token 1.5 s -> 3.5 s"},
		"as many, sooner":     {test(500, 7000, 0), test(500, 3000, 0), "latency", Faster, "2.3 times"},
		"half fail, and fast": {test(500, 3000, 0), test(500, 2000, 0.5), "successes", Slower, "failed 0% -> 50%"},
		"all fail":            {test(0, 3000, 0), test(0, 3000, 1), "successes", Slower, "failed 0% -> 100%"},
		"only an estimate":    {test(0, 7000, 0), test(0, 3000, 0), "busy_throughput", UnknownSpeed, "first token 3.5 s -> 1.5 s"},
	} {
		s := speedOfModels(c.before, c.after)
		assert.Equal(t, []string{c.basis, c.change}, []string{*s.Basis, s.Change}, name)
		assert.Contains(t, s.Detail, c.detail, name)
	}
}
