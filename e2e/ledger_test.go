package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	. "github.com/gpuwhy/gpuwhy/internal/testsupport/dcgmtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
)

// A synthetic day of a fleet, which ends an hour or so ago.
const day = 24 * time.Hour

func dayStart() time.Time { return time.Now().Add(-day - time.Hour).Truncate(time.Hour) }

func dcgmFleet() []promtest.Series {
	var gpus []GPU
	add := func(host string, from, to int, labels map[string]string, load Load) {
		for i := from; i <= to; i++ {
			gpus = append(gpus, GPU{Host: host, Index: i, Labels: labels, Load: load})
		}
	}
	working, nothing := Working.Steady(), Load(nil)
	hot := Working.With(Readings{"DEV_SM_CLOCK": 1386, "DEV_GPU_TEMP": 88, "DEV_POWER_USAGE": 450}).Steady()
	add("a", 0, 3, Pod("ml", "train-0"), working)
	add("b", 0, 2, Pod("ml", "train-1"), working)
	add("b", 3, 3, Pod("ml", "train-1"), working.Until(12*time.Hour, hot))
	add("c", 0, 1, Pod("ml", "slow-x"), Waiting(0.29))
	add("d", 0, 1, Pod("ml", "slower"), Waiting(0.86))
	add("e", 0, 1, map[string]string{"hpc_job": "4711 ada physics"}, Waiting(0.86).Profiled(0.14).Until(18*time.Hour, nothing))
	add("e", 0, 1, nil, nothing.Until(18*time.Hour, Empty.Steady()))
	add("capped", 0, 1, Pod("ml", "sound"), Working.With(Readings{"DEV_SM_CLOCK": 1188, "DEV_POWER_USAGE": 350}).Steady())
	add("f", 0, 0, Pod("lab", "notebook"), Holding.Steady())
	add("f", 1, 1, Pod("lab", "empty"), Empty.Steady().Until(6*time.Hour, nothing))
	add("f", 1, 1, nil, nothing.Until(6*time.Hour, Empty.Steady()))
	// One dead GPU keeps its XID's series, and the other loses that too.
	add("f", 2, 2, nil, Empty.Steady().Until(8*time.Hour, Readings{"DEV_XID_ERRORS": 79}.Steady()))
	add("g", 0, 0, nil, Empty.Steady().Until(14*time.Hour, Readings{"DEV_XID_ERRORS": 79}.Steady()).Until(14*time.Hour+time.Minute, nothing))
	add("g", 1, 1, Pod("web", "api-7d-x"), working)
	add("silent", 0, 0, Pod("ml", "gap"), working.Until(10*time.Hour, nothing).Until(15*time.Hour, working))
	slice := Empty.With(Readings{"PROF_GR_ENGINE_ACTIVE": 0})
	for id := range 7 {
		add("mig", 0, 0, map[string]string{"GPU_I_ID": fmt.Sprint(7 + id), "GPU_I_PROFILE": "1g.10gb"}, slice.Steady())
	}
	gpus = append(gpus, GPU{Host: "mig", Index: 1, Model: "NVIDIA A100-SXM4-80GB", Load: Holding.With(Readings{"PROF_GR_ENGINE_ACTIVE": 0, "DEV_SM_CLOCK": 1410}).Steady(),
		Labels: map[string]string{"GPU_I_ID": "2", "GPU_I_PROFILE": "3g.40gb", "exported_namespace": "lab", "exported_pod": "slice"}})
	owned := func(metric, label, namespace, name, kind, owner string) promtest.Series {
		return promtest.Constant(metric, "namespace", namespace, label, name, "owner_is_controller", "true", "owner_kind", kind, "owner_name", owner)
	}
	return append(Series(gpus...),
		owned("kube_pod_owner", "pod", "ml", "train-0", "PyTorchJob", "train"), owned("kube_pod_owner", "pod", "ml", "train-1", "PyTorchJob", "train"),
		owned("kube_pod_owner", "pod", "ml", "slow-x", "Job", "slow"), owned("kube_pod_owner", "pod", "web", "api-7d-x", "ReplicaSet", "api-7d"),
		owned("kube_replicaset_owner", "replicaset", "web", "api-7d", "Deployment", "api"))
}

