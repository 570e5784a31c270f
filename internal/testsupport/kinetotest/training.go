package kinetotest

import (
	"fmt"
	"time"
)

// KernelTime is that of each kernel of a Training.
const KernelTime = 200 * time.Microsecond

// Training is a loop whose steps load a batch with no workers, and then run kernels back to back.
type Training struct {
	Start   time.Duration
	Steps   int
	Loading time.Duration
	// Kernels is per step, and Frames is the Python calls around each one's operator.
	Kernels, Frames int
}

var layers = []struct{ operator, kernel string }{
	{"aten::addmm", "ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_stages_32x5_tn"},
	{"aten::gelu", "void at::native::vectorized_elementwise_kernel<4, at::native::GeluCUDAKernelImpl(at::TensorIteratorBase&, at::native::GeluType)::" +
		"{lambda()#2}::operator()() const::{lambda(c10::BFloat16)#1}, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)"},
	{"aten::mm", "void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_32x3_nt_align8>" +
		"(cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_32x3_nt_align8::Params)"},
}

// Train adds the loop's events.
func (t *Trace) Train(loop Training) *Trace {
	const launchLead = 20 * time.Microsecond
	period := loop.Loading + time.Duration(loop.Kernels)*KernelTime
	for step := range loop.Steps {
		at := loop.Start + time.Duration(step)*period
		t.Range(fmt.Sprint("ProfilerStep#", step), at, period)
		if loop.Loading > 0 {
			t.Range(LoaderWithoutWorkers, at, loop.Loading)
		}
		at += loop.Loading
		for i := range loop.Kernels {
			layer := layers[i%len(layers)]
			for depth := range loop.Frames {
				inset := time.Duration(depth)
				t.Frame(fmt.Sprintf("torch/nn/modules/module.py(%d): _call_impl", 1700+depth), at+inset, 4*launchLead-2*inset)
			}
			t.Operator(layer.operator, at+time.Microsecond, launchLead).Kernel(layer.kernel, at+2*time.Microsecond, at+launchLead, KernelTime)
			at += KernelTime
		}
	}
	return t
}
