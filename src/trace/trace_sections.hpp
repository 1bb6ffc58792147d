#pragma once

#include "trace/diagnosis.hpp"
#include "trace/verdict.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// For programs: every op, under the keys that `roofline ops` uses and some more.
Section traced_ops(const Diagnosis& diagnosis);
/// For people. The verdict's losses take their places among the ops.
Section worst_ops(const Diagnosis& diagnosis, const RunVerdict& verdict, const TracedDevices& devices, Length length);
Section kernel_classes(const Trace& trace);
Section traced_copies(const Trace& trace, const TracedDevices& devices);

/// All of the ops for programs, and those that changed most for people.
std::vector<Section> changes_from(const Trace& baseline, const Trace& trace);

}  // namespace detail
ROOFLINE_END_NAMESPACE
