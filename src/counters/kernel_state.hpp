#pragma once

#include "counters/causes.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What people are told first of a kernel. It goes on from "The kernel", and may have further sentences.
std::string kernel_state(const Counted& counts, const CountedPlacement& placement, const KernelDiagnosis& diagnosis);

}  // namespace detail
ROOFLINE_END_NAMESPACE
