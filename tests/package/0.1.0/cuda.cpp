#include <roofline/cuda.hpp>

#include "pin.hpp"

namespace pinned {

using namespace roofline;

static_assert(in_order(Replay::callable, Replay::kernel));
GpuOptions pin(const GpuOptions& x) { return {x.gpu, x.warn, x.progress}; }
Telemetry pin(const Telemetry& x) {
  return {x.utilisation, x.memory_used, x.sm_clock,      x.memory_clock,    x.watts,
          x.celsius,     x.throttled,   x.ecc_corrected, x.ecc_uncorrected, x.other_processes};
}
ProfileOptions pin(const ProfileOptions& x) { return {x.gpu, x.cache, x.timed_runs, x.prepare, x.replay, x.device}; }
Profile pin(const Profile& x) { return {x.device, x.capture, x.not_counted, x.telemetry}; }
Validation pin(const Validation& x) { return {x.row, x.profile, x.comparison, x.output_error}; }
Ceiling pin(const Ceiling& x) { return {x.key, x.measured, x.datasheet, x.note, x.telemetry}; }
Ceilings pin(const Ceilings& x) { return {x.device, x.figures}; }

/// It links with no toolkit named, and starts with or without a driver.
bool finds_no_such_gpu() {
  const GpuOptions absent{1023};
  const auto launch = [] {};
  use(report_validations({}), report_validations({}, Calibration()), report_ceilings({}));
  return profile(launch, {absent}).error().code == ErrorCode::no_gpu && !validate(Copy{8, 8}, launch, {absent}) &&
         !validate_ops({}, {absent}) && !query_device(absent) && !measure_ceilings(absent);
}

}  // namespace pinned

int main() { return pinned::finds_no_such_gpu() ? 0 : 1; }
