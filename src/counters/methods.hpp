#pragma once

// The ways in which a library may run an op's matrix products, and what counters would see of each.

#include <roofline/predict.hpp>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct Method {
  ConvAlgorithm algorithm = ConvAlgorithm::unknown;
  Flops least{};      ///< executed on the pipe that multiplies
  Flops most{};       ///< with the padding of the largest usual tiles
  Bytes workspace{};  ///< what one of its kernels writes for the next, without padding
};

/// The direct way comes first. A convolution whose `algorithm` is known has only the methods of that one.
std::vector<Method> methods_of(const Op& op, const Work& needed, bool on_tensor_cores, ConvAlgorithm algorithm);

}  // namespace detail
ROOFLINE_END_NAMESPACE
