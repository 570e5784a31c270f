package signature

import (
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type rule struct {
	class  gpu.KernelClass
	traits gpu.Traits
	words  patterns
}

// firstRule returns the kind by the first rule that matches.
func firstRule(rules []rule, w words) (gpu.KernelKind, bool) {
	for _, r := range rules {
		if w.has(r.words) {
			return gpu.KernelKind{Class: r.class, Traits: r.traits}, true
		}
	}
	return gpu.KernelKind{Class: gpu.OtherKernel}, false
}

// classify goes by the kernel's own name, and by its functor or its namespace only where that tells nothing.
func (k kernel) classify() gpu.KernelKind {
	if kind, ok := k.inductorKind(); ok {
		return kind
	}
	scopes := k.tellingScopes()
	if qualified := wordsOf(strings.Join(scopes, "_")) + k.words[1:]; qualified.has(collectives) && !k.words.has(localToOneGPU) {
		return gpu.KernelKind{Class: gpu.Collective}
	}
	kind, ok := firstRule(rules, k.words)
	if !ok && len(scopes) > 0 && !libraries.match(scopes[len(scopes)-1]) {
		kind, _ = firstRule(rules, wordsOf(scopes[len(scopes)-1]))
	}
	kind = k.refine(kind)
	xla := k.words.has(xlaKinds) && strings.Contains(k.lower, "fusion")
	if xla && kind.Class == gpu.OtherKernel && strings.HasPrefix(k.name, "loop_") {
		kind.Class = gpu.Elementwise
	}
	if xla || k.words.has(compiled) || slices.Contains(scopes, "CudaCodeGen") {
		kind.Traits |= gpu.Compiled
	}
	return kind
}

// inductorKind goes by the prefix. The rest of the name lists what was fused, and even what ran nearby.
func (k kernel) inductorKind() (gpu.KernelKind, bool) {
	kind, ok := firstRule(inductorRules, k.words)
	if !ok && k.name != "triton_" { // All have this name where unique names are turned off.
		return kind, false
	}
	if kind.Class == gpu.MatrixProduct && !k.words.has(inductorProducts) {
		if template, ok := firstRule(inductorTemplates, k.words); ok {
			kind = template
		}
	}
	if kind.Class == gpu.Reduction && k.words.has(softmaxes) && !k.words.has(lossSoftmaxes) {
		kind.Traits |= gpu.Softmax
	}
	kind.Traits |= gpu.Compiled
	return kind, true
}

// refine corrects a kind by what only the template tells.
func (k kernel) refine(kind gpu.KernelKind) gpu.KernelKind {
	operations := wordsOf(strings.Join(k.operations, "_"))
	switch {
	case kind.Class == gpu.MatrixProduct && k.convolutionPass() != "":
		return gpu.KernelKind{Class: gpu.Convolution}
	case kind.Class == gpu.Attention && k.isDecoding():
		kind.Traits |= gpu.FewRows
	case kind.Traits.Has(gpu.Softmax) && (k.isLogSoftmax() || operations.has(lossSoftmaxes)):
		kind.Traits &^= gpu.Softmax
	case kind.Traits.Has(gpu.ManyTensors):
		if byFunctor, ok := firstRule(multiTensorRules, k.words+operations); ok {
			return byFunctor
		}
	case labels[k.name] == "elementwise" && len(k.operations) > 0 && copies.match(k.operations[0]) && !k.isCast():
		kind.Class = gpu.LayoutChange
	case k.name == "EigenMetaKernel":
		if byFunctor, ok := firstRule(eigenRules, operations); ok {
			return byFunctor
		}
	}
	return kind
}

func multipliesMatrices(class gpu.KernelClass) bool {
	return class == gpu.MatrixProduct || class == gpu.Convolution || class == gpu.Attention
}
