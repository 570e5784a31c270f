package dcgm

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// IdentityLabels holds all the labels that name a series' card, its owner or its exporter.
const IdentityLabels = "UUID, uuid, job, instance, pod, namespace, container, exported_pod, exported_namespace, exported_container, " +
	"pod_name, pod_namespace, container_name, hpc_job, jobid, userid"

func label(m model.Metric, names ...model.LabelName) string {
	for _, name := range names {
		if value := m[name]; value != "" {
			return strings.ToValidUTF8(string(value), "\uFFFD")
		}
	}
	return ""
}

// CardOf is a series' UUID.
func CardOf(m model.Metric) string { return label(m, "UUID", "uuid") }

var containerID = regexp.MustCompile(`^[0-9a-f]{12}$`)

func hostOf(m model.Metric) string {
	own := label(m, "Hostname", "hostname")
	node := label(m, "node", "nodename", "node_name", "kubernetes_node", "k8s_node_name")
	address := label(m, "instance")
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	if containerID.MatchString(own) || own == "localhost" {
		return cmp.Or(node, address, own)
	}
	return cmp.Or(node, own, address)
}

// deviceOf is false for a link, a switch or a CPU.
func (r *Reader) deviceOf(m model.Metric) (gpu.Device, bool) {
	index, err := strconv.Atoi(label(m, "gpu", "minor_number"))
	d := gpu.Device{
		Host: hostOf(m), Index: max(0, index), UUID: CardOf(m), Name: label(m, "modelName", "model_name"), BusID: label(m, "pci_bus_id"),
		Driver: label(m, "DCGM_FI_DRIVER_VERSION"), Origin: gpu.Origin{Kind: gpu.FromDCGM},
	}
	if label(m, "nvlink", "nvswitch", "cpu") != "" || (d.UUID == "" && err != nil) {
		return d, false
	}
	// The host's label may be the exporter's pod, which changes at each restart.
	if first, seen := r.cards[d.ID()]; seen {
		d = first
	}
	r.cards[d.ID()] = d
	if instance := label(m, "GPU_I_ID"); instance != "" {
		d.Parent, d.UUID, d.Instance, d.Profile = d.ID(), "", instance+"/0", label(m, "GPU_I_PROFILE")
	}
	return d, true
}

// Exporters tells an exporter's own pod from a GPU's owner. Prometheus puts the former in pod, unless the GPU
// has an owner and the scrape honours labels.
type Exporters struct {
	// renaming holds the job, the namespace and the container of each exporter that gives owners as exported_pod.
	renaming map[[3]string]bool
	// Targets holds the pods that Prometheus scrapes, by instance.
	Targets map[string][]string
}

func exporterOf(m model.Metric) [3]string {
	return [3]string{label(m, "job"), label(m, "namespace"), label(m, "container")}
}

// Learn takes a series before any is asked about.
func (e *Exporters) Learn(m model.Metric) {
	if m["exported_pod"] != "" {
		e.renaming[exporterOf(m)] = true
	}
}

func (e *Exporters) isExporter(m model.Metric) bool {
	instance, pod, container := label(m, "instance"), label(m, "pod"), label(m, "container")
	if e.renaming[exporterOf(m)] || slices.Contains(e.Targets[instance], pod) || strings.Contains(pod, "dcgm-exporter") {
		return true
	}
	// A job's container may have such a name too, so it counts only where the exporter's pod is not known.
	return e.Targets[instance] == nil && (strings.Contains(container, "dcgm") || (container == "exporter" && instance != ""))
}

// OwnerOf is the zero value for a GPU that has none.
func (e *Exporters) OwnerOf(m model.Metric) (o gpu.Owner) {
	if o.Pod = label(m, "exported_pod", "pod_name"); o.Pod == "" && !e.isExporter(m) {
		o.Pod = label(m, "pod")
	}
	if o.Pod != "" {
		o.Namespace, o.Container = label(m, "exported_namespace", "pod_namespace", "namespace"), label(m, "exported_container", "container_name", "container")
	}
	// The label is a line of the job-mapping file, which may go on with the user and the account.
	if job := append(strings.Fields(label(m, "hpc_job", "jobid")), "", "", ""); job[0] != "" && job[0] != "0" {
		o.SlurmJob, o.SlurmUser, o.SlurmAccount = job[0], cmp.Or(job[1], label(m, "userid")), job[2]
	}
	return o
}
