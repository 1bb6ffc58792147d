#pragma once

#include <roofline/listed_op.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ROOFLINE_LAZY std::vector<ListedOp> listed(const std::vector<Op>& ops) {
  std::vector<ListedOp> list;
  list.reserve(ops.size());
  for (const Op& op : ops) list.push_back({op});
  return list;
}

/// The memory that a valid op's operands and results take.
ROOFLINE_LAZY Bytes footprint(const Op& op) {
  return work(op)->bytes[Level::dram] > Bytes() ? tensors_of(op).footprint() : Bytes();
}

/// The predicted time of some ops, with their counts.
struct Cost {
  Seconds time{};
  Seconds low{};
  Seconds high{};
  bool calibrated = true;

  void add(const Prediction& p, double count) {
    time += count * p.time;
    low += count * p.low;
    high += count * p.high;
    calibrated = calibrated && p.calibrated;
  }
  /// A time that was measured.
  void add(Seconds exact) { add({exact, exact, exact}, 1); }
};

ROOFLINE_LAZY class Predictor {
 public:
  Predictor(const Device& of_device, const PredictOptions& options) : device(of_device), options_(options) {}

  [[nodiscard]] Result<Placement> place(const Op& op, Cache cache = Cache::cold) const {
    return place_op(device, options_.wiring, op, cache);
  }

  [[nodiscard]] Result<Prediction> predict(const ListedOp& listed) const {
    return predict_op(device, options_.wiring, listed.op, listed.conditions, options_.calibration);
  }

  /// The part of a valid op's prediction in which the host dispatches it.
  [[nodiscard]] Seconds host_time(const ListedOp& listed, const Prediction& whole) const {
    if (listed.conditions.timing != Timing::eager) return {};
    Conditions alone = listed.conditions;
    alone.timing = Timing::kernel;
    return std::max(whole.time - predict_op(device, options_.wiring, listed.op, alone, options_.calibration)->time,
                    Seconds());
  }

  [[nodiscard]] Result<Cost> cost(const std::vector<ListedOp>& ops) const {
    Cost sum;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const ListedOp& listed = ops[i];
      const Result<Prediction> p =
          is_amount(listed.count) ? predict(listed) : fail(ErrorCode::invalid_op, "count", amount_range);
      if (!p) return fail(p.error().code, "op ", static_cast<std::int64_t>(i), ": ", p.error().message);
      sum.add(*p, listed.count);
    }
    return sum;
  }

  const Device& device;

 private:
  const PredictOptions& options_;
};

template <class... Parts>
std::string joined(const Parts&... parts) {
  return std::string(fail(ErrorCode::bad_input, parts...).message.view());
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
