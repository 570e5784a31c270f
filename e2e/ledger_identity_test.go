package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/report"
	. "github.com/gpuwhy/gpuwhy/internal/testsupport/dcgmtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
)

func TestHoursStayWithTheirOwnerAndCard(t *testing.T) {
	t.Parallel()
	const hour = time.Hour
	working, nothing, lost := Working.Steady(), Load(nil), Readings{"DEV_XID_ERRORS": 79}.Steady()
	slice := func(profile, pod string, load Load) GPU {
		return GPU{Host: "mig", Labels: map[string]string{"GPU_I_ID": "1", "GPU_I_PROFILE": profile, "exported_namespace": "lab", "exported_pod": pod}, Load: load}
	}
	holding, hung := Holding.Steady().Profiled(0), map[string]string{"hpc_job": "hung"}
	server := promtest.Start(t)
	promtest.Load(t, server, append(Series(
		// The series of a lost GPU end, and its job hangs on.
		GPU{Host: "a", Labels: hung, Load: working.Until(hour, lost).Until(hour+2*time.Minute, nothing)},
		GPU{Host: "a", Index: 1, Labels: hung, Load: working.Until(hour, Holding.With(Readings{"DEV_GPU_UTIL": 100}).Steady())},
		// Another card takes a lost one's place.
		GPU{Host: "b", Load: lost.Until(2*time.Minute, nothing)}, GPU{Host: "b", Index: 1, Load: working},
		GPU{Host: "b", Labels: map[string]string{"UUID": "GPU-new"}, Load: nothing.Until(hour, working)},
		slice("4g.40gb", "large", holding.Until(hour, nothing)), slice("1g.10gb", "small", nothing.Until(hour, holding)),
		GPU{Host: "c", Labels: map[string]string{"namespace": "lab", "pod": "onnx", "container": "exporter"}, Load: Holding.Steady()},
		GPU{Host: "d", Labels: Pod("ml", "train-0"), Load: working}),
		promtest.Constant("up", "instance", "c.example:9400", "pod", "gpu-metrics"),
		promtest.Constant("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "UUID", "GPU-d-0", "gpu", "0", "Hostname", "d"),
		promtest.Constant("kube_pod_owner", "namespace", "ml", "pod", "train-0", "owner_is_controller", "true", "owner_kind", "PyTorchJob", "owner_name", "train"),
	), dayStart(), 3*hour, 30*time.Second)

	f := jsonOf[report.Fleet](t, "fleet", "--prometheus", server)
	for loss, hours := range map[string]float64{
		"slurm/hung broken": 2, "slurm/hung peers": 2, "nobody broken": 1, "lab/large held": 4.0 / 7, "lab/small held": 2.0 / 7, "lab/onnx held": 3,
	} {
		assert.InEpsilon(t, hours, lossesOf(f)[loss], 0.05, "%s, among %v", loss, lossesOf(f))
	}
	assert.Equal(t, "Get back GPU 0 on a", f.Fixes[0].Title)
	assert.Regexp(t, `about (2\.[89]|3\.0) GPU hours the counter of energy stood still`, fmt.Sprint(f.Source.Notes))
	assert.Contains(t, gpuwhy(t, nil, "job", "train-0", "--prometheus", server).stdout, "one pod of ml/PyTorchJob/train")
}

func TestASlowHostShowsInGlimpsesOverTime(t *testing.T) {
	t.Parallel()
	var gpus []GPU
	// Ranks in lockstep move as much memory as the late one does, and tasks that are apart do not.
	for job, traffic := range map[string]float64{"lockstep": 28, "apart": 40} {
		labels := map[string]string{"hpc_job": job}
		gpus = append(gpus, GPU{Host: job, Labels: labels, Load: Waiting(0.3)})
		for i := 1; i < 4; i++ {
			gpus = append(gpus, GPU{Host: job, Index: i, Labels: labels, Load: Working.With(Readings{"DEV_MEM_COPY_UTIL": traffic}).Steady()})
		}
	}
	server := promtest.Start(t)
	promtest.Load(t, server, Series(gpus...), dayStart(), day, 30*time.Second)
	losses := lossesOf(jsonOf[report.Fleet](t, "fleet", "--prometheus", server))
	assert.InEpsilon(t, 3*0.3*24, losses["slurm/lockstep peers"], 0.2)
	assert.Less(t, losses["slurm/apart peers"], 0.5)
}

func TestAFleetSaysWhatItCouldNotAsk(t *testing.T) {
	t.Parallel()
	server := serveWith(t, guarded(t, func(w http.ResponseWriter, _ *http.Request, form url.Values) bool {
		refused := strings.Contains(form.Get("query"), "(up{")
		if refused {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return refused
	}))
	assert.Contains(t, gpuwhy(t, nil, "fleet", "--prometheus", server+"/prometheus").stdout, "queries for the metric up failed")

	blind := promtest.Start(t)
	promtest.Load(t, blind, Series(GPU{Host: "a", Labels: map[string]string{"GPU_I_ID": "1", "GPU_I_PROFILE": "3g.40gb", "hpc_job": "7"}, Load: Holding.Steady()}),
		dayStart(), time.Hour, 30*time.Second)
	text := gpuwhy(t, nil, "fleet", "--prometheus", blind).stdout
	assert.Contains(t, text, "DCGM_FI_PROF_GR_ENGINE_ACTIVE")
	assert.NotContains(t, text, "No series names an owner")
}
