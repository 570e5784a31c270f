package prometheus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// state is what a synthetic GPU reads for some minutes. With no verdict, its owner has not come yet.
type state struct {
	minutes          int
	verdict          string
	busy, memoryBusy float64
}

func absent(minutes int) state   { return state{minutes: minutes} }
func working(minutes int) state  { return state{minutes, "compute_bound", 0.98, 0.4} }
func spinning(minutes int) state { return state{minutes, "stalled", 1, 0} }
func resting(minutes int) state  { return state{minutes, "idle", 0, 0} }

var starved = state{minutes, "data_starved", 0.4, 0.2}

// gpus gives the GPUs from first to last of one node the same life, at a sample a minute.
func gpus(first, last int, owner string, life ...state) (all []series) {
	for gpu := first; gpu <= last; gpu++ {
		add := func(name string, value func(state) float64) {
			var values strings.Builder
			for _, s := range life {
				sample := fmt.Sprintf("%f ", value(s))
				if s.verdict == "" {
					sample = "_ "
				}
				values.WriteString(strings.Repeat(sample, s.minutes))
			}
			all = append(all, series{fmt.Sprintf(`%s source="nvml", instance="a", gpu="%d", hw_id="GPU-%[2]d", %s}`, name, gpu, owner), values.String()})
		}
		add(`gpuwhy_gpu_info{`, func(state) float64 { return 1 })
		add(`gpuwhy_bottleneck_time_seconds_total{verdict="idle",`, func(state) float64 { return 0 })
		add(`hw_gpu_utilization_ratio{hw_gpu_task="general",`, func(s state) float64 { return s.busy })
		add(`gpuwhy_memory_activity_ratio{`, func(s state) float64 { return s.memoryBusy })
		for _, verdict := range []string{"idle", "stalled", "data_starved"} {
			add(fmt.Sprintf(`gpuwhy_bottleneck{verdict=%q,`, verdict), func(s state) float64 { return map[string]float64{verdict: 1}[s.verdict] })
		}
	}
	return all
}

func TestWhichAlertsAJobsLifeFires(t *testing.T) {
	t.Parallel()
	const nobody, stalled, straggler, waits = `job="gpuwhy"`, "GpuwhyJobStalled", "GpuwhyStraggler", "GpuwhyJobStarved"
	owner, pod := slurm(0), podsOf(1)
	// These keep pace with a straggler: the collector calls them stalled, and yet the job moves.
	paced, lagging := state{minutes, "stalled", 1, 0.25}, state{minutes, "data_starved", 0.6, 0.25}
	for name, c := range map[string]struct {
		input [][]series
		want  []string
	}{
		"a hang":                          {[][]series{gpus(0, 7, owner, working(20), spinning(40))}, []string{stalled}},
		"a hang from the start":           {[][]series{gpus(0, 7, owner, absent(20), spinning(40))}, []string{stalled}},
		"a hang of one rank in two":       {[][]series{gpus(0, 0, owner, resting(60)), gpus(1, 1, owner, spinning(60))}, []string{stalled}},
		"a hang among GPUs with no owner": {[][]series{gpus(0, 1, nobody, spinning(60)), gpus(2, 4, nobody, resting(60)), gpus(5, 7, nobody, working(60))}, []string{stalled}},
		"a hang of one replica":           {[][]series{gpus(0, 0, pod(0), spinning(60)), gpus(1, 1, pod(1), working(60)), rollout}, []string{stalled}},

		"a job that a straggler slows": {[][]series{gpus(0, 0, owner, lagging), gpus(1, 7, owner, paced)}, []string{straggler}},
		"the same with no owner":       {[][]series{gpus(0, 0, nobody, lagging), gpus(1, 7, nobody, paced)}, nil},
		"ranks that rest while they wait for a straggler": {[][]series{
			gpus(0, 0, owner, state{minutes, "data_starved", 0.4, 0.25}), gpus(1, 7, owner, state{minutes, "data_starved", 0.72, 0.25})}, []string{straggler}},
		"rank 0 evaluates for long": {[][]series{gpus(0, 0, owner, working(60)), gpus(1, 7, owner, working(10), spinning(40), working(10))},
			[]string{straggler}},
		"rank 0 prepares the data at the start": {[][]series{
			gpus(0, 0, owner, absent(15), resting(14), working(31)), gpus(1, 7, owner, absent(15), spinning(14), working(31))}, nil},
		"rank 0 writes a checkpoint": {[][]series{
			gpus(0, 0, owner, working(15), resting(12), working(33)), gpus(1, 7, owner, working(15), spinning(12), working(33))}, nil},

		"a starved job":         {[][]series{gpus(0, 0, pod(0), starved)}, []string{waits}},
		"a server at part load": {[][]series{gpus(0, 0, pod(0), starved), rollout}, nil},
		"the same with a label": {[][]series{gpus(0, 0, pod(0), starved), rollout, ofPods(1, `kube_pod_labels{label_gpuwhy_workload="a"}`)}, nil},
		"Triton at part load":   {[][]series{gpus(0, 0, nobody, starved), {constant(`gpuwhy_model_gpu{hw_id="GPU-0"}`, 1)}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := []sample{}
			for _, alert := range c.want {
				want = append(want, sample{fmt.Sprintf("{alertname=%q}", alert), 1})
			}
			const everFired = `group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[2h]))`
			promtoolCase{"1m", slices.Concat(c.input...), []check{{everFired, fmt.Sprint(minutes-1, "m"), want}}}.run(t)
		})
	}
}
