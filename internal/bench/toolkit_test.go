package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/cudatest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestKernelsAssembleToTightCode(t *testing.T) {
	ptxas, nvdisasm := testtools.Program(t, "ptxas"), testtools.Program(t, "nvdisasm")
	source := testtools.WriteFile(t, "kernels.ptx", ptx())
	for arch := range strings.FieldsSeq("sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_103 sm_110 sm_120 sm_121") {
		t.Run(arch, func(t *testing.T) {
			cubin := filepath.Join(t.TempDir(), "kernels.cubin")
			log := output(t, ptxas, "-v", "--warning-as-error", "--warn-on-spills", "-arch", arch, "-o", cubin, source)
			registers := regexp.MustCompile(`Used (\d+) registers`).FindAllStringSubmatch(log, -1)
			require.Len(t, registers, 4)
			for _, used := range registers {
				count, _ := strconv.Atoi(used[1])
				assert.LessOrEqual(t, count, 32, "with more, an SM cannot hold all its threads")
			}

			sass := map[string]string{}
			for _, section := range strings.Split(output(t, nvdisasm, "-c", cubin), "\n.text.")[1:] {
				name, code, _ := strings.Cut(section, ":")
				sass[name] = code
			}
			for kernel, want := range map[string]string{"memory_read": "LLLL", "memory_write": "SSSS", "memory_copy": "LLLLSSSS"} {
				var accesses strings.Builder
				for _, access := range regexp.MustCompile(`(LDG|STG)\.E\.128`).FindAllString(sass[kernel], -1) {
					accesses.WriteByte(access[0])
				}
				assert.Equal(t, want, accesses.String(), kernel)
			}
			code := sass["fp32"]
			require.Equal(t, fmaChains*stepsPerLoop, strings.Count(code, "FFMA"))
			loop := code[strings.LastIndex(code[:strings.Index(code, "FFMA")], ".L_x_"):]
			loop = loop[:strings.Index(loop, " BRA")]
			assert.LessOrEqual(t, strings.Count(loop, ";")+1, fmaChains*stepsPerLoop+5, "instructions in the loop")
		})
	}
}

func cudaInclude(t *testing.T) string {
	t.Helper()
	if os.Getenv("GPUWHY_CUDA_INCLUDE") == "" {
		testtools.Missing(t, "GPUWHY_CUDA_INCLUDE, the folder of cuda.h")
	}
	return "-isystem" + os.Getenv("GPUWHY_CUDA_INCLUDE")
}

func TestBindingsMatchTheRealHeader(t *testing.T) {
	include := cudaInclude(t)
	const head = "#include <cuda.h>\n"
	header := output(t, "cc", "-E", "-P", include, testtools.WriteFile(t, "header.c", head))
	var checks strings.Builder
	check := func(expression string, want any) {
		fmt.Fprintf(&checks, "_Static_assert(%s == %v, \"%[1]s\");\n", expression, want)
	}
	check("sizeof(CUresult)", reflect.TypeFor[status]().Size())
	for name, value := range map[string]status{"SUCCESS": success, "ERROR_NO_DEVICE": errNoDevice, "ERROR_JIT_COMPILER_NOT_FOUND": errNoPTXLoader} {
		check("CUDA_"+name, value)
	}
	for name, value := range map[string]attribute{
		"CLOCK_RATE": smClockKHz, "MULTIPROCESSOR_COUNT": smCount, "INTEGRATED": integrated, "MEMORY_CLOCK_RATE": memoryClockKHz,
		"GLOBAL_MEMORY_BUS_WIDTH": memoryBusBits, "L2_CACHE_SIZE": l2Bytes,
		"COMPUTE_CAPABILITY_MAJOR": capabilityMajor, "COMPUTE_CAPABILITY_MINOR": capabilityMinor,
	} {
		check("CU_DEVICE_ATTRIBUTE_"+name, value)
	}
	for field := range reflect.TypeFor[driver]().Fields() {
		symbol := strings.Fields(field.Tag.Get("cuda"))[0]
		prototype := regexp.MustCompile(`CUresult ` + symbol + `\s*\(([^)]*)\)`).FindStringSubmatch(header)
		require.NotNil(t, prototype, "%s is not the header's version of the function", symbol)
		names := regexp.MustCompile(`(\w+)\s*(?:,|$)`).FindAllStringSubmatch(prototype[1], -1)
		require.Len(t, names, field.Type.NumIn(), symbol)
		fmt.Fprintf(&checks, "void check_%s(%s) {\n", symbol, prototype[1])
		for i, name := range names {
			switch in := field.Type.In(i); in.Kind() {
			case reflect.Pointer:
				check("sizeof(*"+name[1]+")", in.Elem().Size())
			case reflect.Slice, reflect.String:
				check("sizeof(*"+name[1]+")", 1) // char, or void to GNU C
			default:
				check("sizeof("+name[1]+")", in.Size())
			}
		}
		checks.WriteString("}\n")
	}
	output(t, "cc", "-fsyntax-only", include, testtools.WriteFile(t, "checks.c", head+checks.String()))
}

func TestStandInMatchesTheRealHeader(t *testing.T) {
	_, err := cudatest.Compile(cudaInclude(t), "-DWITH_CUDA_H", "-Wno-enum-conversion", "-Wmissing-prototypes")
	require.NoError(t, err)
}
