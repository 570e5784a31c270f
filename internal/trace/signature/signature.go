// Package signature reads what a kernel is from its C++ signature.
package signature

import (
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Kernel is what a signature tells.
type Kernel struct {
	// Name is the part that tells this kernel from others.
	Name string
	// Function is the bare name, as ncu --kernel-name takes it.
	Function string
	gpu.KernelKind
}

// Read takes a signature as a profiler gives it.
func Read(signature string) Kernel {
	name, _, _ := strings.Cut(signature, "(")
	return Kernel{name, name, gpu.KernelKind{Class: gpu.OtherKernel}}
}
