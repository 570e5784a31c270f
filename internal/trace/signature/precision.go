package signature

import (
	"cmp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var typePrecisions = map[string]gpu.Precision{
	"double": gpu.FP64, "double2": gpu.FP64, "float": gpu.FP32, "tfloat32_t": gpu.TF32,
	"__half": gpu.FP16, "__half2": gpu.FP16, "half": gpu.FP16, "Half": gpu.FP16, "half_t": gpu.FP16, "_Float16": gpu.FP16,
	"__nv_bfloat16": gpu.BF16, "__nv_bfloat162": gpu.BF16, "BFloat16": gpu.BF16, "bfloat16": gpu.BF16, "bfloat16_t": gpu.BF16,
	"__nv_fp8_e4m3": gpu.FP8, "__nv_fp8_e5m2": gpu.FP8, "__nv_fp8x2_e4m3": gpu.FP8, "__nv_fp8x4_e4m3": gpu.FP8,
	"float_e4m3_t": gpu.FP8, "float_e5m2_t": gpu.FP8, "Float8_e4m3fn": gpu.FP8, "Float8_e5m2": gpu.FP8,
	"__nv_fp4_e2m1": gpu.FP4, "float_e2m1_t": gpu.FP4, "int8_t": gpu.Int8, "int4b_t": gpu.Int4, "uint4b_t": gpu.Int4,
}

// nvjetTypes are the letters of cuBLASLt's "nvjet_tst_...". The first is the inputs'.
var nvjetTypes = map[byte]gpu.Precision{
	'd': gpu.FP64, 's': gpu.TF32, 'h': gpu.FP16, 't': gpu.BF16, 'q': gpu.FP8, 'r': gpu.FP8, 'o': gpu.FP4, 'b': gpu.Int8,
}

type spelling struct {
	precision gpu.Precision
	text      patterns
}

// These match a name in lower case. The narrowest type comes first, since the others are accumulators and results.
var (
	narrowSpellings = []spelling{
		{gpu.FP4, anyOf("e2m1 fp4 xf4_")},
		{gpu.Int4, anyOf("int4 w4a16 w4a8")},
		{gpu.FP8, anyOf("e4m3 e5m2 fp8 float8")},
		{gpu.Int8, anyOf("_int8 ^int8 i8i8 i8i32 s8s8 i8816 i16832 i161616 igemm icudnn")},
		{gpu.TF32, anyOf("tf32")},
		{gpu.BF16, anyOf("bf16 bfloat16")},
		// Tensor cores of these shapes take FP16 unless the name says otherwise.
		{gpu.FP16, anyOf("f16 fp16 float16 _dt_half hgemm hgemv hcudnn hmma h884 h1688 h16816 s884 s16816 161616 turing_s1688 75_tensorop_s1688")},
		{gpu.TF32, anyOf("s1688")},
	}
	wideSpellings = []spelling{
		{gpu.FP64, anyOf("f64 fp64 float64 complex128 _dt_double _dgemm ^dgemm dgemv zgemm dcudnn d884 z884 daxpy")},
		{gpu.FP32, anyOf("f32 fp32 float32 complex64 _dt_float _sgemm ^sgemm sgemv cgemm scudnn saxpy")},
	}
	// opaqueParameters may point to any type.
	opaqueParameters = anyOf("void char short int4")
)

func spelled(spellings []spelling, lower string) gpu.Precision {
	for _, s := range spellings {
		if s.text.match(lower) {
			return s.precision
		}
	}
	return ""
}

func (k kernel) precision(kind gpu.KernelKind, parameters string) gpu.Precision {
	switch {
	case kind.Class == gpu.OtherKernel, kind.Traits.Has(gpu.Compiled):
		return ""
	case kind.Class == gpu.Collective: // NCCL runs all types through a few kernels that are named for one.
		return ""
	case strings.HasPrefix(k.name, "cudnn_generated") && strings.Contains(k.name, "_f16_"): // It says so for BF16 too.
		return ""
	case strings.HasPrefix(k.name, "nvjet_"):
		for field := range strings.SplitSeq(k.name[len("nvjet_"):], "_") {
			if field != "" && !strings.HasPrefix(field, "sm") {
				return nvjetTypes[field[0]]
			}
		}
	}
	named := spelled(narrowSpellings, k.lower)
	narrow, wide := k.argumentTypes()
	if !multipliesMatrices(kind.Class) {
		named = cmp.Or(narrow, wide, named) // In "cast_to_fp8", the name has the result's type.
	} else if len(k.scopes) > 0 {
		narrow = cmp.Or(narrow, spelled(narrowSpellings, k.scopes[len(k.scopes)-1]))
	}
	// The template comes before "sgemm", since cuDNN's convolve_sgemm takes any type.
	precision := cmp.Or(named, narrow, wide, spelled(wideSpellings, k.lower))
	if precision == "" && len(k.args) == 0 {
		return pointedTo(parameters)
	}
	return precision
}

// argumentTypes returns the first type narrower than FP32 in the template, and the first of the others.
func (s symbol) argumentTypes() (narrow, wide gpu.Precision) {
	s.find(func(arg symbol) bool {
		switch p := typePrecisions[arg.name]; {
		case p == gpu.FP32 || p == gpu.FP64:
			wide = cmp.Or(wide, p)
		case strings.Contains(arg.name, "mma_"): // cuDNN's "Ampere_hmma_tf32_traits"
			narrow = spelled(narrowSpellings, arg.name)
		default:
			narrow = p
		}
		return narrow != ""
	})
	return narrow, wide
}

// pointedTo returns the type of the arrays that a plain kernel takes.
func pointedTo(parameters string) gpu.Precision {
	var arrays symbol
	for parameter := range strings.SplitSeq(strings.TrimPrefix(parameters, "("), ",") {
		pointee, _, ok := strings.Cut(parameter, "*")
		if !ok {
			continue
		}
		if opaqueParameters.match(pointee) {
			return ""
		}
		p := parser{pointee}
		arrays.args = append(arrays.args, p.symbol(1))
	}
	return cmp.Or(arrays.argumentTypes())
}
