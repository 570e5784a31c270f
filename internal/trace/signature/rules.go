package signature

import "github.com/gpuwhy/gpuwhy/internal/gpu"

// These tables match the words of a name (see words), unless they say otherwise.
var (
	collectives = anyOf(`_nccl _rccl_ _nvshmem _msccl _all_reduce _allreduce _all_gather _allgather _reduce_scatter _reducescatter
		_all_to_all _alltoall _all_2_all _a_2_a_ _multimem_ _cross_device_reduce userbuffers _symmetric_memory_
		_deep_ep_ _ep_internode_ _ep_intranode_ ^_internode_ ^_intranode_`)
	localToOneGPU = anyOf("_block_all_reduce _warp_all_reduce _dispatch_layout_")

	optimizers    = anyOf("_adam _lamb_ _sgd _adagrad _adadelta _novo_grad _rms_prop _rmsprop _lion_ _optimizer _apply_momentum _apply_gradient_descent")
	softmaxes     = anyOf("softmax _soft_max_")
	lossSoftmaxes = anyOf("_log_softmax _log_soft_max logsoftmax _entropy xentropy _nll_")
	decoding      = anyOf(`_decod _paged_attention_ _masked_multihead_ _mmha_ _xqa_ _kernel_mha_ _for_gen_ _single_query_ _attn_vec_ _attn_ext_vec_
		_splitkv_combine_ _splitkv_mla_ _fwd_mla_ _kernel_stage_ _unified_attention_3_d_`)

	// libraries are the namespaces, as spelled, that hold more than their name says.
	libraries = anyOf("fbgemm deep_gemm")
	// copies are PyTorch's functors, as spelled, that copy a tensor.
	copies = anyOf("^direct_copy_kernel ^copy_device_to_device ^copy_kernel")

	compiled = anyOf("^_fusion_ ^_wrapped_ ^_nvfuser_ ^_myl_ ^_generated_native_pointwise_ ^_tvmgen_")
	// xlaKinds start the names of XLA's fusions, such as "loop_add_fusion".
	xlaKinds = anyOf("^_loop_ ^_input_ ^_gemm_fusion_")
)

