package prometheus

import (
	"encoding/json"
	"os"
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
			return strings.NewReplacer("$node", "a", "$source", "nvml", "$gpu", ".*", "$server", "s", "$model", ".*",
				"$lost", "(idle|data_starved|unknown)").Replace(p.Targets[0].Expr)
		}
	}
	require.FailNow(t, "no such panel", title)
	return ""
}

func TestAShortPodDoesNotHeadTheWorstGPUs(t *testing.T) {
	t.Parallel()
	pod := podsOf(1)
	input := append(gpus(0, 0, pod(0), absent(4), starved(1)), gpus(0, 0, pod(1), working(4))...)
	input = append(input, gpus(1, 1, pod(2), starved(3), working(2))...)
	promtoolCase{"1m", input, []check{{"sum by (k8s_pod_name) (" + panel(t, "fleet", "Worst GPUs") + ")", "4m",
		[]sample{{`{k8s_pod_name="p0"}`, 0.2}, {`{k8s_pod_name="p2"}`, 0.6}}}}}.run(t)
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
		{"count(" + panel(t, "fleet", "Worst GPUs") + ")", "4m", []sample{{"{}", 2}}},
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
