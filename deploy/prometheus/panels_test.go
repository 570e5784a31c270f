package prometheus

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// panel gives the first query of a dashboard's panel, for all GPUs of node a.
func panel(t *testing.T, dashboard, title string) string {
	t.Helper()
	text, err := os.ReadFile("../dashboards/" + dashboard + ".json")
	require.NoError(t, err)
	var d struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &d))
	for _, p := range d.Panels {
		if p.Title == title {
			return strings.NewReplacer("$cluster", ".*", "$namespace", ".*", "$gpu_model", ".*", "$workload", ".*", "$job", "Pod/p0",
				"$node", "a", "$source", "nvml", "$gpu", ".*", "$server", "s", "$model", ".*", "$__range", "30s").Replace(p.Targets[0].Expr)
		}
	}
	require.FailNow(t, "no such panel", title)
	return ""
}

func TestThePanelsOfHoursTellUnallocatedFromUnused(t *testing.T) {
	t.Parallel()
	var input []series
	pod := podsOf(1)
	for owner, uses := range map[string]shares{
		`job="gpuwhy"`: {"free": 0.9, "held": 0.1}, pod(0): {"free": 0.3, "held": 0.2, "waiting": 0.1, "working": 0.4}, slurm(0): {"free": 1},
	} {
		labels := fmt.Sprintf(`source="nvml", instance="a", hw_id=%q, %s`, owner, owner)
		input = slices.Concat(input, booking(labels, uses), []series{underVerdict(labels, "idle", 0)})
	}
	// Half a minute holds one sum of ten minutes.
	inSeconds := func(dashboard, title string) string { return "3600 * " + panel(t, dashboard, title) }
	promtoolCase{"30s", input, []check{
		sums("use", inSeconds("fleet", "GPU hours by use"), shares{
			`use="unallocated"`: 0.9, `use="held"`: 0.1, `use="unused"`: 1.5, `use="waiting"`: 0.1, `use="working"`: 0.4}),
		sums("", inSeconds("fleet", "GPU hours lost"), shares{"": 2.6}),
		sums("use", inSeconds("job", "Lost hours by node"), shares{`use="unused"`: 0.5, `use="waiting"`: 0.1}),
	}}.run(t)
}

func TestEveryLinkKeepsTheTimeRange(t *testing.T) {
	links := 0
	for _, name := range []string{"fleet", "job", "gpu", "triton"} {
		text, err := os.ReadFile("../dashboards/" + name + ".json")
		require.NoError(t, err)
		require.Contains(t, string(text), `"keepTime": true`, name)
		for _, rest := range strings.Split(string(text), `"url": "/d/`)[1:] {
			links++
			require.Regexp(t, `^gpuwhy-(gpu|job)\?\$\{__url_time_range\}`, rest[:50], name)
		}
	}
	require.NotZero(t, links)
}

func TestPanelsShowMIGInstancesByNameAndInPlaceOfTheirCard(t *testing.T) {
	t.Parallel()
	const card = `{source="nvml", instance="a", gpu="0", `
	input := []series{
		constant("gpuwhy_gpu_info"+card+`hw_id="card"}`, 1),
		constant("gpuwhy_gpu_info"+card+`hw_id="x", hw_parent="card", mig_instance="2/0"}`, 1),
		constant("gpuwhy_gpu_info"+card+`hw_id="y", hw_parent="card", mig_instance="3/0"}`, 1),
		constant("hw_power_watts"+card+`hw_id="card"}`, 200),
	}
	for _, id := range []string{"card", "x", "y"} {
		input = append(input, constant("gpuwhy_bottleneck"+card+`verdict="unknown", hw_id="`+id+`"}`, 1),
			constant("gpuwhy_bottleneck"+card+`verdict="idle", hw_id="`+id+`"}`, 0))
	}
	promtoolCase{"1m", input, []check{
		{"sgn(" + panel(t, "gpu", "Verdicts") + ")", "4m", []sample{{`{gpu="0", mig_instance="2/0"}`, 1}, {`{gpu="0", mig_instance="3/0"}`, 1}}},
		{"sum(" + panel(t, "gpu", "Bottleneck distribution") + ")", "4m", []sample{{"{}", 2}}},
		{panel(t, "gpu", "Power"), "4m", []sample{{`{gpu="0"}`, 200}}},
	}}.run(t)
}

func TestTheServingPanelsKeepAnEnginesReplicasApart(t *testing.T) {
	t.Parallel()
	var input []series
	for replica, load := range map[string]float64{"0": 1, "1": 3} {
		model := `{instance="a", server="s", source="server", model="m", replica="` + replica + `"`
		input = append(input, constant("gpuwhy_model_requests_per_second"+model+"}", load),
			constant("gpuwhy_model_latency_seconds"+model+`, phase="decode"}`, 2*load),
			constant("gpuwhy_model_kv_cache_utilization_ratio"+model+"}", load/4))
	}
	promtoolCase{"1m", input, []check{
		{panel(t, "triton", "KV cache"), "4m", []sample{{`{model="m", replica="0"}`, 0.25}, {`{model="m", replica="1"}`, 0.75}}},
		{panel(t, "triton", "Division of latency"), "4m", []sample{{`{phase="decode"}`, 5}}},
	}}.run(t)
}
