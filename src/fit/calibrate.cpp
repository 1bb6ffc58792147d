#include <algorithm>
#include <map>
#include <roofline/fit.hpp>
#include <set>

#include "failure.hpp"
#include "fit/least_squares.hpp"
#include "fit/timings.hpp"
#include "input/numbers.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

using Rows = std::vector<Timed*>;

/// Twenty constants gain nothing from more rows than this, so a fit takes an even sample.
constexpr std::size_t most_rows_per_fit = 2500;

template <class Predicate>
Rows rows_where(const Rows& rows, Predicate keep) {
  Rows kept;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(kept), keep);
  return kept;
}

double four_digits(double value) { return NumberReader(DecimalMark::point).real(fmt::format("{:.4g}", value)); }

void remove_like(Calibration& calibration, const Fitted& fitted) {
  std::erase_if(CalibrationAccess::own(calibration), [&](const Fitted& other) { return fitted.replaces(other); });
}

/// Puts the constants first, in place of any that they leave nothing to do.
Calibration with_constants(Calibration calibration, const Fitted& fitted) {
  remove_like(calibration, fitted);
  std::vector<Fitted>& own = CalibrationAccess::own(calibration);
  own.insert(own.begin(), fitted);
  return calibration;
}

/// Fits one family on one architecture.
class GroupFit {
 public:
  GroupFit(Rows rows, const Calibration& start, const Wiring& wiring)
      : rows_(std::move(rows)), start_(start), wiring_(wiring), prior_(make_prior()) {}

  /// Also predicts each row from a fit without its shape group.
  [[nodiscard]] Fitted run(int folds, const Warn& warn) const {
    Fitted whole = fit(rows_);
    std::map<std::uint64_t, std::size_t> fold_of;
    for (const Timed* row : rows_) fold_of[row->shape_group];
    std::size_t next = 0;
    for (auto& group : fold_of) group.second = next++ % static_cast<std::size_t>(folds);

    std::vector<std::pair<Fitted, Rows>> by_fold;
    for (std::size_t fold = 0; fold < static_cast<std::size_t>(folds) && fold < next && next > 1; ++fold) {
      by_fold.push_back(hold_out([&](const Timed* row) { return fold_of[row->shape_group] == fold; }));
    }
    set_range(whole, by_fold, warn);
    for (auto& [fitted, rows] : by_fold) predict_into(&Timed::new_shape, with_range_of(whole, fitted, start_), rows);
    point_out_a_poor_fit(whole, warn);
    return whole;
  }

  /// Predicts each device's rows as if it had never been timed, with `all_fitted` to borrow from.
  void hold_out_devices(const Fitted& whole, const Calibration& all_fitted, bool from_scratch) const {
    Calibration others = all_fitted;
    remove_like(others, whole);
    const std::set<std::string_view> ids = device_ids(rows_);
    if (ids.size() > 1) {
      for (const std::string_view id : ids) {
        const auto [fitted, rows] = hold_out([&](const Timed* row) { return row->device->id == id; });
        predict_into(&Timed::new_device, with_range_of(whole, fitted, others), rows);
      }
      for (Timed* row : rows_) row->has_sibling = true;
    } else if (from_scratch) {
      predict_into(&Timed::new_device, others, rows_);
    }
  }

 private:
  static std::set<std::string_view> device_ids(const Rows& rows) {
    std::set<std::string_view> ids;
    for (const Timed* row : rows) ids.insert(row->device->id);
    return ids;
  }

  /// The constants that the commonest case has used so far.
  [[nodiscard]] Fitted make_prior() const {
    std::map<Traits, int> counts;
    for (const Timed* row : rows_) ++counts[row->traits];
    const auto commonest =
        std::max_element(counts.begin(), counts.end(), [](auto& a, auto& b) { return a.second < b.second; });
    const Architecture architecture = architecture_of(*rows_.front()->device);
    Fitted prior(rows_.front()->family, architecture.name);
    const Family family = prior.family == Family::convolution ? Family::gemm : prior.family;
    if (const Fitted* nearest = CalibrationAccess::nearest(start_, family, architecture, commonest->first)) {
      prior.constants = nearest->constants;
    }
    return prior;
  }

  [[nodiscard]] Fitted fit(const Rows& rows) const {
    Fitted fitted = prior_;
    fitted.rows = static_cast<int>(rows.size());
    std::set<Traits> cases;
    for (const Timed* row : rows) cases.insert(row->traits);
    for (const Traits traits : cases) fitted.cases.add(traits);
    for (const std::string_view id : device_ids(rows))
      fitted.devices.append(fitted.devices.empty() ? "" : " ").append(id);

    const Terms terms = terms_of(fitted.family);
    std::vector<Unknown> unknowns;
    for (const Term& term : terms) {
      const double prior = prior_.constants.*term.member;
      // One power limit cannot tell the exponent from the clock that it scales.
      const bool is_held = term.member == &Constants::power_exponent && device_ids(rows).size() < 2;
      unknowns.push_back({prior, is_held ? prior : term.lowest, is_held ? prior : term.highest});
    }
    Calibration trial = with_constants(start_, fitted);
    Constants& constants = CalibrationAccess::own(trial).front().constants;
    const std::size_t sample = std::min(rows.size(), most_rows_per_fit);
    const std::vector<double> best =
        minimise(unknowns, [&](const std::vector<double>& values, std::vector<double>& residuals) {
          for (std::size_t i = 0; i < terms.size; ++i) constants.*terms.first[i].member = values[i];
          for (std::size_t i = 0; i < sample; ++i) {
            const Timed& row = *rows[i * rows.size() / sample];
            residuals.push_back(std::log(predict_timed(row, wiring_, trial).time / *row.conditions.measured));
          }
        });
    for (std::size_t i = 0; i < terms.size; ++i) {
      const Term& term = terms.first[i];
      fitted.constants.*term.member = std::clamp(four_digits(best[i]), term.lowest, term.highest);
    }
    return fitted;
  }

