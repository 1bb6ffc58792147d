#pragma once

#include <roofline/counters.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// `compare`, for an op of which more is known than its cache, such as its algorithm.
Comparison compare_under(const Device& device, const Op& op, const std::vector<KernelCounters>& kernels,
                         Conditions conditions, Bandwidth measured_bandwidth = {});

}  // namespace detail
ROOFLINE_END_NAMESPACE
