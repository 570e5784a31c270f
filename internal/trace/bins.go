package trace

// Time is divided into bins of 1<<shift ns, so that two neighbours merge into a bin of the next size.
const (
	// MaxBins bounds the samples of a profile of any length.
	MaxBins = 2048
	// FinestShift gives bins of 8 µs, about what one launch takes.
	FinestShift = 13
)

// shiftFor returns the finest bins in which a span that starts at 0 fits.
func shiftFor(span int64) int {
	shift := FinestShift
	for span>>shift >= MaxBins {
		shift++
	}
	return shift
}

// OverBins visits the bins that an interval overlaps, with the ns that each shares with it.
func OverBins(from, to int64, shift int, visit func(bin, overlap int64)) {
	for bin := from >> shift; bin<<shift < to; bin++ {
		visit(bin, min(to, (bin+1)<<shift)-max(from, bin<<shift))
	}
}
