package gpu

// KernelClass is what a kernel does, as its name tells.
type KernelClass string

// The classes. Reports hold these words.
const (
	MatrixProduct KernelClass = "matrix_product"
	Convolution   KernelClass = "convolution"
	// Attention is the fused kind. The other is a Softmax between two matrix products.
	Attention   KernelClass = "attention"
	Elementwise KernelClass = "elementwise"
	// Reduction includes norms, softmax, pooling, scans and sorts.
	Reduction KernelClass = "reduction"
	// LayoutChange moves data and computes nothing: a transpose, a copy, a concatenation.
	LayoutChange KernelClass = "layout_change"
	// Lookup is an embedding, a gather or a scatter.
	Lookup      KernelClass = "lookup"
	Collective  KernelClass = "collective"
	OtherKernel KernelClass = "other"
)

// Precision is the type of a kernel's inputs. It is empty where the name does not tell.
type Precision string

// The precisions. Reports hold these words.
const (
	FP64 Precision = "fp64"
	FP32 Precision = "fp32"
	TF32 Precision = "tf32"
	FP16 Precision = "fp16"
	BF16 Precision = "bf16"
	FP8  Precision = "fp8"
	FP4  Precision = "fp4"
	Int8 Precision = "int8"
	Int4 Precision = "int4"
)

// Traits is what else a kernel's name tells.
type Traits uint16

// The traits.
const (
	// FewRows is a product or an attention with so few rows that reading the other operand takes its time, as in decoding.
	FewRows Traits = 1 << iota
	// Unaligned is a matrix product that cannot load 16 bytes at once, because of an odd size.
	Unaligned
	// Softmax is one that runs by itself. A loss's log-softmax is none.
	Softmax
	// ChannelOrder converts between NCHW and NHWC.
	ChannelOrder
	// Compiled was written by a compiler that fuses: Inductor, XLA, nvFuser, TensorRT.
	Compiled
	// ManyTensors applies one elementwise operation to a list of tensors, as an optimizer that is not fused does.
	ManyTensors
	// FusedOptimizer is an optimizer's whole update.
	FusedOptimizer
)

// Has reports whether any of the traits is there.
func (t Traits) Has(wanted Traits) bool { return t&wanted != 0 }

// GraphKernel names the kernels of a CUDA graph that was traced as one.
const GraphKernel = "(CUDA graph)"

// KernelKind is what a kernel's signature tells of its work.
type KernelKind struct {
	Class     KernelClass
	Precision Precision
	Traits    Traits
}
