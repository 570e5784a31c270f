package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var classNames = map[gpu.KernelClass]string{
	gpu.MatrixProduct: "matrix products", gpu.Convolution: "convolutions", gpu.Attention: "attention", gpu.Elementwise: "elementwise kernels",
	gpu.Reduction: "reductions", gpu.LayoutChange: "layout changes", gpu.Lookup: "lookups", gpu.OtherKernel: "other kernels",
}

// classesPhrase lists the largest of the matching classes with their shares, and a precision that nearly all of one has.
func classesPhrase(t *gpu.Trace, match func(gpu.KernelKind) bool) string {
	var classes []gpu.Work
	for _, w := range t.Work {
		if match(w.KernelKind) && !slices.ContainsFunc(classes, func(c gpu.Work) bool { return c.Class == w.Class }) {
			classes = append(classes, t.WorkOf(func(k gpu.KernelKind) bool { return match(k) && k.Class == w.Class }))
			classes[len(classes)-1].KernelKind = w.KernelKind
		}
	}
	slices.SortStableFunc(classes, func(a, b gpu.Work) int { return cmp.Compare(b.Time, a.Time) })
	var parts []string
	for _, c := range classes[:min(3, len(classes))] {
		name := classNames[c.Class]
		same := t.WorkOf(func(k gpu.KernelKind) bool { return match(k) && k.Class == c.Class && k.Precision == c.Precision })
		wide := t.WorkOf(func(k gpu.KernelKind) bool {
			return match(k) && k.Class == c.Class && productsIn(gpu.FP32, gpu.TF32)(k)
		})
		if isProduct(c.KernelKind) && c.Precision != "" && 10*same.Time >= 9*c.Time {
			name = strings.ToUpper(string(c.Precision)) + " " + name
		} else if 10*wide.Time >= 9*c.Time && c.Time > 0 {
			name = "FP32 and TF32 " + name
		}
		if len(parts) == 0 {
			parts = []string{percentOf(t, c.Time) + " of the time is in " + name}
		} else if 10*c.Time >= classes[0].Time {
			parts = append(parts, percentOf(t, c.Time)+" in "+name)
		}
	}
	return english.WordSeries(parts, "and")
}

func isProduct(k gpu.KernelKind) bool {
	return k.Class == gpu.MatrixProduct || k.Class == gpu.Convolution || k.Class == gpu.Attention
}

func withTrait(trait gpu.Traits) func(gpu.KernelKind) bool {
	return func(k gpu.KernelKind) bool { return k.Traits.Has(trait) }
}

func productsIn(precisions ...gpu.Precision) func(gpu.KernelKind) bool {
	return func(k gpu.KernelKind) bool { return isProduct(k) && slices.Contains(precisions, k.Precision) }
}

// isCompiled is true where a compiler wrote a fair part of the launches.
func isCompiled(t *gpu.Trace) bool {
	return 10*t.WorkOf(withTrait(gpu.Compiled)).Launches >= t.Launch.Kernels
}

// classAdvice applies where its kernels take at least a share of the kernels' time.
type classAdvice struct {
	match func(gpu.KernelKind) bool
	least float64
	// advise returns no title where it does not apply.
	advise func(t *gpu.Trace, c *card, share string) (title, explanation string, actions []string)
}

