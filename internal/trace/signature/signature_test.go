package signature

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	stridedCopy = "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::direct_copy_kernel_cuda(" +
		"at::Iter&)::{lambda()#3}::operator()() const::{lambda(c10::Half)#1}>(at::Iter&)::{lambda(int)#1}>(int)"
	mangledProduct = "_ZN7cutlass6KernelINS_4gemm6kernel13GemmUniversalINS1_9GemmShapeILi64ELi64ELi32EEENS_10bfloat16_tEfEEEEvNT_6ParamsE"
)

type example struct {
	signature string
	name      string // Empty where it is the signature.
	precision gpu.Precision
	traits    gpu.Traits
}

var examples = map[gpu.KernelClass][]example{
	gpu.MatrixProduct: {
		{"gemm", "", "", 0},
		{"matmul_16x16(float*, float const*, int)", "matmul_16x16", gpu.FP32, 0},
		{"gemm(float*, void const*)", "gemm", "", 0},
		{"maxwell_sgemm_64x64_nt", "", gpu.FP32, 0},
		{"volta_h884gemm_64x64_nn", "", gpu.FP16, 0},
		{"ampere_dgemm_64x16_nn", "", gpu.FP64, gpu.FewRows},
		{"nvjet_hsh_64x8_64x16_TNT", "", gpu.FP16, gpu.FewRows},
		{"nvjet_sm100_ootst_128x128_256x7_TNT", "", gpu.FP4, 0},
		{"sm89_xmma_gemm_e4m3bf16_f32_tn_tilesize64x64x16_stage4_execute_kernel", "sm89_xmma_gemm_e4m3bf16_f32_tn_tilesize64x64x16", gpu.FP8, 0},
		{"void cutlass::Kernel2<cutlass_80_s1688gemm_64x64_16x4_align2>(T1::Params)", "cutlass_80_s1688gemm_64x64_16x4_align2", gpu.TF32, gpu.Unaligned},
		{"cutlass_80_tensorop_f16_s16816gemm_64x64_align4", "", gpu.FP16, gpu.Unaligned},
		{"cutlass_80_tensorop_s1688bf16gemm_64x64_align4", "", gpu.BF16, 0},
		{"cutlass_80_simt_sgemm_64x64_8x5_align1", "", gpu.FP32, 0},
		{"cutlass3x_sm90_tensorop_s64x16x16gemm_bf16_128x128x64_align8", "", gpu.BF16, 0},
		{"void cutlass::device_kernel<enable_sm90_or_later<cutlass::gemm::kernel::GemmUniversal<CollectiveMma<Mainloop<tuple<C<2>, C<1>, C<1> > >, " +
			"tuple<C<64>, C<16>, C<128> >, float_e4m3_t, float> > > >(Params)", "gemm::GemmUniversal", gpu.FP8, gpu.FewRows},
		{"std::enable_if<!(true), void>::type internal::gemvx::kernel<int, float, __half>(P)", "gemvx::kernel", gpu.FP16, gpu.FewRows},
		{"void mul_mat_vec_q<(ggml_type)12, 1>(void const*, float*)", "mul_mat_vec_q", "", gpu.FewRows},
		{"void marlin::Marlin<__half, 1125899906843648l, 256, 1, 8>(int4 const*)", "marlin::Marlin", gpu.FP16, gpu.FewRows},
		{"void deep_gemm::fp8_wgrad_gemm_kernel<128u>(float*)", "deep_gemm::fp8_wgrad_gemm_kernel", gpu.FP8, 0},
		{"fused_moe_kernel", "", "", 0},
		{"triton_tem_fused_addmm_convolution_3", "", "", gpu.Compiled},
		{"gemm_fusion_dot.2", "", "", gpu.Compiled},
		{mangledProduct, "gemm::GemmUniversal", gpu.BF16, 0},
	},
	gpu.Convolution: {
		{"turing_s1688cudnn_fp16_256x64_relu", "", gpu.FP16, 0},
		{"void precomputed_convolve_sgemm<__half, 512>(int, float)", "precomputed_convolve_sgemm", gpu.FP16, 0},
		{"void fft2d_r2c_32x32<float, false>(float2*)", "fft2d_r2c_32x32", gpu.FP32, 0},
		{"void xmma_cudnn::gemm::kernel<xmma_cudnn::implicit_gemm::fprop::Kernel_traits<Volta_hmma_fp32_traits<float>>>(T1)",
			"implicit_gemm::fprop::Kernel_traits", gpu.FP16, 0},
		{"void cutlass::Kernel<cutlass::conv::kernel::ImplicitGemmConvolution<Conv2dDgradIterator<tfloat32_t>>>(T1)",
			"conv::ImplicitGemmConvolution (dgrad)", gpu.TF32, 0},
	},
	gpu.Attention: {
		{"fmha_cutlassF_f32_aligned_32x128(Kernel<float>::Params)", "fmha_cutlassF_f32_aligned_32x128", gpu.FP32, 0},
		{"cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_1", "", "", 0},
		{"void flash_fwd_splitkv_kernel<Traits<true, half_t>, true>(P)", "flash_fwd_splitkv_kernel", gpu.FP16, 0},
		{"void flash_fwd_splitkv_kernel<Traits<(bool)1, half_t>, (bool)0>(P)", "flash_fwd_splitkv_kernel", gpu.FP16, gpu.FewRows},
		{"void vllm::paged_attention_v1_kernel<unsigned short, 128>(float)", "vllm::paged_attention_v1_kernel", "", gpu.FewRows},
		{"void BatchPrefillWithPagedKVCacheKernel<KernelTraits<(MaskMode)0, 16u, __half>>(P)", "BatchPrefillWithPagedKVCacheKernel", gpu.FP16, gpu.FewRows},
		{"triton_tem_fused_flex_attention_0", "", "", gpu.Compiled},
	},
	gpu.Elementwise: {
		{"add", "", "", 0},
		{"vectorAdd(double const*, double*, gemm_params)", "vectorAdd", gpu.FP64, 0},
		{"void at::native::vectorized_elementwise_kernel<4, AUnaryFunctor<c10::BFloat16, MulFunctor<float> >, std::array<char*, 2ul> >(int)",
			"elementwise MulFunctor", gpu.BF16, 0},
		{"void unrolled_elementwise_kernel<direct_copy_kernel_cuda(I&)::{lambda(float)#1}, memory::LoadWithCast<1> >(int)",
			"elementwise direct_copy_kernel_cuda (cast)", gpu.FP32, 0},
		{"void multi_tensor_apply_kernel<TensorListMetadata<2>, UnaryOpFunctor<float, 2>, Sqrt<float> >(T)",
			"multi_tensor_apply UnaryOpFunctor Sqrt", gpu.FP32, gpu.ManyTensors},
		{"void multi_tensor_apply_kernel<FusedOptimizerTensorListMetadata<4>, FusedAdamMathFunctor<float, 4> >(T)",
			"multi_tensor_apply FusedAdamMathFunctor", gpu.FP32, gpu.FusedOptimizer},
		{"void rotary_embedding_kernel<c10::Half, true>(long)", "rotary_embedding_kernel", gpu.FP16, 0},
		{"void Eigen::internal::EigenMetaKernel<TensorEvaluator<TensorCwiseBinaryOp<scalar_sum_op<float> >, GpuDevice>, long>(T)",
			"Eigen::EigenMetaKernel<scalar_sum_op>", gpu.FP32, 0},
		{"triton_poi_fused_all_reduce_convolution_mm_1", "", "", gpu.Compiled},
		{"loop_select_fusion_2", "", "", gpu.Compiled},
	},
	gpu.Reduction: {
		{"void softmax_warp_forward<float, 7, false, true>(float*)", "softmax_warp_forward", gpu.FP32, gpu.Softmax},
		{"void softmax_warp_forward<float, 7, true, false>(float*)", "softmax_warp_forward (log)", gpu.FP32, 0},
		{"void cunn_SoftMaxForward<4, float, LogSoftMaxForwardEpilogue>(float*)", "cunn_SoftMaxForward<LogSoftMaxForwardEpilogue>", gpu.FP32, 0},
		{"void cudnn::pooling_fw_4d_kernel<__half, float>(T)", "cudnn::pooling_fw_4d_kernel", gpu.FP16, 0},
		{"void multi_tensor_apply_kernel<LpNormFunctor<float> >(T)", "multi_tensor_apply LpNormFunctor", gpu.FP32, 0},
		{"block_all_reduce_sum", "", "", 0},
		{"triton_per_fused__softmax_4", "", "", gpu.Compiled | gpu.Softmax},
		{"triton_red_fused__log_softmax_4", "", "", gpu.Compiled},
		{"input_reduce_fusion", "", "", gpu.Compiled},
	},
	gpu.LayoutChange: {
		{stridedCopy, "elementwise direct_copy_kernel_cuda", gpu.FP16, 0},
		{"void cudnn::ops::nhwcToNchwKernel<__half, float>(T)", "cudnn::nhwcToNchwKernel", gpu.FP16, gpu.ChannelOrder},
		{"reshape_and_cache_flash_kernel", "", "", 0},
	},
	gpu.Lookup: {
		{"small_gather", "", "", 0},
		{"split_embedding_backward_adam_kernel", "", "", 0},
		{"void _scatter_gather_elementwise_kernel<64, _cuda_scatter_gather_internal_kernel<false, float>::operator()<TensorAssign>(I&)::{lambda(int)#1}>(int)",
			"scatter_gather TensorAssign (gather)", gpu.FP32, 0},
	},
	gpu.Collective: {
		{"ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(Args<4096ul>)", "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL", "", 0},
		{"void vllm::cross_device_reduce_1stage<__half, 2>(T)", "vllm::cross_device_reduce_1stage", "", 0},
		{"void deep_ep::intranode::dispatch<8>(int4*)", "deep_ep::intranode::dispatch", "", 0},
	},
	gpu.OtherKernel: {
		{"", "", "", 0},
		{"(CUDA graph)", "", "", 0},
		{"_Z", "", "", 0},
		{"_Z4stepPfi", "step", "", 0},
		{"step(float*, gemm_params, ncclComm*)", "step", "", 0},
		{"void step<float, Softmax>(float*)", "step<Softmax>", "", 0},
		{"void kernel<float, 4>(float*)", "kernel", "", 0},
		{"void fbgemm_gpu::lengths_range<int>(int*)", "fbgemm_gpu::lengths_range", "", 0},
		{"void deep_ep::layout::get_dispatch_layout<8>(int*)", "deep_ep::layout::get_dispatch_layout", "", 0},
		{"fusion.12", "", "", gpu.Compiled},
		{"triton_", "", "", gpu.Compiled},
	},
}

