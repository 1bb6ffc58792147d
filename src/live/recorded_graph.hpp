#pragma once

#include <roofline/graph.hpp>
#include <roofline/pytorch.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What a recording knows of a storage beyond its calls.
struct RecordedStorage {
  Bytes size;  ///< 0 if no op on the tensors' own device touched it
  bool is_from_outside = false;
  std::optional<std::string> resident_name;  ///< of a parameter or a buffer
  std::optional<std::int64_t> gradient;
};

/// A graph that the functions of graph.hpp take, with a node for each op of the calls' report. `storages` are by id.
/// An op that runs as many kernels in a row has its time on this device as its `measured` one.
Graph recorded_graph(const std::vector<TorchCall>& calls, const std::vector<RecordedStorage>& storages,
                     const ReportOptions& on);

}  // namespace detail
ROOFLINE_END_NAMESPACE
