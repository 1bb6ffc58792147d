#include <roofline/counters.hpp>
#include <roofline/io.hpp>
#include <roofline/pytorch.hpp>
#include <roofline/trace.hpp>

#include "pin.hpp"

namespace pinned_0_3 {

using namespace roofline;

TorchArgument pin(const TorchArgument& x) {
  return {x.shape, x.strides, x.members, x.type, x.value, x.storages, x.offset, x.is_kept};
}
TorchCall pin(const TorchCall& x) {
  return {x.name, x.arguments, x.results, x.module, x.tf32, x.live_bytes, x.recomputed, x.backward, x.is_one_pass};
}
TracedOp pin(const TracedOp& x) {
  return {x.name,  x.shapes, x.kernel,      x.basis,      x.op,    x.inferred, x.has_aligned_rows,
          x.count, x.time,   x.launch_gaps, x.conditions, x.lacks, x.device};
}
TracedCopy pin(const TracedCopy& x) { return {x.name, x.count, x.bytes, x.time, x.device}; }
TraceReadOptions pin(const TraceReadOptions& x) { return {x.warn, x.progress, x.shapes_from}; }

void name_members(const Comparison& comparison) { use(comparison.work_verdict, comparison.near_roof); }

bool reports(const std::filesystem::path& examples) {
  TraceReadOptions options;
  options.shapes_from = {examples / "graph_capture.json"};
  return read_trace(examples / "graph_replay.json", options) && report_torch_calls({}, {{*load_device("l4")}}, true);
}

}  // namespace pinned_0_3

int main(int argc, char** argv) { return argc > 1 && pinned_0_3::reports(argv[1]) ? 0 : 1; }