func TestRead(t *testing.T) {
	for class, ofClass := range examples {
		for _, e := range ofClass {
			got := Read(e.signature)
			assert.Equal(t, cmp.Or(e.name, e.signature), got.Name, e.signature)
			assert.Equal(t, gpu.KernelKind{Class: class, Precision: e.precision, Traits: e.traits}, got.KernelKind, e.signature)
		}
	}
}

func TestFunctionIsTheOuterOne(t *testing.T) {
	assert.Equal(t, "elementwise_kernel", Read(stridedCopy).Function)
	assert.Equal(t, "Kernel", Read(mangledProduct).Function)
	assert.Equal(t, "scale", Read("void (anonymous namespace)::scale<float>(float*)").Function)
}

func TestBothProfilersGiveOneKernel(t *testing.T) {
	for torch, nsys := range map[string]string{
		stridedCopy: "void at::native::elementwise_kernel<(int)128, (int)2, void at::native::gpu_kernel_impl_nocast<at::native::direct_copy_kernel_cuda(" +
			"at::Iter &)::[lambda() (instance 3)]::operator ()() const::[lambda(c10::Half) (instance 1)]>(at::Iter &)::[lambda(int) (instance 1)]>(int, T3)",
		"void (anonymous namespace)::softmax_warp_forward<float, 4, true>(float*)":       "void <unnamed>::softmax_warp_forward<float, (int)4, (bool)1>(T1 *)",
		"std::enable_if<((8)>(0)), void>::type rms_norm<c10::Half, 8>(int)":              "std::enable_if<T2>(int)0, void>::type rms_norm<c10::Half, (int)8>(int)",
		"void act_and_mul<float, &(float vllm::silu<float>(float const&)), true>(float)": "void act_and_mul<float, &vllm::silu<float>, (bool)1>(T1)",
	} {
		assert.Equal(t, Read(torch), Read(nsys))
	}
}

