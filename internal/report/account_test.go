package report

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func assessed(index int, a diagnose.Assessment) GPU {
	return New(Source{Kind: "synthetic"}, gpu.Track{Device: gpu.Device{Index: index}}, a, nil)
}

func starved() diagnose.Assessment {
	return diagnose.Assessment{
		Diagnosis: diagnose.Diagnosis{
			Verdict: diagnose.DataStarved, Cause: diagnose.SlowPeer, Cost: diagnose.Cost{Waiting: new(0.78)},
			Time: diagnose.Account{diagnose.Held: 120, diagnose.Waiting: 468, diagnose.Working: 132},
		},
		Recommendations: []diagnose.Advice{{Priority: 1, Title: "Feed it"}},
	}
}

func written(t *testing.T, write func(io.Writer, []GPU) error, gpus ...GPU) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, write(&out, gpus))
	return out.String()
}

func TestEveryFormatShowsTheAccount(t *testing.T) {
	const sentence = "The job ran 10 min: waiting 78%, working 22%. Outside it: held 2 min."
	g := assessed(0, starved())
	assert.Contains(t, written(t, WriteText, g), "  Time        "+sentence+"\n  Cause       slow_peer\n")
	assert.Contains(t, written(t, WritePlain, g), "  Time: "+sentence+"\n  Cause: slow_peer\n")
	assert.Contains(t, written(t, WriteHTML, g), "<dt>Time</dt><dd>"+sentence+"</dd><dt>Cause</dt><dd>slow_peer</dd>")

	var object struct{ Analysis map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(written(t, WriteJSON, g)), &object))
	assert.JSONEq(t, `{"free": 0, "held": 120, "waiting": 468, "copying": 0, "peers": 0, "throttled": 0, "working": 132, "broken": 0, "unseen": 0}`,
		string(object.Analysis["time"]))
	assert.JSONEq(t, `"slow_peer"`, string(object.Analysis["cause"]))
	assert.Contains(t, written(t, WriteJSON, assessed(0, diagnose.Assessment{})), `"cause": null`)

	rows, err := csv.NewReader(strings.NewReader(written(t, WriteCSV, g))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"process_pids", "bottleneck_cause", "time_free_seconds", "time_held_seconds"}, rows[0][30:34])
	assert.Equal(t, strings.Fields("slow_peer 0.0 120.0 468.0 0.0 0.0 0.0 132.0 0.0 0.0"), rows[1][31:])
}

func TestTheJSONNamesEachUseAsTheAccountDoes(t *testing.T) {
	for _, use := range diagnose.Uses {
		var a diagnose.Account
		a[use] = 7
		text, err := json.Marshal(newTime(a))
		require.NoError(t, err)
		assert.Contains(t, string(text), `"`+use.String()+`":7`)
	}
}

func TestTheAccountLeavesOutWhatWouldReadAsZero(t *testing.T) {
	for want, a := range map[string]diagnose.Account{
		"":                                       {},
		"No job was seen: held 2 min, free 5 s.": {diagnose.Free: 5, diagnose.Held: 120},
		"The job ran 100 s: working 100%.":       {diagnose.Working: 99.9, diagnose.Copying: 0.1, diagnose.Unseen: 1e-12},
	} {
		assert.Equal(t, want, accountText(a))
	}
}

func TestTheCostGivesNoSecondFigureForWaiting(t *testing.T) {
	for want, a := range map[string]diagnose.Account{
		"about 78% of the time to waiting":                              {diagnose.Waiting: 78.4, diagnose.Copying: 0.3, diagnose.Working: 21.3},
		"about 30% of the time to waiting for copies":                   {diagnose.Copying: 30, diagnose.Working: 70},
		"about 50% of the time to peers, 20% to waiting, 5% to copying": {diagnose.Waiting: 20, diagnose.Copying: 5, diagnose.Peers: 50, diagnose.Working: 25},
	} {
		cost := diagnose.Cost{Waiting: new(1 - a.Share(diagnose.Working)), ClockToHeat: new(0.23)}
		assert.Equal(t, want+"; about 23% of the clock to heat", costText(cost, a))
	}
}

// week has a phase for each hour, starved and at work in turn.
func week() diagnose.Assessment {
	a := starved()
	for hour := range 7 * 24 {
		d := diagnose.Diagnosis{Verdict: diagnose.ComputeBound, Time: diagnose.Account{diagnose.Working: 3600}}
		if hour%2 == 1 {
			d = diagnose.Diagnosis{Verdict: diagnose.DataStarved, Time: diagnose.Account{diagnose.Waiting: 2000, diagnose.Working: 1600}}
		}
		a.Phases = append(a.Phases, diagnose.Phase{Start: time.Unix(int64(3600*hour), 0), Duration: time.Hour, Diagnosis: d})
	}
	return a
}

func TestAShortStallShowsInAWeekOfPhases(t *testing.T) {
	a := week()
	stall := &a.Phases[83]
	stall.Start, stall.Duration = stall.Start.Add(12*time.Minute), 40*time.Second
	stall.Verdict, stall.Time = diagnose.Stalled, diagnose.Account{diagnose.Peers: 40}
	a.Phases[100].Duration += time.Minute
	g := assessed(1, a)

	text := written(t, WriteText, g)
	assert.Contains(t, text, "168 in all")
	assert.Regexp(t, `from 83 h 12 min +for 40 s +stalled\n +from 100 h 0 min for 61 min +compute_bound\n`, text)
	assert.Equal(t, listedPhases, strings.Count(text, " from "))
	assert.Contains(t, written(t, WriteHTML, g), `83 h 12 min</td><td class="n">40 s`)

	text = written(t, WriteText, assessed(0, week()), g, assessed(2, week()))
	assert.Regexp(t, `(?s)GPU 1: .*for 40 s +stalled.*As for GPU 0.*GPU 2: `, text, "a GPU that shares its advice still has its own phases")
	assert.Equal(t, 2, strings.Count(text, "in all"))
}

func TestAJobThatEndsInAStallCountsAsStalled(t *testing.T) {
	a := starved()
	assert.NotContains(t, Outcomes([]GPU{assessed(0, a)})[0].Holds, "stalled")
	a.EndsInStall = true
	assert.Subset(t, Outcomes([]GPU{assessed(0, a)})[0].Holds, []string{"data_starved", "stalled"})
}