var classAdvices = []classAdvice{
	{productsIn(gpu.FP32, gpu.TF32), 0.2, adviseHalfPrecision},
	{productsIn(gpu.FP64), 0.2, func(_ *gpu.Trace, _ *card, share string) (string, string, []string) {
		return "Use single precision where it is enough", "Products in FP64 take " + share + " of the time.", []string{
			"Compute in float32: it moves half the bytes, and all but the largest data-centre cards do it over 30 times as fast",
		}
	}},
	{withTrait(gpu.Softmax), 0.1, func(t *gpu.Trace, _ *card, share string) (string, string, []string) {
		if t.WorkOf(withTrait(gpu.Softmax)).Time < t.WorkOf(func(k gpu.KernelKind) bool { return k.Class == gpu.Attention }).Time || t.WorkOf(isProduct).Time == 0 {
			return "", "", nil
		}
		return "Use fused attention", "A softmax that runs by itself takes " + share + " of the time. In attention, that writes all the scores to memory and reads them back.", []string{
			inPyTorch(t, "Compute attention in one kernel", `torch.nn.functional.scaled_dot_product_attention, or attn_implementation="sdpa" in Transformers`),
		}
	}},
	{withTrait(gpu.ChannelOrder), 0.05, func(t *gpu.Trace, _ *card, share string) (string, string, []string) {
		return "Keep the tensors channels-last", "Layout changes between NCHW and NHWC around the convolutions take " + share + " of the time.", []string{
			inPyTorch(t, "Store the model and its inputs as NHWC", ".to(memory_format=torch.channels_last), or channels_last_3d for volumes"),
		}
	}},
	{func(k gpu.KernelKind) bool {
		return k.Class == gpu.LayoutChange && !k.Traits.Has(gpu.ChannelOrder|gpu.Compiled)
	}, 0.1,
		func(t *gpu.Trace, _ *card, share string) (string, string, []string) {
			return "Copy less within the GPU", "Kernels that only copy, convert or reorder take " + share + " of the time.", []string{
				inPyTorch(t, "Keep each tensor in one layout and type", "look for .contiguous(), .to(dtype) and torch.cat, or let torch.compile fuse them"),
			}
		}},
	{withTrait(gpu.Unaligned), 0.1, func(_ *gpu.Trace, _ *card, share string) (string, string, []string) {
		return "Pad the odd sizes", "Matrix products whose sizes rule out the fast kernels take " + share + " of the time.", []string{
			"Make the sequence length, the vocabulary and the layers' widths multiples of 8, or better of 64",
		}
	}},
	{withTrait(gpu.ManyTensors), 0.1, func(t *gpu.Trace, _ *card, share string) (string, string, []string) {
		if t.WorkOf(withTrait(gpu.FusedOptimizer)).Launches > 0 {
			return "", "", nil
		}
		return "Fuse the optimizer", "Its passes over all the weights, one for each operation, take " + share + " of the time.", []string{
			"Update in one pass: fused=True in torch.optim's Adam, AdamW or SGD",
		}
	}},
	{func(k gpu.KernelKind) bool { return isProduct(k) && k.Traits.Has(gpu.FewRows) }, 0.3, func(t *gpu.Trace, _ *card, share string) (string, string, []string) {
		actions := []string{raiseBatch + ", so that each read of the matrix serves more vectors"}
		if 2*t.WorkOf(productsIn(gpu.FP8, gpu.FP4, gpu.Int8, gpu.Int4, gpu.FP64)).Time < t.WorkOf(isProduct).Time {
			actions = append(actions, "Quantise the weights, and a KV cache, to 8 or 4 bits")
		}
		return "Read the weights for more rows at once", "Products with only a few rows, which read a whole matrix for little arithmetic, take " + share + " of the time.", actions
	}},
	{func(k gpu.KernelKind) bool {
		return (k.Class == gpu.Elementwise || k.Class == gpu.Reduction) && !k.Traits.Has(gpu.Compiled|gpu.Softmax|gpu.ManyTensors|gpu.FusedOptimizer)
	}, 0.2, func(t *gpu.Trace, c *card, share string) (string, string, []string) {
		action := inPyTorch(t, "Do several operations in one kernel", "torch.compile")
		if len(t.Kernels) < 3 { // there is nothing to fuse
			return "", "", nil
		} else if isCompiled(t) {
			action = inPyTorch(t, "The compiler has left these out; see why", "TORCH_LOGS=graph_breaks")
		} else if c.generation == pascal && t.IsPyTorch() {
			return "", "", nil
		}
		return "Fuse the small operations", "Elementwise kernels and reductions, which each read and write whole tensors, take " + share + " of the time.", []string{action}
	}},
}

