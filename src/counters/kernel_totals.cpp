#include "counters/kernel_totals.hpp"

#include "base/sums.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

void add_counts(Counted& sum, const Counted& part) {
  add_known(sum.time, part.time);
  add_known(sum.tensor_flops, part.tensor_flops);
  for (const DType dtype : all<DType>()) add_known(sum.vector_flops[dtype], part.vector_flops[dtype]);
  for (const Level level : all<Level>()) add_known(sum.bytes[level], part.bytes[level]);
}

}  // namespace

KernelTotals totals_of(const Device& device, const std::vector<KernelCounters>& kernels) {
  // One kernel's tensor work shows that the op's type is among the counters, so the others' zeros can be believed.
  const bool counts_own_type =
      std::ranges::any_of(kernels, [](const KernelCounters& k) { return counted(k.metrics).tensor_flops > Flops(); });
  KernelTotals sum;
  Seconds most_compute_time;
  for (const KernelCounters& kernel : kernels) {
    Counted counts = counted(kernel.metrics);
    const CountedPlacement placement = place_counted(device, kernel.metrics);
    if (counts_own_type && !counts.tensor_flops && has_tensor_counters(kernel.metrics)) counts.tensor_flops = Flops();
    sum.compute_time += placement.compute_time;
    most_compute_time += placement.most_compute_time;
    if (&kernel == &kernels.front()) {
      sum.counts = counts;
      sum.dram_writes = counted_dram_writes(kernel.metrics);
    } else {
      add_counts(sum.counts, counts);
      add_known(sum.dram_writes, counted_dram_writes(kernel.metrics));
    }
  }
  sum.has_main_flops = counts_own_type ? sum.counts.tensor_flops.has_value()
                                       : total_flops(sum.counts) && is_most_of(sum.compute_time, most_compute_time);
  return sum;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