func jsonOf[T any](t *testing.T, args ...string) (answer T) {
	t.Helper()
	r := gpuwhy(t, nil, append(args, "--json")...)
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &answer), r.stderr)
	return answer
}

// lossesOf has the hours by owner and use.
func lossesOf(f report.Fleet) map[string]float64 {
	losses := map[string]float64{}
	for _, l := range f.Losses {
		owner := "nobody"
		if l.Owner != nil {
			owner = *l.Owner
		}
		losses[owner+" "+l.Use] = l.Hours
	}
	return losses
}

func TestADayOfDCGMsSeries(t *testing.T) {
	t.Parallel()
	// So few samples a query make gpuwhy split them.
	server, start := promtest.Start(t, "--query.max-samples", "20000"), dayStart()
	promtest.Load(t, server, dcgmFleet(), start, day, 30*time.Second)
	from := []string{"--prometheus", server, "--since", "7d"}
	f := jsonOf[report.Fleet](t, append([]string{"fleet", "--price", "H100=2", "--price", "a100=1", "--price", "A10=9"}, from...)...)

	t.Run("each loss has its owner and its use, and there is no other", func(t *testing.T) {
		want := map[string]float64{
			"ml/PyTorchJob/train throttled": 12 * 0.3, "ml/PyTorchJob/train peers": 7 * 12 * 0.3,
			"ml/Job/slow waiting": 48 * 0.29, "ml/slower waiting": 48 * 0.86, "slurm/4711 waiting": 36 * 0.86,
			"ml/sound throttled": 48 * 0.4, "lab/notebook held": 24, "lab/empty free": 6, "lab/slice held": 24 * 3.0 / 7,
			"nobody broken": 16 + 10, "nobody free": 12 + 18 + 8 + 14 + 24 + 24*4.0/7,
		}
		got := lossesOf(f)
		for name, hours := range want {
			assert.InEpsilon(t, hours, got[name], 0.1, name)
		}
		for name, hours := range got {
			assert.True(t, want[name] > 0 || hours < 1, "%s %.1f", name, hours)
		}
		assert.True(t, slices.IsSortedFunc(f.Losses, func(a, b report.Loss) int { return int(1e6 * (b.Hours - a.Hours)) }))
	})

	t.Run("the hours add up, and a gap is unseen", func(t *testing.T) {
		u := f.ByUse
		assert.Equal(t, 24, f.GPUs)
		assert.InDelta(t, 24*24, u.Free+u.Held+u.Waiting+u.Copying+u.Peers+u.Throttled+u.Working+u.Broken+u.Unseen, 0.5)
		assert.InDelta(t, 5, u.Unseen, 0.2)
		assert.InDelta(t, 1-5.0/576, f.SeenShare, 0.001)
		assert.WithinDuration(t, start, f.Source.From, time.Minute)
		assert.InDelta(t, 2*f.Lost-24, *f.LostCost, 0.5, "the A100, all of whose time is lost, costs half")
		assert.NotContains(t, fmt.Sprint(lossesOf(f)), "gpu-operator")
		slurm := f.Owners[slices.IndexFunc(f.Owners, func(o report.OwnerHours) bool { return o.SlurmUser != "" })]
		assert.Equal(t, []string{"slurm/4711", "ada", "physics"}, []string{*slurm.Name, slurm.SlurmUser, slurm.SlurmAccount})
	})

	t.Run("a straggler and its job are one fix, of its node", func(t *testing.T) {
		fix := f.Fixes[slices.IndexFunc(f.Fixes, func(f report.Fix) bool { return f.Kind == "straggler" })]
		assert.Equal(t, "Cool GPU 3 on b", fix.Title)
		assert.InEpsilon(t, 8*12*0.3, fix.Hours, 0.05)
		for _, other := range f.Fixes {
			assert.False(t, other.Kind != "straggler" && strings.Contains(other.Title, "train") && other.Hours > 0.5, other.Title)
		}
	})

	t.Run("the CSV has the same hours", func(t *testing.T) {
		rows, err := csv.NewReader(strings.NewReader(gpuwhy(t, nil, append([]string{"fleet", "--csv"}, from...)...).stdout)).ReadAll()
		require.NoError(t, err)
		sum, column := 0.0, slices.Index(rows[0], "gpu_hours")
		for _, row := range rows[1:] {
			hours, err := strconv.ParseFloat(row[column], 64)
			require.NoError(t, err)
			sum += hours
		}
		assert.InDelta(t, 24*24, sum, 0.5)
	})

	t.Run("a selector and an end narrow it", func(t *testing.T) {
		part := jsonOf[report.Fleet](t, "fleet", "--prometheus", server, "--selector", `{Hostname=~"a|b"}`, "--since", "3h", "--until", start.Add(6*time.Hour).Format(time.RFC3339))
		assert.InDelta(t, 8*3, part.ByUse.Working, 0.1)
		assert.Empty(t, part.Losses)
		assert.Equal(t, "ml/PyTorchJob/train", *part.Owners[0].Name)
	})

	t.Run("a job has its culprit, and the time at which it began to lag", func(t *testing.T) {
		j := jsonOf[report.FleetJob](t, append([]string{"job", "train"}, from...)...)
		require.NotNil(t, j.Culprit)
		assert.Equal(t, []any{"ml/PyTorchJob/train", "b", 3, "thermal_throttled"}, []any{j.Name, j.Culprit.Node, j.Culprit.GPU, j.Bottleneck})
		assert.InDelta(t, lossesOf(f)["ml/PyTorchJob/train peers"], j.ByUse.Peers, 0.5)
		assert.Contains(t, j.Recommendations[0].Title, "Cool")
		require.Len(t, j.Timeline, 2)
		assert.Equal(t, []string{"working", "peers"}, []string{j.Timeline[0].Use, j.Timeline[1].Use})
		assert.WithinDuration(t, start.Add(12*time.Hour), j.Timeline[1].Start, 35*time.Minute)
		for _, g := range j.GPUs[:7] {
			assert.Equal(t, "slow_peer", *g.Analysis.Cause)
			assert.Empty(t, g.Recommendations)
		}
	})

	t.Run("glimpses give shares, and no period or pause", func(t *testing.T) {
		for _, name := range []string{"ml/slower", "4711"} {
			j := jsonOf[report.FleetJob](t, append([]string{"job", name}, from...)...)
			assert.Equal(t, "data_starved", j.Bottleneck, name)
			assert.Nil(t, j.Culprit)
			assert.Less(t, j.ByUse.Held, 0.03*j.ByUse.Waiting)
			assert.NotContains(t, fmt.Sprint(j.GPUs[0].Analysis.Detail, j.GPUs[0].Patterns), "every")
		}
	})

	t.Run("a pod is a job too, and a wrong name gets right ones", func(t *testing.T) {
		assert.Equal(t, []string{"a"}, jsonOf[report.FleetJob](t, append([]string{"job", "train-0"}, from...)...).Nodes)
		r := gpuwhy(t, nil, append([]string{"job", `no"such`}, from...)...)
		assert.Equal(t, 1, r.exit)
		assert.Contains(t, r.stderr, "lab/notebook")
	})
}

