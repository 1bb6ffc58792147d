#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <roofline/fit.hpp>
#include <span>
#include <thread>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "fit/constants_fit.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

template <class Predicate>
Rows rows_where(const Rows& rows, Predicate keep) {
  Rows kept;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(kept), keep);
  return kept;
}

/// The 10th and the 90th percentile.
std::pair<double, double> range_of(std::vector<double> ratios) {
  std::ranges::sort(ratios);
  return {four_digits(std::clamp(ratios[ratios.size() / 10], 1e-3, 1.0)),
          four_digits(std::clamp(ratios[ratios.size() * 9 / 10], 1.0, 1e3))};
}

/// Fits one set of constants, and finds its error on rows that are held out.
class GroupFit {
 public:
  GroupFit(Rows rows, Calibration start) : rows_(std::move(rows)), start_(std::move(start)) {}

  /// Also predicts each row from a fit without its shape group.
  void run(std::size_t folds) {
    overall = fit_constants(rows_, start_);
    std::map<std::uint64_t, std::size_t> fold_of;
    for (const Timed* row : rows_) fold_of[row->shape_group];
    std::size_t next = 0;
    for (auto& group : fold_of) group.second = next++ % folds;

    std::vector<HeldOut> by_fold;
    for (std::size_t fold = 0; fold < folds && fold < next && next > 1; ++fold)
      by_fold.push_back(hold_out([&](const Timed* row) { return fold_of[row->shape_group] == fold; }));
    for (const HeldOut& fold : by_fold) predict_into(&Timed::new_shape, fold, start_);
    set_ranges();
    for (const HeldOut& fold : by_fold) predict_into(&Timed::new_shape, fold, start_);  // now with those ranges
  }

  /// Predicts each device's rows as if it had never been timed, with `all_fitted` to borrow from.
  void hold_out_devices(const Calibration& all_fitted, bool from_scratch) const {
    Calibration others = without_constants(all_fitted, *overall);
    for (Timed* row : rows_) {  // a lone group of shapes takes all of these timings with it
      if (from_scratch && !row->new_shape) row->new_shape = row->predicted(others);
    }
    const std::set<std::string_view> ids = device_ids(rows_);
    if (ids.size() > 1) {
      for (const std::string_view id : ids)
        predict_into(&Timed::new_device, hold_out([&](const Timed* row) { return row->device->id == id; }), others);
      for (Timed* row : rows_) row->has_sibling = true;
    } else if (from_scratch) {
      std::erase_if(CalibrationAccess::own(others),
                    [&](const Fitted& other) { return other.architecture == overall->architecture.view(); });
      for (Timed* row : rows_) row->new_device = row->predicted(others);
    }
  }

  void point_out_doubts(const Warn& warn) const {
    const std::string group = fmt::format("{} on {}", to_string(overall->family), printable(overall->architecture));
    if (overall->rows < Fitted::enough_rows) {
      emit_warning(warn,
                   "{}: too few rows or shapes to measure the range, so the fit is used but counts as uncalibrated",
                   group);
    }
    constexpr double poor = 0.3;
    const Calibration fitted = with_constants(start_, *overall);
    double before = 0;
    double after = 0;
    for (const Timed* row : rows_) {
      const double after_us = in_us(row->new_shape ? row->new_shape->time : row->predicted(fitted).time);
      before += std::abs(row->before_us / row->measured_us() - 1) / static_cast<double>(rows_.size());
      after += std::abs(after_us / row->measured_us() - 1) / static_cast<double>(rows_.size());
    }
    if (after <= poor && after <= before + 0.005) return;
    emit_warning(warn, "{}: the error goes from {:.1f}% to {:.1f}%; {}", group, 100 * before, 100 * after,
                 after > poor ? "check the times' unit, timing and cache" : "the constants in use were better");
  }

  std::optional<Fitted> overall;

 private:
  struct HeldOut {
    Fitted fitted;  ///< without the rows
    Rows rows;
  };

  template <class Predicate>
  [[nodiscard]] HeldOut hold_out(Predicate is_held) const {
    return {fit_constants(rows_where(rows_, std::not_fn(is_held)), start_), rows_where(rows_, is_held)};
  }

