package trace

// running is the operations in progress, as a heap with the first to end on top.
type running struct {
	ops         []*operation
	byKind      [kindCount]int
	evicting    int
	fill        int
	unknownFill int // kernels
	// Sums over the kernels' indices, whose variance is 0 when all are the same.
	names, squares int64
}

func (r *running) Len() int           { return len(r.ops) }
func (r *running) Less(i, j int) bool { return r.ops[i].end < r.ops[j].end }
func (r *running) Swap(i, j int)      { r.ops[i], r.ops[j] = r.ops[j], r.ops[i] }

func (r *running) Push(op any) {
	r.ops = append(r.ops, op.(*operation))
	r.count(op.(*operation), 1)
}

func (r *running) Pop() any {
	op := r.ops[len(r.ops)-1]
	r.ops = r.ops[:len(r.ops)-1]
	r.count(op, -1)
	return op
}

func (r *running) count(op *operation, sign int) {
	r.byKind[op.kind] += sign
	if op.evicts {
		r.evicting += sign
	}
	if op.kind.isKernel() {
		name := int64(op.name)
		r.names += int64(sign) * name
		r.squares += int64(sign) * name * name
	}
	if op.kind == kernelOp {
		r.fill += sign * int(op.fill)
		if op.fill == 0 {
			r.unknownFill += sign
		}
	}
}

// leadingKind returns the kind that gets the time, or false in a gap.
func (r *running) leadingKind() (kind, bool) {
	for k := range kindCount {
		if r.byKind[k] > 0 {
			return k, true
		}
	}
	return 0, false
}

// soleKernel returns the index that all running kernels share.
func (r *running) soleKernel() (int32, bool) {
	n := int64(r.byKind[kernelOp] + r.byKind[collectiveOp])
	if n == 0 || r.names*r.names != n*r.squares {
		return 0, false
	}
	return int32(r.names / n), true
}