// With honor_labels, an unowned GPU has the exporter's pod where an owned one has its owner's.
func TestAnExporterOfAnyNameOwnsNothing(t *testing.T) {
	t.Parallel()
	server := promtest.Start(t)
	target := map[string]string{"job": "gpus", "instance": "10.0.0.1:9400", "namespace": "monitoring", "pod": "gpu-metrics-x", "container": "main"}
	owned, replica := maps.Clone(target), maps.Clone(target)
	owned["namespace"], owned["pod"], replica["replica"] = "ml", "notebook", "2"
	promtest.Load(t, server, append(Series(
		GPU{Host: "a", Labels: target, Load: Empty.Steady()}, GPU{Host: "a", Labels: replica, Load: Empty.Steady()},
		GPU{Host: "a", Index: 1, Labels: owned, Load: Holding.Steady()}),
		promtest.Constant("up", "job", "gpus", "instance", "10.0.0.1:9400", "namespace", "monitoring", "pod", "gpu-metrics-x")), dayStart(), 2*time.Hour, 15*time.Second)
	assert.InDeltaMapValues(t, map[string]float64{"nobody free": 2, "ml/notebook held": 2}, lossesOf(jsonOf[report.Fleet](t, "fleet", "--prometheus", server)), 0.02)
}

// ownCounter grows by a share of each second, between two times. As the collector's, it starts at 0 and lingers.
func ownCounter(metric, card, pod, label, value string, share float64, from, to time.Duration) promtest.Series {
	s := promtest.Constant(metric, "source", "nvml", "instance", "a", "gpu", card[len(card)-1:], "hw_id", card, "hw_name", "NVIDIA H100 80GB HBM3", label, value)
	if pod != "" {
		s.Labels["k8s_namespace_name"], s.Labels["k8s_pod_name"] = "ml", pod
	}
	s.Value = func(since time.Duration) float64 {
		if since < from || since > to+2*time.Minute {
			return math.NaN()
		}
		return share * (min(since, to) - from).Seconds()
	}
	return s
}

