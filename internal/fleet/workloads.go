package fleet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// workloads names the owners as deploy/prometheus/workloads.rules.yaml does, from kube-state-metrics.
type workloads struct {
	*server
	// Those of this stretch of time and of the one before, whose gaps may still be booked.
	now, before map[gpu.Owner]Owner
}

func (w *workloads) of(o gpu.Owner) Owner {
	switch {
	case o.SlurmJob != "":
		return Owner{Name: "slurm/" + o.SlurmJob, SlurmUser: o.SlurmUser, SlurmAccount: o.SlurmAccount}
	case o.Pod == "":
		return Owner{}
	}
	if owner, known := w.now[o.Job()]; known {
		return owner
	}
	if owner, known := w.before[o.Job()]; known {
		return owner
	}
	return Owner{Name: o.Namespace + "/" + o.Pod, Namespace: o.Namespace}
}

// learn looks up the pods that had GPUs in a stretch of time. One that kube-state-metrics lacks stays a bare pod.
func (w *workloads) learn(ctx context.Context, owners map[gpu.Owner]bool, from, to time.Time) error {
	known, unknown := map[gpu.Owner]Owner{}, map[string]bool{}
	for o := range owners {
		if owner, found := w.now[o.Job()]; found {
			known[o.Job()] = owner
		} else if o.Pod != "" && o.SlurmJob == "" {
			unknown[o.Pod] = true
		}
	}
	const namesInAQuery = 200
	var err error
	for pods := range slices.Chunk(slices.Sorted(maps.Keys(unknown)), namesInAQuery) {
		if err == nil {
			err = w.lookUp(ctx, pods, from, to, known)
		}
	}
	w.now, w.before = known, w.now
	return err
}

func (w *workloads) lookUp(ctx context.Context, pods []string, from, to time.Time, into map[gpu.Owner]Owner) (err error) {
	// It gives each series' labels by its namespace and the value of one label.
	ask := func(metric, condition string, label model.LabelName, names []string) map[[2]string]model.Metric {
		if len(names) == 0 || err != nil {
			return nil
		}
		var series model.Vector
		series, err = w.latest(ctx, selectorOf(metric, condition, oneOf(string(label), names), w.clusterMatcher()), from.Add(-window), to.Add(window))
		found := map[[2]string]model.Metric{}
		for _, s := range series {
			found[[2]string{string(s.Metric["namespace"]), string(s.Metric[label])}] = s.Metric
		}
		return found
	}
	const controls = `owner_is_controller="true"`
	controllers, names := ask("kube_pod_owner", controls, "pod", pods), map[model.LabelValue][]string{}
	for _, c := range controllers {
		names[c["owner_kind"]] = append(names[c["owner_kind"]], string(c["owner_name"]))
	}
	above := map[model.LabelValue]map[[2]string]model.Metric{
		"ReplicaSet": ask("kube_replicaset_owner", controls, "replicaset", names["ReplicaSet"]),
		"Job":        ask("kube_job_owner", controls, "job_name", names["Job"]),
	}
	name := func(pod [2]string, kind, name model.LabelValue, replicated bool) {
		into[gpu.Owner{Namespace: pod[0], Pod: pod[1]}] = Owner{
			Name: strings.Join([]string{pod[0], string(kind), string(name)}, "/"), Namespace: pod[0], Replicated: replicated,
		}
	}
	for pod, c := range controllers {
		kind := c["owner_kind"]
		if higher, found := above[kind][[2]string{pod[0], string(c["owner_name"])}]; found {
			c = higher
		}
		name(pod, c["owner_kind"], c["owner_name"], kind == "ReplicaSet" || kind == "DaemonSet")
	}
	for pod, labels := range ask("kube_pod_labels", `label_gpuwhy_workload!=""`, "pod", pods) {
		name(pod, "label", labels["label_gpuwhy_workload"], false)
	}
	return err
}
