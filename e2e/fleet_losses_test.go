package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// plantedLoss is a steady loss of so many GPUs: seconds of a whole card in each second.
type plantedLoss struct {
	what string
	// A node is given only for time that has no owner.
	namespace, workload, node, use string
	gpus                           float64
}

// The share of its clock that a hot GPU, and a capped one, has lost.
const heatCost, capCost = 1 - 1300.0/1980, 1 - 1320.0/1980

// plantedLosses is the truth of plantLosses, largest first.
var plantedLosses = []plantedLoss{
	{"a Slurm allocation with no process", "", "slurm/900", "", "free", 3},
	{"the ranks that wait for a hot GPU", "ml", "PyTorchJob/big", "", "peers", 7 * heatCost},
	{"a job that waits 86% of the time", "ml", "Pod/waits-86", "", "waiting", 2 * 6.0 / 7},
	{"a capped node", "ml", "Pod/capped", "", "throttled", 4 * capCost},
	{"an empty H100 in seven MIG slices", "", "none", "node-mixed", "free", 1},
	{"a dead GPU", "ml", "Pod/victim", "", "broken", 1},
	{"a job that waits 29% of the time", "ml", "Pod/waits-29", "", "waiting", 2 * 2.0 / 7},
	{"the hot GPU itself", "ml", "PyTorchJob/big", "", "throttled", heatCost},
}

func (l plantedLoss) matchers() string {
	matchers := fmt.Sprintf("k8s_namespace_name=%q, workload=%q, use=%q", l.namespace, l.workload, l.use)
	if l.node != "" {
		matchers += fmt.Sprintf(", instance=%q", l.node)
	}
	return matchers
}

// plantLosses starts the nodes of plantedLosses. The dead GPU is among those of plantFaults.
func plantLosses(t *testing.T, f *fleet) {
	t.Helper()
	h100 := standin.Scenario(t, "h100")
	four := func(pod string) map[int]string { return map[int]string{0: pod, 1: pod, 2: pod, 3: pod} }
	f.node("node-cool", h100, 4, "", four("big-0"))
	// The hot GPU's neighbours draw less as they spin, so their own collector books their wait. Those of node-cool do not.
	f.node("node-hot", h100, 4, `
		gpu 0-2 power 500
		gpu 3 sm_clock 1300
		gpu 3 temperature 88
		gpu 3 margin 0
		gpu 3 reasons 0x20
		gpu 3 soft_thermal_time 0 +1/s`, four("big-1"))
	f.node("node-capped", h100, 4, `
		sm_clock 1320
		power 399
		power_limit 400
		reasons 0x4
		power_cap_time 0 +1/s`, four("capped"))

	jobs := t.TempDir()
	for _, gpu := range []string{"4", "5", "GPU-node-mixed-6"} {
		require.NoError(t, os.WriteFile(filepath.Join(jobs, gpu), []byte("900 ann physics\n"), 0o600))
	}
	mixed := `
		gpm 0
		gpu 0-1 busy 100 100 100 100 100 0 0
		gpu 2-3 busy 100 0 0 0 0 0 0
		gpu 4-7 busy 0
		gpu 4-7 memory_busy 0
		gpu 4-7 memory_used 0
		gpu 4-7 power 70
		gpu 4-7 nvlink_rx 0
		gpu 4-7 nvlink_tx 0
		gpu 7 mig_mode 1
		gpu 7 mig 0-6 name NVIDIA H100 80GB HBM3 MIG 1g.10gb
		gpu 7 mig 0-6 memory_total 9984
		gpu 7 mig 0-6 memory_used 12`
	for slot := range 7 {
		mixed += fmt.Sprintf("\ngpu 7 mig %d instance %d 0", slot, 7+slot)
	}
	f.node("node-mixed", strings.Replace(h100, "\nprocess ", "\ngpu 0-3 process ", 1), 8, mixed,
		map[int]string{0: "waits-29", 1: "waits-29", 2: "waits-86", 3: "waits-86"}, "SLURM_JOB_DIR="+jobs)
}

const (
	ledger = "instance_workload_use:gpuwhy_gpu_time_seconds:increase10m"
	// A collector books time in blocks of 5 s, which is a twentieth of this or less.
	ledgerSpan = 3 * 10 * time.Minute / hurry
)