func TestOurOwnCountersComeFirstAndNothingCountsTwice(t *testing.T) {
	t.Parallel()
	const uses, hour = "gpuwhy_gpu_time_seconds_total", time.Hour
	// The collector comes after two hours, and restarts after four. dcgm-exporter would call all of the time free.
	all := Series(GPU{Host: "a", Load: Empty.Steady()})
	for _, life := range [][2]time.Duration{{2 * hour, 4*hour - 3*time.Minute}, {4 * hour, 8 * hour}} {
		for _, replica := range []string{"1", "2"} {
			for use, share := range map[string]float64{"free": 0, "waiting": 0.25, "working": 0.75} {
				all = append(all, ownCounter(uses, "GPU-a-0", "train", "use", use, share, life[0], life[1]))
				all[len(all)-1].Labels["replica"] = fmt.Sprint(replica, life[0])
			}
		}
	}
	// A lifetime's total is in the range from its first sample, and a pod lives for a minute.
	old := ownCounter(uses, "GPU-a-1", "", "use", "free", 1, -100*hour, 8*hour)
	all = append(all, old, ownCounter(uses, "GPU-a-1", "brief", "use", "held", 1, 5*hour+10*time.Second, 5*hour+70*time.Second),
		ownCounter("gpuwhy_bottleneck_time_seconds_total", "GPU-a-0", "train", "verdict", "underutilized", 1, 6*hour, 8*hour))
	server := promtest.Start(t)
	promtest.Load(t, server, all, dayStart(), 8*hour, 30*time.Second)

	f := jsonOf[report.Fleet](t, "fleet", "--prometheus", server)
	assert.Equal(t, []string{"gpuwhy", "dcgm-exporter"}, f.Source.Series)
	assert.InDeltaMapValues(t, map[string]float64{"nobody free": 2 + 8, "ml/train waiting": 1.5, "ml/brief held": 1.0 / 60}, lossesOf(f), 0.05)
	assert.InDelta(t, 1.0/60, lossesOf(f)["ml/brief held"], 1e-4)
	assert.InDelta(t, 0.75*2, f.Underused, 0.05)
	assert.InDelta(t, 1.5, jsonOf[report.FleetJob](t, "job", "train", "--prometheus", server).ByUse.Waiting, 0.05)
}