// rules are in order: a name has the words of its epilogue and its helpers too, as in "gemm_relu".
var rules = []rule{
	// Generic kernels, whatever their functor.
	{gpu.Lookup, 0, anyOf("_index_elementwise_ _scatter_gather_")},
	{gpu.Elementwise, gpu.ManyTensors, anyOf("_multi_tensor_")},
	{gpu.Elementwise, 0, anyOf("_elementwise_kernel_ _eigen_meta_kernel_")},

	{gpu.LayoutChange, gpu.ChannelOrder, anyOf("nchw_to_nhwc nhwc_to_nchw nchw_2_nhwc nhwc_2_nchw ncdhw_to_ndhwc ndhwc_to_ncdhw nchwtonhwc nhwctonchw")},
	{gpu.LayoutChange, 0, anyOf("_and_cache_ _repack_ _kv_buffer_ _append_paged_ _add_padding_")},
	{gpu.Attention, 0, anyOf("fmha _sdpa_ _flash_fwd_ _flash_bwd_ _flash_attn_ _flash_attention_")},
	{gpu.Reduction, 0, append(anyOf("_topk _top_k_ _top_p_ _moe_softmax_ _sampling_"), lossSoftmaxes...)},
	{gpu.Reduction, gpu.Softmax, softmaxes},
	{gpu.Elementwise, 0, anyOf("_rope_ _rotary_ _upsample_ _attention_mask_ _attn_mask_")},
	{gpu.Attention, 0, anyOf(`_attention_ _attn_ _flash_ _mha_ _mmha_ _xqa_ _mla_decode_ _batch_prefill_ _batch_decode_ _single_prefill_
		_single_decode_ _merge_state _length_merge_ ^_fwd_kernel_stage_ ^_fwd_grouped_kernel_stage_`)},

	{gpu.Convolution, 0, anyOf(`_conv_ convol _implicit_gemm winograd _depthwise_ _im_2_col _col_2_im _vol_2_col _col_2_vol _cask_cudnn_
		_scudnn_ _hcudnn_ _dcudnn_ _icudnn_ 884_cudnn_ 1688_cudnn_ 816_cudnn_
		^_fft_1_d_r_2_c_ ^_fft_1_d_c_2_r_ ^_fft_2_d_r_2_c_ ^_fft_2_d_c_2_r_ ^_fft_3_d_r_2_c_ ^_fft_3_d_c_2_r_
		_regular_fft_pad_ _regular_fft_clip_ _mult_and_sum_complex_ _flip_filter_`)},
	{gpu.MatrixProduct, gpu.FewRows, anyOf("gemv _gemm_sn_ _mat_vec matvec _matrix_vector_ _skinny_ _tinygemm _router_gemm_ spmv csrmv symv")},
	{gpu.MatrixProduct, 0, anyOf(`gemm matmul _mat_mul _mul_mat_ _matrix_mul matrixmul _matrix_product_ _mm_ _bmm_ _addmm_ ^_nvjet_ ^_cijk_
		_marlin_ _machete_ _fused_moe_kernel_ _split_kreduce_ _reduce_split_k_ syrk herk trsm trmm spmm csrmm sddmm _eigen_contraction_`)},
	{gpu.Convolution, 0, anyOf("fprop dgrad wgrad")}, // After the products, since linear layers have these passes too.

	// Solvers and transforms fit no class, though their names have the words below.
	{gpu.OtherKernel, 0, anyOf("fft getrf potrf geqr gesvd syev sytrd larf laswp")},

	{gpu.Lookup, 0, anyOf("_embedding")}, // FBGEMM's name their optimizer.
	{gpu.Elementwise, gpu.FusedOptimizer, optimizers},
	{gpu.Reduction, 0, anyOf(`norm_ _normaliz _bn_ _ln_ _gamma_beta_ _grad_gamma_ _cu_compute_grad_input_ _moments_ _welford _pool_ pooling_ maxpool avgpool
		reduc _scan_ cumsum sort _histogram _argmax _argmin _nrm_2_ _moe_align_ _device_select_ _device_compact_`)},
	{gpu.Lookup, 0, anyOf("_gather_ _scatter_ _index_select_ _index_func_ _index_put_ _indexing_ _lookup_ _get_rows_ _set_rows_ _cupy_take_ _compute_grad_weight")},
	{gpu.Elementwise, 0, anyOf(`_elementwise _element_wise_ _elem_wise_ _eltwise _pointwise _unary_ _binary_op _bin_bcast_ _op_tensor_ _activation _act_and_mul_
		relu _gelu _silu _swiglu _geglu _sigmoid _tanh _dropout _cast_ _quant _dequant _for_each_ _parallel_for_agent_ _lstm_cell_ _gru_cell_`)},
	{gpu.LayoutChange, 0, anyOf(`transpose _permute _swap_dimension_ _shuffle_in_tensor_ _cat_ _concat _copy_ _cpy_ memcpy _pad_ _slice_ _roll_
		_convert_tensor_ _tensor_transform_`)},
	{gpu.Reduction, 0, anyOf("_sum_ _mean_ _dot_ _cupy_max_ _cupy_min_")},
	{gpu.Elementwise, 0, anyOf(`_add_ _sub_ _subtract_ _mul_ _multiply_ _div_ _divide_ _sqrt_ _exp_ _abs_ _clamp_ _scal_ _scale_ _bias_ _fill_ _convert_
		axpy axpby vecadd vectoradd _triad_ memset _set_tensor_ _triu_tril_ _gpu_dt_`)},
}

var multiTensorRules = []rule{
	{gpu.Elementwise, gpu.FusedOptimizer, optimizers},
	{gpu.Reduction, 0, anyOf("norm_")},
}

var eigenRules = []rule{
	{gpu.Reduction, 0, anyOf("_reduction_op_ _reducer_")},
	{gpu.Elementwise, 0, anyOf("_scalar_")},
	{gpu.LayoutChange, 0, anyOf("_shuffling_op_ _slicing_op_ _padding_op_ _concatenation_op_")},
}

// Inductor's kernels, and the products that XLA writes in Triton.
var (
	inductorRules = []rule{
		{gpu.Elementwise, 0, anyOf("^_triton_poi_ ^_triton_for_")},
		{gpu.Reduction, 0, anyOf("^_triton_red_ ^_triton_per_ ^_triton_spl_ ^_triton_mix_")},
		{gpu.MatrixProduct, 0, anyOf("^_triton_tem_ ^_triton_gemm_dot_")},
		{gpu.OtherKernel, 0, anyOf("^_triton_unk_ ^_triton_0_")},
	}
	inductorProducts = anyOf("_mm_ _bmm_ _addmm_")
	// inductorTemplates are those that are no product. They share its prefix.
	inductorTemplates = []rule{
		{gpu.Attention, gpu.FewRows, anyOf("_flex_decoding_")},
		{gpu.Attention, 0, anyOf("_flex_attention_")},
		{gpu.Convolution, 0, anyOf("_convolution_")},
	}
)
