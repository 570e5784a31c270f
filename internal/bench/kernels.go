package bench

import (
	_ "embed"
	"math"
	"strings"
	"sync"
	"text/template"
)

//go:embed kernels.ptx
var kernelTemplate string

// ptx is the kernels' source. PTX has no macros, so a template unrolls it.
var ptx = sync.OnceValue(func() string {
	var source strings.Builder
	if err := template.Must(template.New("").Parse(kernelTemplate)).Execute(&source, nil); err != nil {
		panic(err)
	}
	return source.String()
})

// The shape of the kernels, as kernels.ptx has it.
const (
	blockThreads = 256
	warpThreads  = 32
	wordBytes    = 4
	warpWords    = 512
	blockBytes   = blockThreads / warpThreads * warpWords * wordBytes

	fmaChains    = 8
	stepsPerLoop = 32
	fmaShift     = 0x1p-12
)

// Over fmaLoops, this scale keeps every chain between 1 and 16, and every step changes it.
const (
	fmaScale = float32(1.0001234)
	fmaLoops = 256
)

// pattern is the word that memory_write puts at an index. It is not linear, so that sums tell places apart.
func pattern(index uint32) uint32 {
	x := index * 0x9E3779B1
	return x ^ x>>15
}

// warpSum is what memory_read finds for a warp's share of the pattern.
func warpSum(warp int) (sum uint32) {
	for i := range uint32(warpWords) {
		sum += pattern(uint32(warp)*warpWords + i)
	}
	return sum
}

// laneResults is what fp32 stores for each lane of a warp.
func laneResults(loops int) (sums [warpThreads]uint32) {
	for chain := range warpThreads * fmaChains {
		x := 1 + float32(chain)/256
		for range loops * stepsPerLoop {
			// Between 1 and 16 this is exact in float64, so it rounds once, as an FMA does.
			x = float32(float64(x)*float64(fmaScale) + fmaShift)
		}
		sums[chain/fmaChains] += math.Float32bits(x)
	}
	return sums
}
