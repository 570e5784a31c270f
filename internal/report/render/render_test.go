package render

import (
	"encoding/csv"
	"encoding/json"
	"html"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

func assessed(index int, a diagnose.Assessment) report.GPU {
	return report.New(report.Source{Kind: "synthetic"}, gpu.Track{Device: gpu.Device{Index: index}}, a, nil)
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

func written(t *testing.T, write Renderer, gpus ...report.GPU) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, write(&out, report.OfGPUs(gpus)))
	return out.String()
}

func TestEveryFormatShowsTheAccount(t *testing.T) {
	const sentence = "The job ran 10 min: waiting 78%, working 22%. Outside it: held 2 min."
	g := assessed(0, starved())
	assert.Contains(t, written(t, Text, g), "  Time        "+sentence+"\n  Cause       slow_peer\n")
	assert.Contains(t, written(t, Plain, g), "  Time: "+sentence+"\n  Cause: slow_peer\n")
	assert.Contains(t, written(t, HTML, g), "<dt>Time</dt><dd>"+sentence+"</dd><dt>Cause</dt><dd>slow_peer</dd>")

	var object struct{ Analysis map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(written(t, JSON, g)), &object))
	assert.JSONEq(t, `{"free": 0, "held": 120, "waiting": 468, "copying": 0, "peers": 0, "throttled": 0, "working": 132, "broken": 0, "unseen": 0}`,
		string(object.Analysis["time"]))
	assert.JSONEq(t, `"slow_peer"`, string(object.Analysis["cause"]))
	assert.Contains(t, written(t, JSON, assessed(0, diagnose.Assessment{})), `"cause": null`)

	rows, err := csv.NewReader(strings.NewReader(written(t, CSV, g))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"process_pids", "bottleneck_cause", "time_free_seconds", "time_held_seconds"}, rows[0][30:34])
	assert.Equal(t, strings.Fields("slow_peer 0.0 120.0 468.0 0.0 0.0 0.0 132.0 0.0 0.0"), rows[1][31:41])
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

	text := written(t, Text, g)
	assert.Contains(t, text, "168 in all")
	assert.Regexp(t, `from 83 h 12 min +for 40 s +stalled\n +from 100 h 0 min for 61 min +compute_bound\n`, text)
	assert.Equal(t, 8, strings.Count(text, " from "))
	assert.Regexp(t, `83 h 12 min</td><td[^>]*>40 s`, written(t, HTML, g))

	text = written(t, Text, assessed(0, week()), g, assessed(2, week()))
	assert.Regexp(t, `(?s)GPU 1: .*for 40 s +stalled.*GPU 0, and GPU 2 like it`, text, "a GPU with a stall of its own is told apart")
	assert.Equal(t, 2, strings.Count(text, "in all"))
	page := written(t, HTML, assessed(0, week()), g)
	assert.Contains(t, page, ">40 s<")
	assert.NotContains(t, page, "like it")
}

func TestAJobThatEndsInAStallCountsAsStalled(t *testing.T) {
	a := starved()
	assert.NotContains(t, report.OfGPUs([]report.GPU{assessed(0, a)}).Outcomes[0].Holds, "stalled")
	a.EndsInStall = true
	assert.Subset(t, report.OfGPUs([]report.GPU{assessed(0, a)}).Outcomes[0].Holds, []string{"data_starved", "stalled"})
}

func TestEveryStallAndThrottleIsListedUntilTheyAreMany(t *testing.T) {
	a := week()
	throttle := func(hour int) {
		p := &a.Phases[hour]
		p.Duration, p.Verdict, p.Time = 40*time.Second, diagnose.ThermalThrottled, diagnose.Account{diagnose.Throttled: 10, diagnose.Working: 30}
	}
	for _, hour := range []int{20, 60, 150} {
		throttle(hour)
	}
	text := written(t, Text, assessed(0, a))
	assert.Equal(t, 3, strings.Count(text, "for 40 s     thermal_throttled"))
	assert.Contains(t, strings.Join(strings.Fields(text), " "), "every stall or throttle")

	for hour := 100; hour < 140; hour++ {
		throttle(hour)
	}
	a.Phases[160].Duration, a.Phases[160].Verdict, a.Phases[160].Time = 9*time.Second, diagnose.Stalled, diagnose.Account{diagnose.Peers: 9}
	for _, write := range []Renderer{Text, HTML} {
		text = strings.Join(strings.Fields(written(t, write, assessed(0, a))), " ")
		assert.Contains(t, text, "6 of 44 stalls or throttles")
		assert.Regexp(t, "160 h 0 min.{1,60}9 s", text, "many throttles do not crowd out a stall")
	}
	var object struct{ Phases []any }
	require.NoError(t, json.Unmarshal([]byte(written(t, JSON, assessed(0, a))), &object))
	assert.Len(t, object.Phases, len(a.Phases))
}

