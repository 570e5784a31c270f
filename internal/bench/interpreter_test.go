package bench

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The stand-in for libcuda knows the kernels only by name. This interpreter runs their text, a warp at a time.
type machine struct {
	t         *testing.T
	memory    map[uint64]uint32
	registers [warpThreads]map[string]uint64
	fmas      int
}

func (m *machine) launch(kernel string, blocks uint64, arguments ...uint64) {
	entry := regexp.MustCompile(`(?s)\.entry ` + kernel + `\((.*?)\)\n\.reqntid 256, 1, 1\n\{(.*?)\n\}`).FindStringSubmatch(ptx())
	require.NotNil(m.t, entry)
	parameters := strings.Split(entry[1], ",")
	require.Len(m.t, arguments, len(parameters))
	var code [][]string
	labels := map[string]int{}
	for line := range strings.Lines(entry[2]) {
		switch words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" ,;{}[]\n", r) }); {
		case len(words) == 0 || words[0] == "//" || words[0][0] == '.':
		case strings.HasSuffix(words[0], ":"):
			labels[strings.TrimSuffix(words[0], ":")] = len(code)
		default:
			code = append(code, words)
		}
	}
	for first := uint64(0); first < blocks*blockThreads; first += warpThreads {
		for lane := range uint64(warpThreads) {
			m.registers[lane] = map[string]uint64{"%ctaid.x": first / blockThreads, "%tid.x": first%blockThreads + lane}
			for i, parameter := range parameters {
				m.registers[lane][strings.Fields(parameter)[2]] = arguments[i]
			}
		}
		for at := 0; code[at][0] != "ret"; at++ {
			if words := code[at]; words[1] != "bra.uni" {
				for lane := range warpThreads {
					m.execute(lane, words)
				}
			} else if m.value(0, words[0][1:]) != 0 {
				at = labels[words[2]] - 1
			}
		}
	}
}

func (m *machine) value(lane int, operand string) uint64 {
	if base, offset, found := strings.Cut(operand, "+"); found {
		return m.value(lane, base) + m.value(lane, offset)
	}
	if value, found := m.registers[lane][operand]; found {
		return value
	}
	value, err := strconv.ParseUint(strings.Replace(operand, "0f", "0x", 1), 0, 64)
	if err != nil {
		m.t.Fatalf("%s is read before it is set", operand)
	}
	return value
}

func (m *machine) execute(lane int, words []string) {
	if predicate, found := strings.CutPrefix(words[0], "@"); found {
		if words = words[1:]; m.value(lane, predicate) == 0 {
			return
		}
	}
	in := func(i int) uint64 { return m.value(lane, words[i]) }
	var out uint64
	switch words[0] {
	case "ld.global.nc.v4.b32":
		for i := range 4 {
			m.registers[lane][words[1+i]] = uint64(m.memory[in(5)+uint64(4*i)])
		}
		return
	case "st.global.v4.b32", "st.global.b32":
		require.Zero(m.t, in(1)%uint64(4*len(words[2:])), "alignment")
		for i := range words[2:] {
			m.memory[in(1)+uint64(4*i)] = uint32(in(2 + i))
		}
		return
	case "mov.u32", "mov.b32", "ld.param.u64", "ld.param.u32", "ld.param.f32", "cvta.to.global.u64":
		out = in(2)
	case "add.u32", "add.u64":
		out = in(2) + in(3)
	case "sub.u32":
		out = in(2) - in(3)
	case "mul.lo.u32", "mul.wide.u32":
		out = in(2) * in(3)
	case "mad.lo.u32", "mad.wide.u32":
		out = in(2)*in(3) + in(4)
	case "shl.b32":
		out = in(2) << in(3)
	case "shr.u32":
		out = in(2) >> in(3)
	case "and.b32":
		out = in(2) & in(3)
	case "xor.b32":
		out = in(2) ^ in(3)
	case "setp.eq.u32", "setp.ne.u32":
		if (in(2) == in(3)) == (words[0] == "setp.eq.u32") {
			out = 1
		}
	case "shfl.sync.bfly.b32":
		require.Equal(m.t, []uint64{31, 0xFFFFFFFF}, []uint64{in(4), in(5)})
		out = m.value(lane^int(in(3)), words[2])
	case "fma.rn.f32":
		m.fmas++
		out = uint64(math.Float32bits(exactFMA(math.Float32frombits(uint32(in(2))), math.Float32frombits(uint32(in(3))), math.Float32frombits(uint32(in(4))))))
	default:
		m.t.Fatalf("unknown instruction %s", words[0])
	}
	if !strings.HasSuffix(words[0], "64") && !strings.Contains(words[0], ".wide.") {
		out &= math.MaxUint32
	}
	m.registers[lane][words[1]] = out
}

func exactFMA(a, b, c float32) float32 {
	wide := func(x float32) *big.Float { return big.NewFloat(float64(x)).SetPrec(600) }
	x := wide(a)
	result, _ := x.Add(x.Mul(x, wide(b)), wide(c)).Float32()
	return result
}

func TestMemoryKernelsComputeWhatTheHostExpects(t *testing.T) {
	const blocks, words = 3, 3 * blockBytes / wordBytes
	const source, target, sums = 1<<40 - 4096, 2<<40 - 4096, 3<<40 - 8 // so that a carry into the high half counts
	m := &machine{t: t, memory: map[uint64]uint32{}}
	m.launch("memory_write", blocks, source)
	m.launch("memory_copy", blocks, source, target)
	m.launch("memory_read", blocks, target, sums)

	assert.Equal(t, 2*words+words/warpWords, len(m.memory), "words written")
	for i := range uint64(words) {
		require.Equal(t, pattern(uint32(i)), m.memory[source+4*i], i)
		require.Equal(t, pattern(uint32(i)), m.memory[target+4*i], i)
	}
	for warp := range words / warpWords {
		require.Equal(t, warpSum(warp), m.memory[sums+4*uint64(warp)], warp)
	}
}

func TestFP32KernelDoesTheWorkThatIsCounted(t *testing.T) {
	const blocks, threads, loops, target = 2, 2 * blockThreads, 2, 1 << 40
	m := &machine{t: t, memory: map[uint64]uint32{}}
	m.launch("fp32", blocks, target, uint64(math.Float32bits(fmaScale)), loops)

	assert.Equal(t, threads*fmaChains*stepsPerLoop*loops, m.fmas)
	assert.Equal(t, threads, len(m.memory), "words written")
	want := laneResults(loops)
	for thread := range uint64(threads) {
		require.Equal(t, want[thread%warpThreads], m.memory[target+4*thread], thread)
	}
}
