package trace

import "slices"

// runner is an operation in progress.
type runner struct {
	*operation
	kind kind
	fill int // tenths of a % of the SMs that a kernel has blocks for; 0 is unknown
	// since is running.each of its kind when it started.
	since float64
}

// running is the operations in progress, as a heap with the first to end on top.
type running struct {
	ops         []runner
	byKind      [kindCount]int
	evicting    int
	fill        int
	unknownFill int // kernels
	// each is the ns that one kernel or collective would have had so far, sharing the time with those beside it.
	each [collectiveOp + 1]float64
	// Sums over the kernels' indices, whose variance is 0 when all are the same.
	names, squares int64
}

// push and pop are not container/heap's, which would allocate for each operation.
func (r *running) push(op runner) {
	r.count(op, 1)
	r.ops = append(r.ops, op)
	for i := len(r.ops) - 1; i > 0 && r.ops[i].End < r.ops[(i-1)/2].End; i = (i - 1) / 2 {
		r.ops[i], r.ops[(i-1)/2] = r.ops[(i-1)/2], r.ops[i]
	}
}

func (r *running) pop() runner {
	first, last := r.ops[0], len(r.ops)-1
	r.count(first, -1)
	r.ops[0], r.ops = r.ops[last], r.ops[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && r.ops[child+1].End < r.ops[child].End {
			child++
		}
		if r.ops[i].End <= r.ops[child].End {
			break
		}
		r.ops[i], r.ops[child] = r.ops[child], r.ops[i]
	}
	return first
}

func (r *running) count(op runner, sign int) {
	r.byKind[op.kind] += sign
	if op.name == evictionName {
		r.evicting += sign
	}
	if op.kind.isKernel() {
		name := int64(op.name)
		r.names += int64(sign) * name
		r.squares += int64(sign) * name * name
	}
	if op.kind == kernelOp {
		r.fill += sign * op.fill
		if op.fill == 0 {
			r.unknownFill += sign
		}
	}
}

// leadingKind returns the kind that gets the time, or false in a gap.
func (r *running) leadingKind() (kind, bool) {
	k := slices.IndexFunc(r.byKind[:], func(count int) bool { return count > 0 })
	return kind(k), k >= 0
}

// soleKernel returns the name that all running kernels share.
func (r *running) soleKernel() (KernelName, bool) {
	n := int64(r.byKind[kernelOp] + r.byKind[collectiveOp])
	if n == 0 || r.names*r.names != n*r.squares {
		return 0, false
	}
	return KernelName(r.names / n), true
}
