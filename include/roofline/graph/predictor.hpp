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
  Seconds high{};
  bool calibrated = true;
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

  [[nodiscard]] Result<Cost> cost(const std::vector<ListedOp>& ops) const {
    Cost sum;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const ListedOp& listed = ops[i];
      const Result<Prediction> p =
          is_amount(listed.count) ? predict(listed) : fail(ErrorCode::invalid_op, "count", amount_range);
      if (!p) return fail(p.error().code, "op ", static_cast<std::int64_t>(i), ": ", p.error().message);
      sum = {sum.time + listed.count * p->time, sum.high + listed.count * p->high, sum.calibrated && p->calibrated};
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
