package gpu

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
