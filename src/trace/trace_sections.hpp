#pragma once

#include "trace/diagnosis.hpp"

namespace roofline::detail {

/// For programs: every op, under the keys that `roofline ops` uses and some more.
Section traced_ops(const Diagnosis& diagnosis, const std::optional<Device>& device);
Section worst_ops(const Diagnosis& diagnosis);
Section traced_copies(const Trace& trace, const std::optional<Device>& device);

/// All of the ops for programs, and those that changed most for people.
std::vector<Section> changes_from(const Trace& baseline, const Trace& trace);

}  // namespace roofline::detail
