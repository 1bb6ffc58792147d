#pragma once

#include <roofline/detail/prologue.hpp>

#include <algorithm>
#include <optional>
#include <roofline/cluster.hpp>
#include <roofline/conditions.hpp>
#include <roofline/device.hpp>
#include <roofline/op.hpp>
#include <roofline/result.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// What sets the floor. An empty op has `none`.
enum class Bound { none, compute, memory, link };

template <>
struct detail::Names<Bound> {
  static constexpr auto list = name_list("none", "compute", "memory", "link");
};
/// A measured time set against the roof.
struct Achieved {
  FlopRate flop_rate{};
  Bandwidth bandwidth{};
  double roof_share = 0;  ///< floor / measured. Above 1 the time beats the roof; it is never clamped
};

struct Placement {
  Bound bound = Bound::none;
  Seconds floor{};  ///< the least time at the rated clocks: the longest of the times below
  Flops flops{};
  Bytes bytes{};
  std::optional<Intensity> intensity{};  ///< flops / bytes; absent without bytes
  Intensity ridge_point{};               ///< the intensity at which this op's two roofs meet
  FlopRate attainable{};                 ///< flops / floor
  Per<Pipe, Seconds> pipe_time{};        ///< 0 for an unused pipe
  Per<Level, Seconds> level_time{};      ///< 0 for a cache whose bandwidth is unknown
  std::optional<Achieved> achieved{};    ///< present for a measured time above zero
  Seconds link_time{};                   ///< of a collective
};

namespace detail {

/// Like std::max, but it takes values, and so compiles to one instruction.
template <class T>
constexpr T larger(T a, T b) {
  return T(a.value() > b.value() ? a.value() : b.value());
}

/// Below one operation or byte per second, a rate counts as absent. NaN does too.
template <class Rate>
constexpr bool is_known(Rate rate) {
  return rate >= Rate(1);
}

template <class Amount, class Rate>
constexpr Seconds time_at(Amount amount, Rate rate) {
  return is_known(rate) ? amount / rate : Seconds();
}

/// Why `place_work` cannot place this work.
[[gnu::cold, gnu::noinline]] constexpr Error placement_error(const Device& device, const Work& work, Cache cache) {
  const std::string_view id = device.id.empty() ? std::string_view("the device") : device.id.view();
  if (!is_known(bandwidth(device, Level::dram))) {
    return fail(ErrorCode::invalid_device, id, ": dram needs a bus width and a pin rate, or a stated bandwidth");
  }
  if (!computes_in(device, work.dtype)) {
    Error error = fail(ErrorCode::unsupported, "dtype: ", id, " cannot compute in ", to_string(work.dtype), "; it has");
    for (const DType dtype : all<DType>()) {
      if (computes_in(device, dtype)) error.message.append(" ").append(to_string(dtype));
    }
    if (bits(work.dtype) < 16 && work.matmul_flops() > Flops()) {
      error.message.append(". For storage alone, gemm has weight_dtype and attention has kv_dtype");
    }
    return error;
  }
  if (work.sparse && device.sm.sparse[work.dtype] == 0) {
    return fail(ErrorCode::unsupported, "sparse: ", id, " has no 2:4 sparsity in ", to_string(work.dtype));
  }
  if (cache == Cache::warm && device.l2.bytes_per_cycle == 0) {
    return fail(ErrorCode::unsupported, "cache: warm needs an L2 bandwidth, which ", id, " lacks");
  }
  return fail(ErrorCode::invalid_device, id, ": sms, clocks and operations per cycle must be positive and finite");
}

/// The traffic that still reaches DRAM. It grows smoothly, as only the excess over the cache must.
constexpr Bytes dram_traffic(const Device& device, Bytes bytes, Cache cache) {
  if (cache == Cache::cold) return bytes;
  return larger(bytes - largest_cache(device), Bytes());
}

/// The rates that one kind of work meets on a device.
struct Roofs {
  constexpr Roofs(const Device& device, const Work& work)
      : on_tensor(matmul_pipe(device, work.dtype) == Pipe::tensor),
        vector(on_tensor || device.sm.vector[work.dtype] > 0 ? vector_peak(device, work.dtype) : FlopRate()),
        matmul(work.sparse ? sparse_peak(device, work.dtype)
               : on_tensor ? tensor_peak(device, work.dtype)
                           : vector),
        l2(bandwidth(device, Level::l2)),
        dram(bandwidth(device, Level::dram)) {}

  [[nodiscard]] constexpr bool are_known(Cache cache) const {
    return is_known(matmul) && is_known(vector) && is_known(dram) && (matmul + vector).value() + dram.value() < 1e30 &&
           (cache == Cache::cold || is_known(l2));
  }

