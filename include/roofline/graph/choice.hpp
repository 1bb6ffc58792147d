#pragma once

#include <roofline/listed_op.hpp>

ROOFLINE_BEGIN_NAMESPACE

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

ROOFLINE_END_NAMESPACE
