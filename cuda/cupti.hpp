#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include "library.hpp"

namespace roofline::detail {

/// A parameter struct of CUPTI, zeroed, with its size set.
#define ROOFLINE_PARAMS(Type) with_struct_size<Type##_Params>(Type##_Params_STRUCT_SIZE)

template <class Params>
Params with_struct_size(std::size_t size) {
  Params params{};
  params.structSize = size;
  return params;
}

struct Cupti {
  Cupti();
  Cupti(const Cupti&) = delete;
  Cupti& operator=(const Cupti&) = delete;

  Library library;
  ROOFLINE_CALL(cuptiSubscribe);
  ROOFLINE_CALL(cuptiUnsubscribe);
  ROOFLINE_CALL(cuptiActivityRegisterCallbacks);
  ROOFLINE_CALL(cuptiActivityEnable);
  ROOFLINE_CALL(cuptiActivityDisable);
  ROOFLINE_CALL(cuptiActivityFlushAll);
  ROOFLINE_CALL(cuptiActivityGetNextRecord);
  ROOFLINE_CALL(cuptiActivityGetNumDroppedRecords);

  ROOFLINE_CALL(cuptiProfilerHostInitialize);
  ROOFLINE_CALL(cuptiProfilerHostDeinitialize);
  ROOFLINE_CALL(cuptiProfilerHostGetBaseMetrics);
  ROOFLINE_CALL(cuptiProfilerHostConfigAddMetrics);
  ROOFLINE_CALL(cuptiProfilerHostGetConfigImageSize);
  ROOFLINE_CALL(cuptiProfilerHostGetConfigImage);
  ROOFLINE_CALL(cuptiProfilerHostGetNumOfPasses);
  ROOFLINE_CALL(cuptiProfilerHostEvaluateToGpuValues);

  // Those after cuptiProfilerInitialize can crash unless it has succeeded.
  ROOFLINE_CALL(cuptiProfilerInitialize);
  ROOFLINE_CALL(cuptiProfilerDeInitialize);
  ROOFLINE_CALL(cuptiProfilerDeviceSupported);
  ROOFLINE_CALL(cuptiDeviceGetChipName);
  ROOFLINE_CALL(cuptiProfilerGetCounterAvailability);
  ROOFLINE_CALL(cuptiRangeProfilerEnable);
  ROOFLINE_CALL(cuptiRangeProfilerDisable);
  ROOFLINE_CALL(cuptiRangeProfilerGetCounterDataSize);
  ROOFLINE_CALL(cuptiRangeProfilerCounterDataImageInitialize);
  ROOFLINE_CALL(cuptiRangeProfilerSetConfig);
  ROOFLINE_CALL(cuptiRangeProfilerStart);
  ROOFLINE_CALL(cuptiRangeProfilerStop);
  ROOFLINE_CALL(cuptiRangeProfilerDecodeData);
  ROOFLINE_CALL(cuptiRangeProfilerGetCounterDataInfo);
};

/// Why counters cannot be had on a MIG slice.
inline constexpr std::string_view mig_advice =
    "this MIG compute instance shares its memory units with others; use one that fills its GPU instance";

}  // namespace roofline::detail
