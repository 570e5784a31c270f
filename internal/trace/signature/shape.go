package signature

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// fewRows is the longest side of a tile that a library picks only for a thin matrix.
const fewRows = 16

var (
	// tunedLibraries pick the tile by the size of the matrices. Hand-written kernels use 16x16 for any.
	tunedLibraries = anyOf("^nvjet_ ^cutlass _xmma_ ^bmm_ ^gemm_bfloat16_ ^volta_ ^turing_ ^ampere_ ^hopper_")
	tileInName     = regexp.MustCompile(`_(?:t|tilesize)?(\d+)x(\d+)`)
	alignInName    = regexp.MustCompile(`_aligna?(\d+)`)

	// fullAlignment is the elements in 16 bytes. Kernels for FP32 and FP64 load one at a time, whatever the size.
	fullAlignment = map[gpu.Precision]int{gpu.TF32: 4, gpu.FP16: 8, gpu.BF16: 8, gpu.FP8: 16, gpu.Int8: 16}
	// roundsFP32 are the kernels that load FP32 and multiply in 16 bits.
	roundsFP32 = anyOf("s1688f16gemm s1688bf16gemm")
)

// shapeTraits returns what a matrix product's tile and alignment tell of its matrices.
func (k kernel) shapeTraits(precision gpu.Precision) (traits gpu.Traits) {
	if side := k.shortSide(); side > 0 && side <= fewRows {
		traits |= gpu.FewRows
	}
	if roundsFP32.match(k.lower) {
		precision = gpu.TF32
	}
	if m := alignInName.FindStringSubmatch(k.lower); m != nil && number(m[1]) < fullAlignment[precision] {
		traits |= gpu.Unaligned
	}
	return traits
}

// shortSide returns the shorter side of the tile of the result, or 0.
func (k kernel) shortSide() int {
	if m := tileInName.FindStringSubmatch(k.lower); m != nil && tunedLibraries.match(k.lower) {
		return min(number(m[1]), number(m[2]))
	}
	if k.name == "Marlin" { // The count of threads is followed by the rows, in blocks of 16.
		i := slices.IndexFunc(k.args, func(s symbol) bool { return s.name == "128" || s.name == "256" })
		if i >= 0 && i+1 < len(k.args) {
			return 16 * number(k.args[i+1].name)
		}
	}
	// CUTLASS's first shape is the tile, but for a cluster's, whose depth is 1.
	tile, ok := k.find(func(s symbol) bool {
		return (s.name == "GemmShape" || s.name == "tuple") && len(s.args) == 3 && s.args[0].constant() > 0 && s.args[2].constant() > 1
	})
	if !ok {
		return 0
	}
	return min(tile.args[0].constant(), tile.args[1].constant())
}

// constant returns the value of 128 or of cute::C<128>, or 0.
func (s symbol) constant() int {
	if s.name == "C" && len(s.args) == 1 {
		return number(s.args[0].name)
	}
	return number(s.name)
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// isDecoding reports whether an attention is for a few new tokens. Some kernels serve prompts too, and their template tells.
func (k kernel) isDecoding() bool {
	switch {
	case k.name == "flash_fwd_splitkv_kernel": // One new token needs no causal mask.
		return !k.firstFlag()
	case strings.HasPrefix(k.name, "BatchPrefill") && len(k.args) > 0 && len(k.args[0].args) > 1: // KernelTraits<mask, rows, ...>
		return k.args[0].args[1].constant() == fewRows
	}
	return k.words.has(decoding)
}