// awaitSteadyLosses returns a time from which the counters grow at the rates of plantedLosses: new owners' read 0 at first.
func awaitSteadyLosses(t *testing.T, p prometheus) time.Time {
	t.Helper()
	for _, owner := range []string{`slurm_job_id="900"`, `k8s_pod_name="big-0"`, `k8s_pod_name="big-1"`, `k8s_pod_name="capped"`, `k8s_pod_name="waits-86"`, `k8s_pod_name="victim", use="broken"`} {
		awaitData(t, p, "gpu_use:gpuwhy_gpu_time_seconds:increase1m{"+owner+"}")
	}
	return time.Now()
}

// checkLedger reads the rules' sums of a span that begins after steady.
func checkLedger(t *testing.T, p prometheus, steady time.Time) {
	t.Helper()
	latest := "max(timestamp(" + ledger + "))"
	const offsets = 90 * time.Second / hurry // by which the rules look further back
	awaitData(t, p, fmt.Sprintf("%s > %d", latest, steady.Add(ledgerSpan+offsets).Unix()))
	// Just after a run of the group, so that the span holds three.
	end := p.number(t, latest) + 1
	awaitData(t, p, fmt.Sprintf("vector(time()) > %f", end))
	gpus := func(record, matchers string) float64 {
		return p.number(t, fmt.Sprintf("sum(sum_over_time(%s{%s}[%.0fs] @ %f)) or vector(0)", record, matchers, ledgerSpan.Seconds(), end)) / ledgerSpan.Seconds()
	}

	booked := make([]float64, len(plantedLosses))
	for i, loss := range plantedLosses {
		booked[i] = gpus(ledger, loss.matchers())
		t.Logf("%s: %.3f GPUs of %.3f", loss.what, booked[i], loss.gpus)
		assert.InEpsilon(t, loss.gpus, booked[i], 0.1, loss.what)
		for j, larger := range plantedLosses[:i] {
			assert.True(t, larger.gpus == loss.gpus || booked[j] > booked[i], "%s ranks above %s", larger.what, loss.what)
		}
	}
	assert.InEpsilon(t, 3, gpus(ledger, `slurm_user="ann", slurm_account="physics"`), 0.1)
	assert.InEpsilon(t, 8, gpus(ledger, `instance="node-mixed", hw_name="NVIDIA H100 80GB HBM3"`), 0.1, "the slices are their card's")
	assert.InEpsilon(t, 2.0/7, gpus(ledger, `instance="node-mig", use="free"`), 0.1, "an A100's empty slice, and the one that no instance has")
	assert.InEpsilon(t, 5.0/7, gpus(ledger, `instance="node-mig", use="unseen"`), 0.1)

	const blamed, big = "straggler_use:gpuwhy_blamed_seconds:increase10m", `workload="PyTorchJob/big"`
	assert.InEpsilon(t, 8*heatCost, gpus(blamed, big+`, instance="node-hot", gpu="3"`), 0.1)
	assert.InEpsilon(t, 8*heatCost, gpus(blamed, big), 0.1)
	assert.InEpsilon(t, 3*heatCost, gpus("gpu_use:gpuwhy_gpu_time_seconds:increase10m", big+`, use="peers"`), 0.1, "the collector books its own node's wait")
}

// checkFleetCommand asks gpuwhy fleet about the time since steady, from the same raw series as the rules have.
func checkFleetCommand(t *testing.T, p prometheus, steady time.Time) {
	t.Helper()
	from := []string{"--prometheus", p.address, "--since", steady.Format(time.RFC3339)}
	f := jsonOf[report.Fleet](t, append([]string{"fleet"}, from...)...)
	span, losses, previous := f.Source.To.Sub(f.Source.From).Hours(), lossesOf(f), math.Inf(1)
	for _, loss := range plantedLosses {
		hours := losses[strings.TrimPrefix(loss.namespace+"/", "/")+strings.TrimPrefix(loss.workload, "Pod/")+" "+loss.use]
		if loss.node != "" {
			hours = jsonOf[report.Fleet](t, append([]string{"fleet", "--selector", fmt.Sprintf(`instance=%q,gpu="7"`, loss.node)}, from...)...).ByUse.Free
		}
		t.Logf("%s: %.3f GPUs of %.3f", loss.what, hours/span, loss.gpus)
		assert.InEpsilon(t, loss.gpus, hours/span, 0.1, loss.what)
		assert.Less(t, hours, 1.1*previous, loss.what) // two are the same
		previous = hours
	}
	job := jsonOf[report.FleetJob](t, append([]string{"job", "big"}, from...)...)
	require.NotNil(t, job.Culprit)
	assert.Equal(t, []any{"node-hot", 3, "thermal_throttled"}, []any{job.Culprit.Node, job.Culprit.GPU, job.Bottleneck})
	assert.InEpsilon(t, 8*heatCost, job.Culprit.Hours/span, 0.1)
}
