#pragma once

// The time of a flow.

#include <roofline/graph/flow.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Each stream of each device runs its nodes in order. A node waits for its inputs, for the readers of what it writes
/// over, and for the compute that was launched before it. A transfer waits only for its tensor and for the receiver's
/// link.
///
/// With `is_apart`, no device waits for another and the update is left out. That gives the time for which a
/// micro-batch holds the busiest device or link.
ROOFLINE_LAZY Schedule run_streams(const Flow<>& flow, bool is_apart) {
  constexpr std::size_t link = enum_size<Graph::Stream>;
  constexpr std::size_t streams = link + 1;
  Schedule schedule;
  schedule.starts.resize(flow.nodes.size());
  schedule.ends.resize(flow.nodes.size());
  std::vector<Seconds> ready(flow.tensors.size());
  std::vector<Seconds> read_until(flow.tensors.size());
  std::vector<Seconds> free_at(streams * flow.devices);
  for (Id i = 0; i < flow.nodes.size(); ++i) {
    const Flow<>::Node& node = flow.nodes[i];
    if (is_apart && node.pass == Graph::Pass::update) continue;
    const bool is_transfer = node.duty == Flow<>::Duty::transfer;
    Seconds& own = free_at[streams * node.device + (is_transfer ? link : static_cast<std::size_t>(node.stream))];
    if (is_transfer && is_apart) {
      own += node.time;
      continue;
    }
    Seconds start = is_transfer ? own : std::max(own, free_at[streams * node.device]);
    const auto storage = [&](Id tensor) { return flow.tensors[tensor].storage; };
    for (const Id tensor : flow.reads(node)) start = std::max({start, ready[tensor], ready[storage(tensor)]});
    for (const Id tensor : flow.writes(node))
      start = std::max({start, ready[storage(tensor)], read_until[storage(tensor)]});
    own = start + node.time;
    for (const Id tensor : flow.reads(node)) read_until[storage(tensor)] = std::max(read_until[storage(tensor)], own);
    for (const Id tensor : flow.writes(node)) ready[tensor] = ready[storage(tensor)] = own;
    schedule.starts[i] = start;
    schedule.ends[i] = own;
  }
  schedule.time = *std::max_element(free_at.begin(), free_at.end());
  return schedule;
}

/// Each micro-batch after the first adds the time of the busiest device or link.
ROOFLINE_LAZY Schedule schedule_of(const Flow<>& flow) {
  Schedule schedule = run_streams(flow, false);
  if (flow.micro_batches > 1) schedule.time += (flow.micro_batches - 1) * run_streams(flow, true).time;
  std::vector<Seconds> computing(flow.devices);
  for (const Flow<>::Node& node : flow.nodes) {
    if (node.stream != Graph::Stream::compute || node.duty == Flow<>::Duty::transfer) continue;
    computing[node.device] += (node.pass == Graph::Pass::update ? 1 : flow.micro_batches) * node.time;
  }
  schedule.exposed = std::max(schedule.time - *std::max_element(computing.begin(), computing.end()), Seconds());
  return schedule;
}

/// Times that differ only by rounding are equal, so that every machine makes the same choice.
inline bool is_shorter(Seconds time, Seconds other) { return time < (1 - 1e-9) * other; }

}  // namespace detail
ROOFLINE_END_NAMESPACE
