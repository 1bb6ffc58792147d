#pragma once

#include <roofline/detail/prologue.hpp>

#include <optional>
#include <roofline/enum.hpp>
#include <roofline/units.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// `warm`: the operands stay in L2 as far as they fit.
enum class Cache { cold, warm };

/// How a time is taken: the kernel's own duration, replayed in a CUDA graph, or with host dispatch.
enum class Timing { kernel, graph, eager };

/// Who wrote the kernel. `usual` is a good current library for that op and GPU.
enum class KernelLibrary {
  usual,
  aiter,
  aotriton,
  ck,
  cublas,
  cudnn,
  cutlass,
  deepgemm,
  fa2,
  fa3,
  fa4,
  flashinfer,
  hipblaslt,
  marlin,
  miopen,
  nccl,
  pytorch,
  sarathi,
  sglang,
  triton,
  trtllm,
  trtllm_gen,
  trtllm_plugin,
  vllm
};

/// A GEMM has a letter for its input and one for its weight: N if row-major, T if transposed. A linear layer is NT,
/// which is also what `usual` means. The others say where a convolution's channels are.
enum class OperandLayout { usual, nn, nt, tn, tt, channels_first, channels_last };

/// `im2col` stands for any explicit GEMM.
enum class ConvAlgorithm { unknown, implicit, im2col, winograd, fft, direct };

template <>
struct detail::Names<Cache> {
  static constexpr auto list = name_list("cold", "warm");
};

template <>
struct detail::Names<Timing> {
  static constexpr auto list = name_list("kernel", "graph", "eager");
};

template <>
struct detail::Names<KernelLibrary> {
  static constexpr auto list =
      name_list("usual", "aiter", "aotriton", "ck", "cublas", "cudnn", "cutlass", "deepgemm", "fa2", "fa3", "fa4",
                "flashinfer", "hipblaslt", "marlin", "miopen", "nccl", "pytorch", "sarathi", "sglang", "triton",
                "trtllm", "trtllm-gen", "trtllm-plugin", "vllm");
};

template <>
struct detail::Names<OperandLayout> {
  static constexpr auto list = name_list("usual", "NN", "NT", "TN", "TT", "channels_first", "channels_last");
};

template <>
struct detail::Names<ConvAlgorithm> {
  static constexpr auto list = name_list("unknown", "implicit", "im2col", "winograd", "fft", "direct");
};

/// How an op is run and timed. None of these changes its work, and only `cache` changes its floor.
struct Conditions {
  Timing timing = Timing::kernel;
  Cache cache = Cache::cold;
  std::optional<Seconds> measured{};
  KernelLibrary library = KernelLibrary::usual;
  OperandLayout layout = OperandLayout::usual;
  ConvAlgorithm algorithm = ConvAlgorithm::unknown;
  bool contiguous = true;  ///< false if an input is strided, broadcast, or converted as it is loaded
  bool quantise = false;   ///< the time includes casting a GEMM's input from bf16
  /// The time includes writing the new keys and values to a cache. By default it does, unless `timing` is `kernel`.
  std::optional<bool> appends{};
  bool epilogue = false;  ///< it runs at the end of the kernel before it, and so has no launch
};

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
