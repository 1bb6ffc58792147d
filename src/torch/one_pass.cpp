// The ops that have no formula, but read each of their tensors once and write their results, with little arithmetic.

#include "torch/rules.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail::rules {

bool is_one_pass(std::string_view name, bool is_tagged) {
  static const auto names = set_of_names(
      // activations and losses
      "_add_relu _prelu_kernel _prelu_kernel_backward glu glu_backward hardshrink_backward softshrink_backward "
      "log_sigmoid_backward rrelu_with_noise rrelu_with_noise_backward binary_cross_entropy_with_logits huber_loss "
      "huber_loss_backward soft_margin_loss soft_margin_loss_backward multi_margin_loss multi_margin_loss_backward "
      "_masked_softmax _masked_softmax_backward _thnn_fused_gru_cell _thnn_fused_gru_cell_backward "
      "_thnn_fused_lstm_cell _thnn_fused_lstm_cell_backward_impl "
      // reductions and scans
      "_aminmax trace _is_all_true _is_any_true dist vdot cummax cummin logcumsumexp _logcumsumexp renorm histc "
      "bincount nonzero nonzero_static segment_reduce _weight_norm_interface _weight_norm_interface_backward "
      "batch_norm_gather_stats batch_norm_gather_stats_with_counts batch_norm_update_stats unique_consecutive "
      // rearrangements
      "_conj_physical index_fill _chunk_cat _stack _reshape_copy _pack_padded_sequence as_strided_scatter "
      "diagonal_scatter diagonal_backward diag_embed block_diag unfold_backward im2col col2im pixel_shuffle "
      "pixel_unshuffle channel_shuffle native_channel_shuffle rot90 repeat_interleave masked_scatter "
      "masked_scatter_backward masked_select lu_unpack complex polar addr linalg_cross affine_grid_generator "
      "reflection_pad3d replication_pad3d reflection_pad1d_backward reflection_pad2d_backward "
      "reflection_pad3d_backward replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward "
      "max_unpool2d max_unpool3d fractional_max_pool2d fractional_max_pool3d "
      // quantisation and mixed precision
      "fake_quantize_per_tensor_affine_cachemask fake_quantize_per_channel_affine_cachemask "
      "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams _fake_quantize_learnable_per_tensor_affine "
      "_fake_quantize_learnable_per_channel_affine _amp_update_scale "
      // new tensors
      "logspace range tril_indices triu_indices hann_window hamming_window blackman_window bartlett_window "
      "kaiser_window fft_fftfreq fft_rfftfreq cauchy geometric log_normal normal_functional");
  return is_tagged || names.contains(name);
}

Op one_pass(CallReader& call) {
  if (call.op.results.empty()) throw NotRecorded();
  return streaming(call.listed_bytes());
}

}  // namespace detail::rules
ROOFLINE_END_NAMESPACE
