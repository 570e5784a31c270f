package gpu

import "cmp"

// Owner is whose work a GPU does: a container of a pod, or a Slurm job. The zero value is nobody.
type Owner struct {
	Namespace, Pod, Container string
	SlurmJob                  string
	// SlurmUser and SlurmAccount are known where a prolog wrote them down.
	SlurmUser, SlurmAccount string
}

// Job is the same for the owners that work together: a Slurm job's, or a pod's containers.
func (o Owner) Job() Owner {
	if o.SlurmJob != "" {
		return Owner{SlurmJob: o.SlurmJob}
	}
	return Owner{Namespace: o.Namespace, Pod: o.Pod}
}

// Compare gives owners a fixed order.
func (o Owner) Compare(other Owner) int {
	return cmp.Or(cmp.Compare(o.Namespace, other.Namespace), cmp.Compare(o.Pod, other.Pod), cmp.Compare(o.Container, other.Container), cmp.Compare(o.SlurmJob, other.SlurmJob))
}
