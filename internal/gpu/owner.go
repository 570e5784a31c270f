package gpu

// Owner is whose work a GPU does: a container of a pod, or a Slurm job. The zero value is nobody.
type Owner struct {
	Namespace, Pod, Container string
	SlurmJob                  string
}
