#pragma once

// Questions that a framework asks, one call each.

#include <roofline/detail/knapsack.hpp>
#include <roofline/listed_op.hpp>

namespace roofline {

/// The data that must reach a device before the ops run, and leave it afterwards.
struct Transfers {
  Bytes in{};
  Bytes out{};
  std::optional<std::size_t> home{};  ///< which of the devices has the data; by default the host
};

struct DeviceChoice {
  std::size_t device = 0;  ///< its position among those given
  Seconds time{};          ///< with the transfers
  Seconds transfer_time{};
  bool calibrated = true;
};

/// A tensor that the forward pass makes and the backward pass needs.
struct Activation {
  Bytes size{};
  std::vector<Op> producers{};  ///< what must run to make it again from tensors that are kept; none if nothing can
  Seconds slack{};              ///< the time between its two uses, behind which copies can hide
};

enum class Treatment { keep, recompute, offload };

template <>
struct detail::Names<Treatment> {
  static constexpr auto list = name_list("keep", "recompute", "offload");
};

struct ActivationChoice {
  Treatment treatment = Treatment::keep;
  std::optional<Seconds> recompute_time{};  ///< absent without producers
  std::optional<Seconds> offload_time{};    ///< of both copies, beyond the slack; absent if the PCIe is not known
};

struct Recomputation {
  std::vector<std::size_t> recompute{};  ///< positions among the activations, in rising order
  Bytes kept{};
  Seconds time{};
};

namespace detail {

/// Assumed: copies from pinned memory reach this share of a link.
inline constexpr double copy_share = 0.85;

/// Between two devices of one product over their link, else over the slower PCIe.
inline Bandwidth copy_rate(const Device& device, const Device* home) {
  if (home == nullptr) return copy_share * pcie_bandwidth(device);
  return copy_share * (home->id == device.id.view() ? peer_bandwidth(device)
                                                    : std::min(pcie_bandwidth(device), pcie_bandwidth(*home)));
}

inline Result<DeviceChoice> run_on(const std::vector<Device>& devices, std::size_t index,
                                   const std::vector<ListedOp>& ops, const Transfers& transfers,
                                   const PredictOptions& options) {
  const Device& device = devices[index];
  const Result<Cost> cost = Pricer(device, options).cost(ops);
  if (!cost) return cost.error();
  Bytes needed = std::max(transfers.in, transfers.out);
  for (const ListedOp& listed : ops) needed = std::max(needed, footprint(listed.op));
  if (device.dram.size > Bytes() && needed > device.dram.size)
    return fail(ErrorCode::unsupported, device.id, " has too little memory");

  const Bytes moved = transfers.home == index ? Bytes() : transfers.in + transfers.out;
  const Bandwidth rate = copy_rate(device, transfers.home ? &devices[*transfers.home] : nullptr);
  if (moved > Bytes() && !is_known(rate))
    return fail(ErrorCode::unsupported, "the PCIe generation for ", device.id, " is not known");
  return DeviceChoice{index, cost->time + time_at(moved, rate), time_at(moved, rate), cost->calibrated};
}

inline Result<Seconds> time_to_recompute(const Pricer& pricer, const Activation& activation) {
  if (!is_amount(activation.size.value()) || !is_amount(activation.slack.value()))
    return fail(ErrorCode::invalid_op, "size and slack", amount_range);
  const Result<Cost> cost = pricer.cost(listed(activation.producers));
  return cost ? Result<Seconds>(cost->time) : cost.error();
}

}  // namespace detail

/// The devices that can run the ops, fastest first. It is an error if none can.
inline Result<std::vector<DeviceChoice>> choose_device(const std::vector<Device>& devices,
                                                       const std::vector<ListedOp>& ops,
                                                       const Transfers& transfers = {},
                                                       const PredictOptions& options = {}) {
  using namespace detail;
  if (!is_amount(transfers.in.value()) || !is_amount(transfers.out.value()))
    return fail(ErrorCode::invalid_op, "transfers", amount_range);
  if (transfers.home.value_or(0) >= devices.size())
    return fail(ErrorCode::bad_input, "there are no devices, or home is not among them");
  std::vector<DeviceChoice> choices;
  Error refusal;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Result<DeviceChoice> choice = run_on(devices, i, ops, transfers, options);
    if (choice) {
      choices.push_back(*choice);
      continue;
    }
    refusal = choice.error();
    if (refusal.code != ErrorCode::unsupported) return refusal;
  }
  if (choices.empty()) return refusal;
  std::stable_sort(choices.begin(), choices.end(),
                   [](const DeviceChoice& a, const DeviceChoice& b) { return a.time < b.time; });
  return choices;
}

inline Result<std::vector<DeviceChoice>> choose_device(const std::vector<Device>& devices, const std::vector<Op>& ops,
                                                       const Transfers& transfers = {},
                                                       const PredictOptions& options = {}) {
  return choose_device(devices, detail::listed(ops), transfers, options);
}

/// Keeps the activation if `free_memory` holds it, and otherwise takes the way that costs less time.
inline Result<ActivationChoice> choose_treatment(const Device& device, const Activation& activation, Bytes free_memory,
                                                 const PredictOptions& options = {}) {
  using namespace detail;
  const Result<Seconds> again = time_to_recompute(Pricer(device, options), activation);
  if (!again) return again.error();
  ActivationChoice choice;
  if (!activation.producers.empty()) choice.recompute_time = *again;
  if (const Bandwidth rate = copy_rate(device, nullptr); is_known(rate)) {
    choice.offload_time = std::max(2 * activation.size / rate - activation.slack, Seconds());
  }
  if (activation.size <= free_memory) return choice;
  if (!choice.recompute_time && !choice.offload_time) {
    return fail(ErrorCode::unsupported, "the activation does not fit, has no producers, and ", device.id,
                " has no known PCIe");
  }
  const bool offload = choice.offload_time && (!choice.recompute_time || *choice.offload_time < *choice.recompute_time);
  choice.treatment = offload ? Treatment::offload : Treatment::recompute;
  return choice;
}

/// Which activations to recompute so that the others fit in `budget`, at the least cost in time.
inline Result<Recomputation> choose_recomputation(const Device& device, const std::vector<Activation>& activations,
                                                  Bytes budget, const PredictOptions& options = {}) {
  using namespace detail;
  const Pricer pricer(device, options);
  std::vector<KnapsackItem> items;
  std::vector<std::size_t> positions;
  Recomputation result;
  Bytes fixed;
  for (std::size_t i = 0; i < activations.size(); ++i) {
    const Activation& activation = activations[i];
    const Result<Seconds> time = time_to_recompute(pricer, activation);
    if (!time) return fail(time.error().code, "activation ", static_cast<std::int64_t>(i), ": ", time.error().message);
    result.kept += activation.size;
    if (activation.producers.empty() || activation.size == Bytes()) {
      fixed += activation.size;
    } else {
      items.push_back({activation.size.value(), time->value()});
      positions.push_back(i);
    }
  }
  if (!(budget >= fixed))
    return fail(ErrorCode::unsupported, "the budget is below the ", whole(fixed.value()),
                " bytes that cannot be recomputed");

  const std::vector<bool> chosen = Knapsack(items, (result.kept - budget).value()).solve();
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!chosen[i]) continue;
    result.recompute.push_back(positions[i]);
    result.kept -= Bytes(items[i].size);
    result.time += Seconds(items[i].cost);
  }
  return result;
}

}  // namespace roofline
