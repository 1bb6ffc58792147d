#pragma once

// Questions that a framework asks, one call each.

#include <roofline/detail/prologue.hpp>

#include <roofline/graph/choice.hpp>

ROOFLINE_BEGIN_NAMESPACE
ROOFLINE_BEGIN_FORM

/// The devices that can run the ops, fastest first. It is an error if none can.
Result<std::vector<DeviceChoice>> choose_device(const std::vector<Device>& devices, const std::vector<ListedOp>& ops,
                                                const Transfers& transfers = {}, const PredictOptions& options = {});
Result<std::vector<DeviceChoice>> choose_device(const std::vector<Device>& devices, const std::vector<Op>& ops,
                                                const Transfers& transfers = {}, const PredictOptions& options = {});

/// Keeps the activation if `free_memory` holds it, and otherwise takes the way that costs less time.
Result<ActivationChoice> choose_treatment(const Device& device, const Activation& activation, Bytes free_memory,
                                          const PredictOptions& options = {});

/// Which activations to recompute so that the others fit in `budget`, at the least cost in time.
Result<Recomputation> choose_recomputation(const Device& device, const std::vector<Activation>& activations,
                                           Bytes budget, const PredictOptions& options = {});

ROOFLINE_END_FORM
ROOFLINE_END_NAMESPACE

#if ROOFLINE_WITH_DEFINITIONS
#include <roofline/search/choosing.hpp>

ROOFLINE_BEGIN_NAMESPACE
ROOFLINE_BEGIN_DEFINITIONS(Decisions)

ROOFLINE_DEFINITION Result<std::vector<DeviceChoice>> choose_device(const std::vector<Device>& devices,
                                                                    const std::vector<ListedOp>& ops,
                                                                    const Transfers& transfers,
                                                                    const PredictOptions& options) {
  return detail::rank_devices(devices, ops, transfers, options);
}

ROOFLINE_DEFINITION Result<std::vector<DeviceChoice>> choose_device(const std::vector<Device>& devices,
                                                                    const std::vector<Op>& ops,
                                                                    const Transfers& transfers,
                                                                    const PredictOptions& options) {
  return detail::rank_devices(devices, detail::listed(ops), transfers, options);
}

ROOFLINE_DEFINITION Result<ActivationChoice> choose_treatment(const Device& device, const Activation& activation,
                                                              Bytes free_memory, const PredictOptions& options) {
  return detail::cheapest_treatment(device, activation, free_memory, options);
}

ROOFLINE_DEFINITION Result<Recomputation> choose_recomputation(const Device& device,
                                                               const std::vector<Activation>& activations, Bytes budget,
                                                               const PredictOptions& options) {
  return detail::cheapest_recomputation(device, activations, budget, options);
}

ROOFLINE_END_DEFINITIONS(Decisions)
ROOFLINE_END_NAMESPACE
#endif

#include <roofline/detail/epilogue.hpp>