  void set_ranges() {
    std::vector<double> all;
    std::map<KernelLibrary, std::vector<double>> by_library;
    for (const Timed* row : rows_) {
      if (!row->new_shape) continue;
      all.push_back(*row->conditions.measured / row->new_shape->time);
      by_library[row->conditions.library].push_back(all.back());
    }
    if (all.size() < Fitted::enough_rows) {
      overall->rows = std::min(overall->rows, Fitted::enough_rows - 1);
    } else {
      std::tie(overall->low, overall->high) = range_of(all);
    }
    for (FittedLibrary& library : std::span(overall->libraries).first(overall->library_count)) {
      const std::vector<double>& own = by_library[library.library];
      std::tie(library.low, library.high) =
          own.size() >= Fitted::enough_rows ? range_of(own) : std::pair(overall->low, overall->high);
    }
  }

  void predict_into(std::optional<Prediction> Timed::*slot, HeldOut held, const Calibration& base) const {
    std::tie(held.fitted.low, held.fitted.high) = std::pair(overall->low, overall->high);
    for (FittedLibrary& library : held.fitted.libraries) {
      const FittedLibrary& ranged = overall->timed_or_usual(library.library);
      std::tie(library.low, library.high) = std::pair(ranged.low, ranged.high);
    }
    const Calibration calibration = with_constants(base, held.fitted);
    for (Timed* row : held.rows) row->*slot = row->predicted(calibration);
  }

  Rows rows_;
  Calibration start_;
};

/// Groups share no rows, so the results do not depend on the number of threads.
void on_every_core(std::span<GroupFit> fits, const std::function<void(GroupFit&)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < fits.size(); i = next++) work(fits[i]);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(fits.size(), std::thread::hardware_concurrency()))
    helpers.push_back(std::async(take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

/// Convolutions start from the constants of GEMMs, prefill is bounded by decode, and a variant starts from its family.
int round_of(const Timed& row) {
  return (row.family == Family::convolution || row.family == Family::prefill ? 1 : 0) +
         (is_variant(row.family, row.traits) ? 1 : 0);
}

Fit fit_rows(const std::vector<OpRow>& rows, const FitOptions& options) {
  if (options.folds < 2 || options.folds > 100) refuse("folds: {} is not between 2 and 100", options.folds);
  Calibration result = options.from_scratch ? CalibrationAccess::without_built_in() : options.common.calibration;
  RowPlacer placer(options.common);
  std::vector<Timed> timings = timed_rows(rows, placer, options.common);
  weigh_by_time(timings);

  std::map<std::tuple<Family, std::string_view, bool>, Rows> groups;
  for (Timed& timed : timings) {
    timed.before_us = in_us(timed.predicted(result).time);
    groups[{timed.family, architecture_of(*timed.device).name, is_variant(timed.family, timed.traits)}].push_back(
        &timed);
  }
  std::vector<GroupFit> fits;
  for (const int number : {0, 1, 2}) {
    const std::size_t done = fits.size();
    for (const auto& [key, group] : groups) {
      if (round_of(*group.front()) == number) fits.emplace_back(group, result);
    }
    const std::span round = std::span(fits).subspan(done);
    on_every_core(round, [&](GroupFit& fit) { fit.run(static_cast<std::size_t>(options.folds)); });
    std::for_each(round.rbegin(), round.rend(),
                  [&](const GroupFit& fit) { result = with_constants(result, *fit.overall); });
  }
  on_every_core(fits, [&](GroupFit& fit) { fit.hold_out_devices(result, options.from_scratch); });
  for (const GroupFit& fit : fits) fit.point_out_doubts(options.common.warn);

  Fit fit{{}, report_errors(timings)};
  CalibrationAccess::own(fit.calibration) = CalibrationAccess::own(result);
  std::ranges::stable_sort(CalibrationAccess::own(fit.calibration), {}, &Fitted::family);
  return fit;
}

}  // namespace
}  // namespace detail

Result<Fit> calibrate(const std::vector<OpRow>& rows, const FitOptions& options) {
  return detail::as_result([&] { return detail::fit_rows(rows, options); });
}

ROOFLINE_END_NAMESPACE