func adviseHalfPrecision(t *gpu.Trace, c *card, _ string) (title, explanation string, actions []string) {
	if c.generation == pascal {
		return "", "", nil
	}
	half, dtype := "bf16", "torch.bfloat16"
	if c.generation == volta {
		half, dtype = "fp16", "torch.float16"
	}
	wide := productsIn(gpu.FP32, gpu.TF32)
	autocast := `torch.autocast("cuda", dtype=` + dtype + ")" + takeText(c.generation == volta, ", with a GradScaler for training")
	if 10*t.WorkOf(productsIn(gpu.FP16, gpu.BF16)).Launches > t.WorkOf(wide).Launches {
		actions = []string{inPyTorch(t, "Other products run in 16 bits already; bring these along", "look for .float(), and for code outside autocast")}
	} else {
		actions = []string{inPyTorch(t, "Run them in "+half+", on the tensor cores", autocast)}
	}
	plain := t.WorkOf(func(k gpu.KernelKind) bool { return k.Class == gpu.MatrixProduct && k.Precision == gpu.FP32 })
	if c.generation >= ampere && 4*plain.Time >= t.WorkOf(wide).Time {
		actions = append(actions, inPyTorch(t, "Or allow TF32 for the matrix products", `torch.set_float32_matmul_precision("high")`))
	}
	return "Compute in " + half, "In all, " + classesPhrase(t, wide) + ".", actions
}

// lowerPrecisionThan names only the types below that of most of the products.
func lowerPrecisionThan(t *gpu.Trace, c *card) string {
	products := t.WorkOf(isProduct).Time
	switch {
	case 2*t.WorkOf(productsIn(gpu.FP8, gpu.FP4, gpu.Int8, gpu.Int4)).Time > products:
		return "The products have 8 bits or fewer already: use a smaller model, or fewer tokens or pixels"
	case 2*t.WorkOf(productsIn(gpu.FP16, gpu.BF16)).Time <= products:
		return c.lowerPrecision()[0]
	case c.generation >= ada:
		return "The products have 16 bits already: try FP8, or INT8 for inference, where the model allows"
	}
	return "The products have 16 bits already: try INT8 for inference, or a smaller model, or fewer tokens or pixels"
}

// adviseOnClasses gives the three that bear on the most time.
func adviseOnClasses(t *gpu.Trace, c *card, kernelsLimit bool) (all []Advice) {
	type weighed struct {
		Advice
		time time.Duration
	}
	var found []weighed
	for _, row := range classAdvices {
		took := t.WorkOf(row.match).Time
		if float64(took) < row.least*float64(t.Division.Kernels) {
			continue
		}
		if title, explanation, actions := row.advise(t, c, percentOf(t, took)); title != "" {
			found = append(found, weighed{Advice{2, title, explanation, actions}, took})
		}
	}
	slices.SortStableFunc(found, func(a, b weighed) int { return cmp.Compare(b.time, a.time) })
	for i, f := range found[:min(3, len(found))] {
		const large = 0.3
		switch {
		case !kernelsLimit:
			f.Priority = 3
			f.Explanation += fmt.Sprintf(" That is %s of the kernels' %s, and counts for more once the GPU is kept busy.", Brief(f.time), Brief(t.Division.Kernels))
		case i == 0 && t.Share(f.time) >= large:
			f.Priority = 1
		}
		all = append(all, f.Advice)
	}
	if kernelsLimit && 2*t.WorkOf(isArithmetic).Time > t.Division.Kernels && 2*t.WorkOf(productsIn(gpu.FP32, gpu.TF32, gpu.FP64)).Time < t.WorkOf(isProduct).Time {
		all = append(all, Advice{3, titleLessArithmetic, "In all, " + classesPhrase(t, isArithmetic) + ".", []string{lowerPrecisionThan(t, c)}})
	}
	return all
}
