#pragma once

// What the fake GPU's counters see of a kernel. It starts from the launch's own arguments, and applies the effects that
// published counters show. It uses nothing of the model, which it is there to test.

#include <map>
#include <string>
#include <string_view>

namespace fake {

struct Activity {
  double read = 0;  ///< bytes from DRAM
  double written = 0;
  double loaded = 0;  ///< by the SMs, which is more where blocks share their operands
  double tensor_flops = 0;
  double fp32_flops = 0;
};

/// Of one of our own kernels.
Activity activity_of(std::string_view kernel, double blocks, const void* arguments);

/// Of a library's matrix product, on tiles of 128 x 256.
Activity activity_of_product(double m, double n, double k, double element_bytes);

std::map<std::string, double> counters_of(const Activity& activity);

/// At nine tenths of an H100's bandwidth, or seven tenths of its peak.
double nanoseconds_of(const Activity& activity);

}  // namespace fake