func TestCutOffSignature(t *testing.T) {
	assert.Equal(t, "elementwise direct_copy_kernel_cuda", Read(stridedCopy[:strings.Index(stridedCopy, "Iter")]).Name)
	assert.Equal(t, gpu.KernelKind{Class: gpu.MatrixProduct, Precision: gpu.BF16}, Read(mangledProduct[:strings.Index(mangledProduct, "fEE")]).KernelKind)
	for _, ofClass := range examples {
		for _, e := range ofClass {
			for n := range len(e.signature) {
				requireSound(t, e.signature[:n])
			}
		}
	}
}

func TestHugeSignature(t *testing.T) {
	for _, piece := range []string{"kernel<", "a::", "(", "a<b,", "{lambda(", "é", "\xff", "1aI", "P", "S_"} {
		for _, start := range []string{"", "void f<", "_Z1fI"} {
			for _, size := range []int{maxMangled - 10, 1 << 20} {
				began := time.Now()
				requireSound(t, start+strings.Repeat(piece, size/len(piece)))
				assert.Less(t, time.Since(began), 5*time.Second, start+piece)
			}
		}
	}
}

// Each argument here names the one before it twice, so the demangled text doubles with each.
func TestMangledNameThatExplodes(t *testing.T) {
	arguments := "1a"
	for i := range int64(60) {
		previous := "S" + strings.ToUpper(strconv.FormatInt(i, 36)) + "_"
		arguments += "S_I" + previous + previous + "E"
	}
	for _, ending := range []string{"Evv", "EvT_", "EvDpT_"} {
		requireSound(t, "_Z1fI"+arguments+ending)
	}
}

func FuzzRead(f *testing.F) {
	for _, ofClass := range examples {
		for _, e := range ofClass {
			f.Add(e.signature)
		}
	}
	f.Fuzz(requireSound)
}

func requireSound(t *testing.T, signature string) {
	k := Read(signature)
	for _, name := range []string{k.Name, k.Function} {
		require.True(t, utf8.ValidString(name) && len(name) <= maxName, "%q", name)
	}
	require.Contains(t, examples, k.Class)
	require.False(t, k.Class == gpu.OtherKernel && k.Precision != "", signature)
}

func BenchmarkRead(b *testing.B) {
	for b.Loop() {
		Read(stridedCopy)
	}
}
