package signature

import (
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// shortName is the length above which a name loses its namespaces.
	shortName     = 70
	maxScopes     = 2
	maxOperations = 3
)

var (
	// launchers do nothing but run their first template argument.
	launchers = anyOf("kernel Kernel Kernel2 device_kernel _kernel_agent kernel_entry")
	// labels stand for the generic kernels that apply a functor. The variants of one do the same work.
	labels = map[string]string{
		"elementwise_kernel": "elementwise", "vectorized_elementwise_kernel": "elementwise",
		"unrolled_elementwise_kernel": "elementwise", "vectorized_templated_elementwise_kernel": "elementwise",
		"unrolled_elementwise_kernel_for_multi_outputs": "elementwise", "elementwise_kernel_with_index": "elementwise",
		"distribution_elementwise_grid_stride_kernel": "distribution_elementwise", "index_elementwise_kernel": "index_elementwise",
		"_scatter_gather_elementwise_kernel": "scatter_gather", "reduce_kernel": "reduce", "multi_tensor_apply_kernel": "multi_tensor_apply",
	}

	noiseScopes   = anyOf("at native c10 std cuda gpu detail details internal impl kernel kernels ops ext core dev device utils cnn")
	noiseFamilies = anyOf("^cutlass ^xmma ^_GLOBAL__N ^CUB_ ^THRUST_ ^__ ^at_cuda_detail ^cuda_cub ^engines_precompiled")

	// plainTypes are the template arguments that hold no operation, beside the types of numbers.
	plainTypes = anyOf("void bool true false char short int long unsigned complex array Array tuple pair type decltype NullType float2 float4 int2 int4 uint4")
	// plumbing says how a kernel gets its data, and not what it does with it.
	plumbing = anyOf("OffsetCalculator ^LoadWith ^StoreWith raits Params Policy policy Metadata OpaqueType Iterator iterator TileState " +
		"^cublas ^curand ^TensorMap ^DSizes ^IndexList ^InputValue ^device_ptr ^Vec ^__identity Mode_t GeneratorImpl")
	// adapters pass on to the operation in their own arguments.
	adapters = anyOf("^gpu_kernel_impl ^gpu_index_kernel ^AUnaryFunctor ^BUnaryFunctor ^BinaryFunctor ^ReduceOp ^func_wrapper_t " +
		"^TensorEvaluator ^TensorAssignOp ^TensorCwise ^GpuDevice ^__nv_ ^_cuda_scatter_")
)

// unwrap returns what a launcher runs, or else the function itself.
func unwrap(s symbol) symbol {
	for len(s.args) > 0 && !s.args[0].isPlain() && (slices.Contains(launchers, s.name) || strings.HasPrefix(s.name, "enable_sm")) {
		s = s.args[0]
	}
	return s
}

func (s symbol) isPlain() bool {
	return isDigit(s.name[0]) || slices.Contains(plainTypes, s.name) || typePrecisions[s.name] != ""
}

// operations appends the functors among the template arguments.
func (s symbol) operations(found []string) []string {
	for _, arg := range s.args {
		switch {
		case len(found) == maxOperations:
			return found
		case arg.isPlain():
		case adapters.match(arg.name):
			found = arg.operations(found)
		case !plumbing.match(arg.name) && !slices.Contains(found, arg.name):
			found = arg.operations(append(found, arg.name))
		}
	}
	return found
}

func isNoiseScope(scope string) bool {
	return slices.Contains(noiseScopes, scope) || noiseFamilies.match(scope)
}

func (k kernel) tellingScopes() []string {
	return slices.DeleteFunc(slices.Clone(k.scopes), isNoiseScope)
}

func (k kernel) displayName(class gpu.KernelClass) string {
	name := k.name
	if strings.Contains(name, "_xmma_") && !strings.Contains(name, "_aligna") { // What follows the tile is only tuning.
		name, _, _ = strings.Cut(name, "_stage")
		name, _, _ = strings.Cut(name, "_warpgroupsize")
	}
	switch label := labels[name]; {
	case multipliesMatrices(class), class == gpu.Collective:
		// Their templates hold tiles and pipelines, and no operation.
	case len(k.operations) == 0:
	case label != "":
		name = label + " " + strings.Join(k.operations, " ")
	default:
		name += "<" + strings.Join(k.operations, ", ") + ">"
	}
	if variant := k.variant(); variant != "" {
		name += " (" + variant + ")"
	}
	scopes := k.tellingScopes()
	for _, scope := range slices.Backward(scopes[max(0, len(scopes)-maxScopes):]) {
		if len(scope)+len("::")+len(name) > shortName && !strings.HasPrefix(strings.ToLower(name), "kernel") {
			break
		}
		name = scope + "::" + name
	}
	return name
}

// variant tells apart the different operations that one template does.
func (k kernel) variant() string {
	switch {
	case k.isLogSoftmax():
		return "log"
	case strings.Contains(k.name, "_execute_split_k_"):
		return "split k"
	case k.isCast():
		return "cast"
	case k.name == "_scatter_gather_elementwise_kernel":
		if inner, ok := k.find(func(s symbol) bool { return s.name == "_cuda_scatter_gather_internal_kernel" }); ok && !inner.firstFlag() {
			return "gather"
		}
		return "scatter"
	}
	return k.convolutionPass()
}

func (k kernel) isLogSoftmax() bool {
	return strings.HasPrefix(k.name, "softmax_warp_") && k.firstFlag()
}

// isCast reports whether this is PyTorch's copy between two types.
func (k kernel) isCast() bool {
	return len(k.operations) > 0 && copies.match(k.operations[0]) && k.mentions("LoadWithCast")
}

var cutlassScopes = anyOf("^cutlass ^xmma")

// convolutionPass returns the pass of a convolution that only its template names.
func (k kernel) convolutionPass() (pass string) {
	if len(k.scopes) == 0 || !cutlassScopes.match(k.scopes[0]) || passIn(k.symbol) != "" {
		return ""
	}
	found, _ := k.find(func(s symbol) bool { return passIn(s) != "" })
	return passIn(found)
}

func passIn(s symbol) string {
	for _, pass := range []string{"Fprop", "Dgrad", "Wgrad"} {
		if strings.Contains(s.name, pass) {
			return strings.ToLower(pass)
		}
	}
	for _, pass := range []string{"fprop", "dgrad", "wgrad"} {
		if slices.ContainsFunc(s.scopes, patterns{pass}.match) {
			return pass
		}
	}
	return ""
}
