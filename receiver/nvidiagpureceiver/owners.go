package nvidiagpureceiver

import (
	"iter"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// Prometheus counts a series from its first sample, so a new account reads 0 until a scrape has surely seen it.
const accountHold = 30 * time.Second

type ownerAttribute struct {
	key    string
	value  func(gpu.Owner) string
	option func(string) m.MetricAttributeOption
}

var ownerAttributes = []ownerAttribute{
	{"k8s.namespace.name", func(o gpu.Owner) string { return o.Namespace }, m.WithK8sNamespaceNameMetricAttribute},
	{"k8s.pod.name", func(o gpu.Owner) string { return o.Pod }, m.WithK8sPodNameMetricAttribute},
	{"k8s.container.name", func(o gpu.Owner) string { return o.Container }, m.WithK8sContainerNameMetricAttribute},
	{"slurm.job.id", func(o gpu.Owner) string { return o.SlurmJob }, m.WithSlurmJobIDMetricAttribute},
	{"slurm.user", func(o gpu.Owner) string { return o.SlurmUser }, m.WithSlurmUserMetricAttribute},
	{"slurm.account", func(o gpu.Owner) string { return o.SlurmAccount }, m.WithSlurmAccountMetricAttribute},
}

func attributesOf(owner gpu.Owner) iter.Seq2[ownerAttribute, string] {
	return func(yield func(ownerAttribute, string) bool) {
		for _, a := range ownerAttributes {
			if value := a.value(owner); value != "" && !yield(a, value) {
				return
			}
		}
	}
}

func putOwner(attributes pcommon.Map, owner gpu.Owner) {
	for a, value := range attributesOf(owner) {
		attributes.PutStr(a.key, value)
	}
}

// recordTime starts the counter of every verdict and use at 0, or increase() would miss its first seconds.
func (r *gpuRecorder) recordTime(g *monitor.GPU, collectionInterval time.Duration) {
	accounts := g.Accounts
	if accounts == nil && g.Time != nil {
		accounts = []monitor.Account{{Time: g.Time, Uses: g.Uses}}
	}
	verdicts := diagnose.Verdicts
	if g.Device.Partitioned && g.Time == nil { // its MIG instances have them
		verdicts = nil
	}
	for _, account := range accounts {
		var options []m.MetricAttributeOption
		for a, value := range attributesOf(account.Owner) {
			options = append(options, a.option(value))
		}
		if !account.Opened.IsZero() && account.Age < max(accountHold, collectionInterval*3/2) {
			account.Time, account.Uses = nil, diagnose.Account{}
		}
		for _, verdict := range verdicts {
			r.RecordGpuwhyBottleneckTimeDataPoint(r.now, account.Time[verdict].Seconds(), r.index, r.id, r.name, r.source, string(verdict), options...)
		}
		for _, use := range diagnose.Uses {
			r.RecordGpuwhyGpuTimeDataPoint(r.now, account.Uses[use], r.index, r.id, r.name, r.source, use.String(), options...)
		}
		if account.Share > 0 && options != nil {
			r.RecordGpuwhyGpuOwnerDataPoint(r.now, account.Share, r.index, r.id, r.name, r.source, options...)
		}
	}
}

// labelOwners is one pass in place of six more arguments to every point. The hardware's
// lifetime counters get no owner: each new one would seem to inherit the count.
func labelOwners(metrics pmetric.MetricSlice, sources []monitor.State) {
	owned := map[string]*monitor.GPU{}
	for _, source := range sources {
		for i := range source.GPUs {
			if g := &source.GPUs[i]; slices.ContainsFunc(g.Accounts, func(a monitor.Account) bool { return !a.Opened.IsZero() }) {
				owned[g.Device.ID()] = g
			}
		}
	}
	if len(owned) == 0 {
		return
	}
	for _, metric := range metrics.All() {
		label := labelGauge
		switch {
		case metric.Name() == m.MetricsInfo.GpuwhyBottleneckTime.Name || metric.Name() == m.MetricsInfo.GpuwhyGpuTime.Name:
			label = stampAccount
		case metric.Name() == m.MetricsInfo.GpuwhyGpuOwner.Name || (metric.Type() == pmetric.MetricTypeSum && metric.Sum().IsMonotonic()):
			continue
		}
		for point := range pointsOf(metric) {
			if g := owned[text(point, "hw.id")]; g != nil && (text(point, "source") == string(live.NameNVML) || text(point, "source") == string(live.NameDCGM)) {
				label(point, g)
			}
		}
	}
}

func labelGauge(point dataPoint, g *monitor.GPU) {
	if pid, ok := point.Attributes().Get("process.pid"); ok {
		if i := slices.IndexFunc(g.Processes, func(p gpu.Process) bool { return int64(p.PID) == pid.Int() }); i >= 0 && g.Processes[i].Owner != (gpu.Owner{}) {
			putOwner(point.Attributes(), g.Processes[i].Owner)
			return
		}
	}
	if len(g.Owners) == 1 {
		putOwner(point.Attributes(), g.Owners[0])
	}
}

func stampAccount(point dataPoint, g *monitor.GPU) {
	for _, account := range g.Accounts {
		differs := func(a ownerAttribute) bool { return text(point, a.key) != a.value(account.Owner) }
		if !account.Opened.IsZero() && !slices.ContainsFunc(ownerAttributes, differs) {
			point.SetStartTimestamp(pcommon.NewTimestampFromTime(account.Opened))
		}
	}
}

func text(point dataPoint, key string) string {
	if value, ok := point.Attributes().Get(key); ok {
		return value.Str()
	}
	return ""
}