  template <class Predicate>
  [[nodiscard]] std::pair<Fitted, Rows> hold_out(Predicate is_held) const {
    return {fit(rows_where(rows_, std::not_fn(is_held))), rows_where(rows_, is_held)};
  }

  void set_range(Fitted& whole, const std::vector<std::pair<Fitted, Rows>>& by_fold, const Warn& warn) const {
    std::vector<double> ratios;
    for (const auto& [fitted, rows] : by_fold) {
      const Calibration calibration = with_constants(start_, fitted);
      for (const Timed* row : rows)
        ratios.push_back(*row->conditions.measured / predict_timed(*row, wiring_, calibration).time);
    }
    if (ratios.size() < Fitted::enough_rows) {
      tell(warn, "{} on {}: too few rows or shapes to measure the range, so the fit is used but counts as uncalibrated",
           to_string(whole.family), printable(whole.architecture));
      whole.rows = std::min(whole.rows, Fitted::enough_rows - 1);
      return;
    }
    std::sort(ratios.begin(), ratios.end());
    whole.low = four_digits(std::clamp(ratios[ratios.size() / 10], 1e-3, 1.0));
    whole.high = four_digits(std::clamp(ratios[ratios.size() * 9 / 10], 1.0, 1e3));
  }

  void point_out_a_poor_fit(const Fitted& whole, const Warn& warn) const {
    constexpr double poor = 0.3;
    const Calibration fitted = with_constants(start_, whole);
    double before = 0;
    double after = 0;
    for (const Timed* row : rows_) {
      const double after_us = in_us(row->new_shape ? row->new_shape->time : predict_timed(*row, wiring_, fitted).time);
      before += std::abs(row->before_us / row->measured_us() - 1) / static_cast<double>(rows_.size());
      after += std::abs(after_us / row->measured_us() - 1) / static_cast<double>(rows_.size());
    }
    if (after <= poor && after <= before + 0.005) return;
    tell(warn, "{} on {}: the error goes from {:.1f}% to {:.1f}%; {}", to_string(whole.family),
         printable(whole.architecture), 100 * before, 100 * after,
         after > poor ? "check the times' unit, timing and cache" : "the constants in use were better");
  }

  static Calibration with_range_of(const Fitted& whole, Fitted fitted, const Calibration& base) {
    fitted.low = whole.low;
    fitted.high = whole.high;
    return with_constants(base, fitted);
  }

  void predict_into(std::optional<Prediction> Timed::*slot, const Calibration& calibration, const Rows& rows) const {
    for (Timed* row : rows) row->*slot = predict_timed(*row, wiring_, calibration);
  }

  Rows rows_;
  const Calibration& start_;
  const Wiring& wiring_;
  Fitted prior_;
};

Fit fit_rows(const std::vector<OpRow>& rows, const FitOptions& options) {
  if (options.folds < 2 || options.folds > 100) refuse("folds: {} is not between 2 and 100", options.folds);
  const Wiring& wiring = options.common.wiring;
  const Calibration start = options.from_scratch ? CalibrationAccess::without_built_in() : options.common.calibration;
  RowPlacer placer(options.common);
  std::vector<Timed> timings = timed_rows(rows, placer, options.common);

  std::map<std::pair<Family, std::string_view>, Rows> groups;
  for (Timed& timed : timings) {
    timed.before_us = in_us(predict_timed(timed, wiring, start).time);
    groups[{timed.family, architecture_of(*timed.device).name}].push_back(&timed);
  }
  Calibration result = start;
  std::vector<std::pair<GroupFit, Fitted>> fits;
  std::for_each(groups.rbegin(), groups.rend(), [&](const auto& group) {  // each goes in front, so they end up in order
    const GroupFit fit(group.second, start, wiring);
    result = with_constants(result, fits.emplace_back(fit, fit.run(options.folds, options.common.warn)).second);
  });
  for (const auto& [fit, fitted] : fits) fit.hold_out_devices(fitted, result, options.from_scratch);

  Fit fit{{}, report_errors(timings)};
  CalibrationAccess::own(fit.calibration) = CalibrationAccess::own(result);
  return fit;
}

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<Fit> calibrate(const std::vector<OpRow>& rows, const FitOptions& options) {
  return detail::as_result([&] { return detail::fit_rows(rows, options); });
}

}  // namespace roofline