  bool on_tensor;
  FlopRate vector;
  FlopRate matmul;
  Bandwidth l2;
  Bandwidth dram;
};

constexpr Placement place_under(const Roofs& roofs, const Device& device, const Work& work, Cache cache) {
  const Flops flops = work.total_flops();
  Seconds tensor = work.flops[Pipe::tensor] / roofs.matmul;
  Seconds vector = work.flops[Pipe::vector] / roofs.vector;
  if (!roofs.on_tensor) {
    vector += tensor;
    tensor = {};
  }
  // Without a known SFU rate, no more is certain than that it cannot beat the vector units.
  const Seconds sfu = work.flops[Pipe::sfu] / (is_known(sfu_peak(device)) ? sfu_peak(device) : roofs.vector);
  const Seconds compute = larger(larger(tensor, vector), sfu);

  const Bytes bytes = work.bytes[Level::dram];
  const Seconds l1 = time_at(work.bytes[Level::l1], bandwidth(device, Level::l1));
  const Seconds l2 = time_at(larger(work.bytes[Level::l2], bytes), roofs.l2);
  const Seconds dram = dram_traffic(device, bytes, cache) / roofs.dram;
  const Seconds memory = larger(larger(l1, l2), dram);

  const Seconds floor = larger(compute, memory);
  if (!(floor > Seconds())) return {Bound::none, {}, {}, {}, {}, roofs.matmul / roofs.dram};

  // The roofs that this op meets, given its mix of pipes and its share of cache hits. So it is bound
  // by compute exactly when its intensity reaches the ridge point.
  const bool has_bytes = bytes > Bytes();
  const FlopRate compute_roof = compute > Seconds() ? flops / compute : roofs.vector;
  return {compute >= memory ? Bound::compute : Bound::memory,
          floor,
          flops,
          bytes,
          has_bytes ? std::optional(flops / bytes) : std::nullopt,
          compute_roof / (has_bytes ? bytes / memory : roofs.dram),
          flops / floor,
          {tensor, vector, sfu},
          {l1, l2, dram}};
}

/// Work that only moves data needs no arithmetic in its dtype. All else that lacks a roof is an error.
[[gnu::cold, gnu::noinline]] constexpr Result<Placement> place_without_roofs(const Device& device, Work work,
                                                                             Cache cache) {
  if (work.total_flops() == Flops() && work.bytes[Level::dram] > Bytes()) work.dtype = DType::fp32;
  const Roofs roofs(device, work);
  if (!roofs.are_known(cache)) return placement_error(device, work, cache);
  return place_under(roofs, device, work, cache);
}

[[gnu::flatten]] constexpr Result<Placement> place_work(const Device& device, const Work& work, Cache cache) {
  const Roofs roofs(device, work);
  if (!roofs.are_known(cache)) return place_without_roofs(device, work, cache);
  return InPlace{[&] { return place_under(roofs, device, work, cache); }};
}

constexpr Result<Placement> with_measurement(const Result<Placement>& placed, Seconds time) {
  if (!is_amount(time.value())) return fail(ErrorCode::invalid_op, "measured: the time in seconds", amount_range);
  if (!placed || time == Seconds()) return placed;
  Placement p = *placed;
  p.achieved = std::optional(Achieved{p.flops / time, p.bytes / time, p.floor / time});
  return p;
}

template <class T>
constexpr Result<Placement> place_valid(const Device& device, const Wiring& /*wiring*/, const T& op, Cache cache) {
  return place_work(device, count(op), cache);
}

template <Exchange Which>
constexpr Result<Placement> place_valid(const Device& device, const Wiring& wiring, const Collective<Which>& op,
                                        Cache cache) {
  const Result<Placement> local = place_work(device, count(op), cache);
  if (!local || local->bound == Bound::none) return local;
  const Route route = route_of(device, wiring, transfer_of(op));
  if (!(route.local >= 1) || !is_known(route.network.per_device) || !is_amount(route.network.latency.value()) ||
      !is_amount(route.bus_bandwidth.value())) {
    return fail(ErrorCode::invalid_device, "wiring: gpus_per_node, the bandwidths and the latency must be positive");
  }
  if (route.local > 1 && !is_known(route.in_node)) {
    return fail(ErrorCode::unsupported, "ranks: ", device.id, " has neither a link nor a known PCIe generation");
  }
  Placement p = *local;
  p.bound = Bound::link;
  p.link_time = link_floor(device, route);
  p.floor = larger(p.floor, p.link_time);
  p.attainable = p.flops / p.floor;
  return p;
}

template <class AnyOp>
constexpr Result<Placement> place_op(const Device& device, const Wiring& wiring, const AnyOp& op, Cache cache) {
  return visit_op(op, [&device, &wiring, cache](const auto& each) {
    return if_valid(each,
                    [&device, &wiring, cache](const auto& valid) { return place_valid(device, wiring, valid, cache); });
  });
}

template <class AnyOp>
constexpr Result<Placement> place_op(const Device& device, const Wiring& wiring, const AnyOp& op,
                                     const Conditions& conditions) {
  if (!conditions.measured) return place_op(device, wiring, op, conditions.cache);
  return with_measurement(place_op(device, wiring, op, conditions.cache), *conditions.measured);
}

}  // namespace detail

/// Places an op on a device's roofline. Pipes and memory levels are taken to overlap perfectly.
/// `AnyOp` is `Op`, `Work` or one of the op structs.
template <class AnyOp>
constexpr Result<Placement> place(const Device& device, const AnyOp& op, const Conditions& conditions = {}) {
  return detail::place_op(device, detail::usual_wiring, detail::checked_op(op), conditions);
}

/// The same, with collectives on the cluster's own nodes and network.
template <class AnyOp>
constexpr Result<Placement> place(const Cluster& cluster, const AnyOp& op, const Conditions& conditions = {}) {
  return detail::place_op(cluster.device, cluster.wiring, detail::checked_op(op), conditions);
}

ROOFLINE_END_NAMESPACE

#include <roofline/detail/epilogue.hpp>