func TestWhoIsBlamedAndWhatIsAdvised(t *testing.T) {
	t.Parallel()
	const hour = time.Hour
	working, nothing := Working.Steady(), Load(nil)
	var gpus []GPU
	job := func(id string, loads ...Load) {
		for i, load := range loads {
			gpus = append(gpus, GPU{Host: fmt.Sprint(id, "-", i/2), Index: i % 2, Labels: map[string]string{"hpc_job": id}, Load: load})
		}
	}
	at := func(busy, memoryBusy float64) Load {
		return Working.With(Readings{"DEV_GPU_UTIL": busy, "DEV_MEM_COPY_UTIL": memoryBusy}).Steady()
	}
	capped := Working.With(Readings{"DEV_SM_CLOCK": 1287, "DEV_POWER_USAGE": 350}).Steady()
	spinning := working.Until(hour, Holding.With(Readings{"DEV_GPU_UTIL": 100}).Steady())
	pausing := Load(func(since time.Duration, _ float64) Readings {
		return map[bool]Readings{true: Working, false: Holding}[since%(30*time.Minute) < 22*time.Minute]
	})
	away := working.Until(hour, nothing).Until(2*hour, working)
	job("late", at(70, 20), at(100, 20), at(100, 20), at(100, 20))
	job("apart", at(80, 32), at(100, 40), at(100, 40), at(100, 40))
	job("capped", working, working, capped, capped)
	job("hung", spinning, spinning, spinning, working.Until(hour, Readings{"DEV_XID_ERRORS": 79}.Steady()))
	job("pausing", pausing)
	job("gap", working, working, away, away)
	job("reset", Empty.With(Readings{"DEV_XID_ERRORS": 48}).Steady().Until(hour, func(_ time.Duration, chance float64) Readings {
		return Working.With(Readings{"DEV_XID_ERRORS": 48, "DEV_POWER_USAGE": 600 + chance})
	}))
	// Another cluster has the same scrape job, and honours labels.
	gpus = append(gpus, GPU{Host: "x", Labels: Pod("ml", "renamed"), Load: working},
		GPU{Host: "y", Labels: map[string]string{"namespace": "lab", "pod": "honoured", "container": "main"}, Load: Holding.Steady()})
	server := promtest.Start(t)
	promtest.Load(t, server, Series(gpus...), dayStart(), 3*hour, 30*time.Second)

	f := jsonOf[report.Fleet](t, "fleet", "--prometheus", server)
	losses, fixes := lossesOf(f), map[string]float64{}
	for _, fix := range f.Fixes {
		assert.NotContains(t, fixes, fix.Title, "twice")
		fixes[fix.Title] = fix.Hours
	}
	assert.Zero(t, losses["slurm/apart peers"], "a task that is less busy and does as much less holds up no other")
	assert.InDelta(t, 3, losses["lab/honoured held"], 0.05)
	for title, hours := range map[string]float64{
		"Speed up the host of GPU 0 on late-0":                       12 * 0.3,
		"Find what holds down the clock of GPUs 0 and 1 on capped-1": 12 * 0.35,
		"Get back GPU 1 on hung-1":                                   8,
		"Fill the pauses of slurm/pausing":                           0.8,
		"Find what broke GPU 0 on reset-0":                           1,
	} {
		assert.InEpsilon(t, hours, fixes[title], 0.1, "%s, among %v", title, fixes)
	}
	jobOf := func(name string) report.FleetJob {
		return jsonOf[report.FleetJob](t, "job", name, "--prometheus", server)
	}
	assert.InDelta(t, 2, jobOf("gap").ByUse.Unseen, 0.05)
	assert.Equal(t, "stalled", jobOf("hung").Bottleneck)
	assert.InEpsilon(t, 12*0.35, jobOf("capped").Culprit.Hours, 0.1)
	assert.Regexp(t, "GPUs 0-1 on capped-1 hold the job back(?s:.*)First step  Free the clocks. See whether its power limit", gpuwhy(t, nil, "job", "capped", "--prometheus", server).stdout)
	assert.Contains(t, gpuwhy(t, nil, "job", "pausing", "--prometheus", server).stdout, "The job loses 27% of its GPU time")
}