func TestAGPUWithAnotherCauseIsToldInFull(t *testing.T) {
	other := starved()
	assert.Contains(t, written(t, Text, assessed(0, starved()), assessed(1, other)), "GPU 0, and GPU 1 like it")
	other.Cause = diagnose.TakesTurns
	assert.NotContains(t, written(t, Text, assessed(0, starved()), assessed(1, other)), "like it")
}

func documentOfModels(t *testing.T, text string) *report.Document {
	t.Helper()
	capture, err := inference.Parse(strings.NewReader(text), inference.DefaultMaxBytes)
	require.NoError(t, err)
	load, s := capture.Lifetime(), report.NewServing("capture", "file")
	s.Add("", &load, serving.Judge(&load, nil))
	return s.Document()
}

func TestEveryFormatGivesTheAnswerOnGPUsAndModelsAlike(t *testing.T) {
	a := starved()
	a.Detail = "It waits."
	renderers := []Renderer{Text, HTML}
	for _, format := range Formats {
		renderers = append(renderers, format.Write)
	}
	models := documentOfModels(t, tritontest.Model{Name: "m", Queue: 75, Input: 5, Infer: 20}.After(300))
	for verdict, d := range map[string]*report.Document{"data_starved": report.OfGPUs([]report.GPU{assessed(0, a)}), "queue_bound": models} {
		outputs := map[string]bool{}
		for _, write := range renderers {
			var out strings.Builder
			require.NoError(t, write(&out, d))
			assert.Contains(t, out.String(), verdict)
			assert.Contains(t, strings.Join(strings.Fields(html.UnescapeString(out.String())), " "), d.Sections[0].Told[0].Detail)
			outputs[out.String()] = true
		}
		assert.Len(t, outputs, len(renderers), "no format stands in for another")
	}
}

func TestPlainHasAKeyAndValueALineForEveryModel(t *testing.T) {
	d := documentOfModels(t, tritontest.Model{Name: "busy", Queue: 75, Input: 5, Infer: 20}.After(300)+tritontest.Model{Name: "unused"}.After(0))
	var out strings.Builder
	require.NoError(t, Plain(&out, d))
	assert.Regexp(t, `(?s)^Model: busy v1\n  Requests: 300\n.*  Queue time: 75 ms\n.*  Bottleneck: queue_bound \(\d+% confidence\)\n.*  Recommendations:\n`+
		`.*Model: unused v1\n  Requests: 0\n.*  Queue time: N/A\n.*  Bottleneck: idle`, out.String())
	assert.NotContains(t, out.String(), "Processes")
}

func TestCSVKeepsTextInertAndNumbersNumbers(t *testing.T) {
	sample := gpu.Sample{Time: time.Unix(1, 0)}
	sample.Set(gpu.Temperature, -5)
	g := report.New(report.Source{}, gpu.Track{Device: gpu.Device{Name: "-5"}, Samples: []gpu.Sample{sample}}, starved(), nil)
	rows, err := csv.NewReader(strings.NewReader(written(t, CSV, g))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"gpu_name", "'-5", "temperature_c", "-5"}, []string{rows[0][1], rows[1][1], rows[0][13], rows[1][13]})
}

func TestEveryFormatTellsTheGPUsOfTwoHostsApart(t *testing.T) {
	var gpus []report.GPU
	for _, host := range []string{"node1", "=<b>\x1b[2J"} {
		gpus = append(gpus, report.New(report.Source{Kind: "log", Path: "job.csv"}, gpu.Track{Device: gpu.Device{Host: host}}, starved(), nil))
	}
	for _, write := range []Renderer{Text, Plain, HTML} {
		out := written(t, write, gpus...)
		assert.Contains(t, out, "GPU 0 on node1")
		assert.Contains(t, out, "GPU 0 on =")
		assert.NotContains(t, out, "\x1b")
	}
	assert.NotContains(t, written(t, HTML, gpus...), "=<b>")
	assert.Contains(t, written(t, JSON, gpus...), `"host": "node1"`)
	assert.Regexp(t, `,file,host\r?\n.*,job.csv,node1\r?\n.*,job.csv,'=<b>`, written(t, CSV, gpus...))
}
