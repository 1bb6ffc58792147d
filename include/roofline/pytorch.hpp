#pragma once

// Places the ops of a running PyTorch program, from their names and shapes alone. Link roofline::analysis.

#include <roofline/detail/prologue.hpp>

#include <cstdint>
#include <roofline/report.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE

/// One argument or result of an op, as PyTorch's profiler writes it. What does not apply is empty.
struct TorchArgument {
  std::vector<std::int64_t> shape{};
  std::vector<std::int64_t> strides{};
  std::vector<std::vector<std::int64_t>> members{};  ///< the shapes in a list of tensors
  std::string type{};   ///< of a tensor or a list of them: `tensor.dtype().name()`, such as "c10::BFloat16"
  std::string value{};  ///< of anything else, such as "True" or "[1, 1]"
  /// An id for the storage of a tensor, or of each member of a list; empty if unknown. A view has the id of its base,
  /// and no id is used for two storages in one recording.
  std::vector<std::int64_t> storages{};
  std::int64_t offset = 0;  ///< of a tensor in its storage, in elements; it tells one slice from another
  bool is_kept = false;     ///< of a result: the program still holds it when the recording ends
};

/// One call of an op that the dispatcher does not split into others.
struct TorchCall {
  std::string name{};  ///< such as "aten::mm", without the overload
  /// In the order of the op's schema. A collective has one more, whose type is "ranks" and whose value is their count.
  std::vector<TorchArgument> arguments{};
  std::vector<TorchArgument> results{};  ///< with the tensors that it changes in place
  std::string module{};                  ///< such as "Model.layers.0"; each dot ends the name of a module around it
  bool tf32 = false;                     ///< an fp32 product may use the tensor cores
  double live_bytes = 0;                 ///< of all the tensors that are alive just after the call; 0 if unknown
  bool recomputed = false;               ///< a checkpoint runs it again in the backward pass
  bool backward = false;                 ///< autograd runs it
  bool is_one_pass = false;              ///< its op has the tag `pointwise`, `reduction` or `view_copy`
};

/// Each call's bound and time on the one device in `options`, totals by module, hints, and the ops that
/// have no formula. Views and allocations are left out. With `compiled`, it reports the kernels that torch.compile
/// would make of the calls.
Result<Report> report_torch_calls(const std::vector<TorchCall>& calls, const ReportOptions& options,
                                  bool compiled = false);

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
