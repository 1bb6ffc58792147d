#pragma once

#include <roofline/predict.hpp>
#include <string>
#include <vector>

namespace roofline {

/// An op in a list, which is in the order in which they run.
struct ListedOp {
  Op op{};
  std::string name{};
  double count = 1;  ///< how often it runs
  Conditions conditions{};
};

/// What `predict()` takes beside a device, for the functions that call it many times.
struct PredictOptions {
  Wiring wiring{};
  Calibration calibration{};
};

namespace detail {

inline std::vector<ListedOp> listed(const std::vector<Op>& ops) {
  std::vector<ListedOp> list;
  list.reserve(ops.size());
  for (const Op& op : ops) list.push_back({op});
  return list;
}

/// The memory that a valid op's operands and results take.
inline Bytes footprint(const Op& op) {
  const Bytes bytes = work(op)->bytes[Level::dram];
  const auto* attention = op.get_if<Attention>();
  if (attention == nullptr || attention->fused) return bytes;
  Attention fused = *attention;
  fused.fused = true;
  const Bytes operands = work(fused)->bytes[Level::dram];
  return operands + (bytes - operands) / 2;  // each score matrix is written and read
}

/// The predicted time of some ops, with their counts.
struct Cost {
  Seconds time{};
  Seconds high{};
  bool calibrated = true;
};

class Pricer {
 public:
  Pricer(const Device& of_device, const PredictOptions& options) : device(of_device), options_(options) {}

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

inline std::int64_t whole(double x) { return static_cast<std::int64_t>(std::min(x + 0.5, real(max_size))); }

}  // namespace detail
}  // namespace roofline
