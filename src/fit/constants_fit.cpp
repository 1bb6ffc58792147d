#include "fit/constants_fit.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <span>

#include "base/numbers.hpp"
#include "fit/least_squares.hpp"
#include "fit/terms.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A few dozen constants gain nothing from more rows than this.
constexpr double most_rows_per_fit = 3000;

/// Rows of one device, library and case form a stratum. Each gives rows in proportion to the square root of its size,
/// so that a long benchmark does not drown a rare case. Rows that name no library count more, as most questions name
/// none.
Rows sample_of(const Rows& rows) {
  std::map<std::tuple<std::string_view, KernelLibrary, Traits>, Rows> strata;
  for (Timed* row : rows) strata[{row->device->id, row->conditions.library, row->traits}].push_back(row);
  for (double scale = 1;; scale *= 1.05) {
    Rows sample;
    for (const auto& [key, stratum] : strata) {
      const double share = (std::get<KernelLibrary>(key) == KernelLibrary::usual ? 4 : 1) * std::sqrt(stratum.size());
      const auto taken = std::min(stratum.size(), static_cast<std::size_t>(scale * share));
      for (std::size_t i = 0; i < taken; ++i) sample.push_back(stratum[(2 * i + 1) * stratum.size() / (2 * taken)]);
    }
    if (sample.size() == rows.size() || static_cast<double>(sample.size()) >= most_rows_per_fit) return sample;
  }
}

constexpr double constants_pull = 1.5;
constexpr double unbounded = 1e9;

/// The factor by which this many timings may move a value: 1.4 for 20, 2 for 80, and 10 for 900.
double reach_of(int rows) { return std::exp2(std::sqrt(rows / 80.0)); }

Unknown within(const Term& term, double prior, double reach, double pull) {
  if (reach == 1) return {prior, prior, prior, pull};
  return {prior, std::max(term.lowest, four_digits(prior / reach)), std::min(term.highest, four_digits(prior * reach)),
          pull};
}

class ConstantsFit {
 public:
  ConstantsFit(const Rows& rows, const Calibration& start)
      : rows_(rows),
        fitted_(rows.front()->family, architecture_of(*rows.front()->device).name,
                initial_constants(rows.front()->family)),
        terms_(terms_of(fitted_.family)) {
    describe_rows();
    take_prior(start);
    trial_ = with_constants(start, fitted_);
    for (const Timed* row : sample_of(rows)) {
      const auto library = &fitted_.timed_or_usual(row->conditions.library) - fitted_.libraries.data();
      by_library_.at(static_cast<std::size_t>(library)).rows.emplace_back(row, row->launch());
    }
  }

  Fitted run() {
    const std::vector<Unknown> unknowns = list_unknowns();
    std::vector<double> best = minimise(unknowns, [&](const std::vector<double>& values, std::vector<double>& out) {
      take_values(values);
      for (std::size_t i = 0; i < fitted_.library_count; ++i) {
        const std::vector<double>& residuals = residuals_of(i);
        out.insert(out.end(), residuals.begin(), residuals.end());
      }
    });
    for (std::size_t i = 0; i < best.size(); ++i)
      best[i] = std::clamp(four_digits(best[i]), unknowns[i].lowest, unknowns[i].highest);
    take_values(best);
    put_fastest_library_first();
    return trial();
  }

 private:
  /// The sampled rows of one library, and their residuals at the values that were last tried.
  struct LibraryRows {
    std::vector<std::pair<const Timed*, Launch<>>> rows;
    std::vector<double> residuals;
    std::vector<double> values;
  };

  Fitted& trial() { return CalibrationAccess::own(trial_).front(); }

  /// The first library is `usual` if enough rows name none, else the commonest. The rarest cases and libraries are left
  /// out if there are too many.
  void describe_rows() {
    std::map<Traits, int> cases;
    std::map<KernelLibrary, int> libraries;
    for (const Timed* row : rows_) {
      ++cases[row->traits];
      ++libraries[row->conditions.library];
    }
    const auto commonest_first = []<class Key>(const std::map<Key, int>& counts) {
      std::vector<std::pair<Key, int>> list(counts.begin(), counts.end());
      std::ranges::stable_sort(list, std::greater(), &std::pair<Key, int>::second);
      return list;
    };
    for (const auto& each : commonest_first(cases)) fitted_.cases.add(each.first);
    if (libraries.size() > 1 && libraries[KernelLibrary::usual] < Fitted::enough_rows)
      libraries.erase(KernelLibrary::usual);
    auto listed = commonest_first(libraries);
    std::stable_partition(listed.begin(), listed.end(),
                          [](const auto& each) { return each.first == KernelLibrary::usual; });
    fitted_.library_count = std::min(listed.size(), fitted_.libraries.size());
    for (std::size_t i = 0; i < fitted_.library_count; ++i) {
      fitted_.libraries[i] = {listed[i].first, listed[i].second};
      describe_library(fitted_.libraries[i]);
    }
    fitted_.rows = static_cast<int>(rows_.size());
    for (const std::string_view id : device_ids(rows_))
      fitted_.devices.append(fitted_.devices.empty() ? "" : " ").append(id);
  }

  void describe_library(FittedLibrary& library) const {
    std::vector<double> bytes;
    std::vector<double> intensities;
    library.traits = {};
    for (const Timed* row : rows_) {
      if (row->conditions.library != library.library) continue;
      bytes.push_back(four_digits(row->placement.bytes.value()));
      intensities.push_back(four_digits(row->placement.flops.value() / std::max(bytes.back(), 1.0)));
      library.traits = library.traits + row->traits;
    }
    library.sizes = {std::ranges::min(bytes), std::ranges::max(bytes), std::ranges::min(intensities),
                     std::ranges::max(intensities)};
  }

  /// The constants that the commonest case has used so far. Convolutions start from their architecture's GEMMs.
  void take_prior(const Calibration& start) {
    const Architecture architecture = architecture_of(*rows_.front()->device);
    const Traits commonest = *fitted_.cases.begin();
    const Fitted* nearest = nearest_constants(start, fitted_.family, architecture, commonest);
    const bool is_wide = is_variant(Family::convolution, commonest);
    if (fitted_.family == Family::convolution && (nearest == nullptr || nearest->architecture != architecture.name ||
                                                  nearest->cases.differences(commonest) > 1)) {
      nearest = nearest_constants(start, is_wide ? Family::vector_gemm : Family::gemm, architecture, commonest);
    }
    // FlashAttention 2 has only the matrix instructions of Ampere, whatever the chip's own can do.
    constexpr double older_instructions_rate = 2560;
    for (FittedLibrary& library : std::span(fitted_.libraries).first(fitted_.library_count).subspan(1)) {
      if (library.library == KernelLibrary::fa2 && fitted_.family == Family::prefill)
        library.factors.main_loop = std::max(1.0, architecture.usual_tensor_rate / older_instructions_rate);
      // AMD's aiter is written in assembly, and AOTriton in Triton. In AMD's traces they differ by about this much.
      if (library.library == KernelLibrary::aiter && fitted_.libraries[0].library == KernelLibrary::aotriton)
        library.factors.main_loop = 0.6;
    }
    if (nearest == nullptr) return;
    std::copy_n(nearest->constants.begin(), terms_of(nearest->family).size(), fitted_.constants.begin());
    if (nearest->family != fitted_.family || !CalibrationAccess::has_built_in(start)) return;
    for (FittedLibrary& library : std::span(fitted_.libraries).first(fitted_.library_count))
      library.factors = nearest->timed_or_usual(library.library).factors;
  }

  /// The constants, and then each library's factors.
  [[nodiscard]] std::vector<Unknown> list_unknowns() const {
    // One power limit cannot tell the exponent from the clock that it scales. Narrowed pipes never meet theirs.
    std::set<double> limits;
    for (const Timed* row : rows_) {
      if (Machine(*row->device, DType::fp16, row->conditions).pipe_width == 1)
        limits.insert(row->device->watts / row->device->sms);
    }
    // A few convolutions cannot overrule the thousands of GEMMs that their constants start from.
    const bool has_few = fitted_.family == Family::convolution && fitted_.rows < 5 * Fitted::enough_rows;
    std::vector<Unknown> unknowns;
    for (const Term& term : terms_) {
      const double reach = term.name == "power_exponent" && limits.size() < 2 ? 1
                           : has_few                                          ? reach_of(fitted_.rows)
                                                                              : unbounded;
      unknowns.push_back(within(term, fitted_.constants.at(unknowns.size()), reach, constants_pull));
    }
    for (std::size_t i = 0; i < fitted_.library_count; ++i) add_factors(unknowns, fitted_.libraries[i], i == 0);
    return unknowns;
  }

  /// The first library sets the scale. What only one other shows is put down to it, and not to the constants, but only
  /// as far as its rows can vouch for. A factor that starts from knowledge is slower to move.
  void add_factors(std::vector<Unknown>& unknowns, const FittedLibrary& library, bool is_first) const {
    // Rows that name no library mostly ran these two, so a large factor would only hide a fault of the model.
    constexpr double reach_of_usual_kernels = 1.2;
    const bool is_usual = library.library == KernelLibrary::cublas || library.library == KernelLibrary::pytorch;
    const std::vector<double> priors = members_of<double>(library.factors);
    const double pull = library.rows >= 10 * Fitted::enough_rows ? 0.1 : 0.5;
    for (std::size_t j = 0; j < priors.size(); ++j) {
      const Term& term = factor_terms_[j];
      const bool is_fixed_cost = term.name == "fixed";  // which the way of timing changes, and whose fall is harmless
      double reach = is_first ? 1 : reach_of(library.rows);
      if (is_usual && !is_fixed_cost) reach = std::min(reach, reach_of_usual_kernels);
      Unknown& factor = unknowns.emplace_back(within(term, priors[j], reach, priors[j] == 1 ? pull : 10));
      if (is_fixed_cost && !is_first) factor.lowest = term.lowest;
      // A library can be many times slower than a good one, but hardly as much faster.
      if (!is_usual) factor.highest = within(term, priors[j], std::pow(reach, 3), pull).highest;
    }
  }

  void take_values(const std::vector<double>& values) {
    std::copy_n(values.begin(), terms_.size(), trial().constants.begin());
    for (std::size_t i = 0; i < fitted_.library_count; ++i)
      trial().libraries[i].factors = factors_from(&values.at(terms_.size() + i * factor_terms_.size()));
  }

  /// They are worked out again only if a value that bears on this library has changed.
  const std::vector<double>& residuals_of(std::size_t library) {
    LibraryRows& own = by_library_.at(library);
    std::vector<double> values = members_of<double>(trial().libraries[library].factors);
    values.insert(values.end(), trial().constants.begin(), trial().constants.end());
    if (values == own.values) return own.residuals;
    own.values = values;
    own.residuals.clear();
    for (const auto& [row, launch] : own.rows)
      own.residuals.push_back(row->weight *
                              residual(launch.priced(trial_, row->placement).time / *row->conditions.measured));
    return own.residuals;
  }

  /// The logarithm would fit the median, and the relative error itself would give up on rows that are predicted far
  /// too fast. This lies between them.
  static double residual(double ratio) { return 2 * (std::sqrt(ratio) - 1); }

  /// Without `usual`, a library that is not named is taken to be the fastest of the well-timed ones.
  void put_fastest_library_first() {
    const auto libraries = std::span(trial().libraries).first(fitted_.library_count);
    if (libraries.front().library == KernelLibrary::usual) return;
    if (fitted_.family == Family::collective) return;  // the servers' own kernels run only where they are named
    if (fitted_.family == Family::rowwise || fitted_.family == Family::convolution) return;  // each runs other ops
    const auto slowness = [&](const FittedLibrary& library) {
      if (library.rows < fitted_.rows / 20) return std::numeric_limits<double>::infinity();
      Fitted alone = trial();
      alone.libraries[0] = library;
      alone.library_count = 1;
      const Calibration calibration = with_constants(trial_, alone);
      double sum = 0;
      for (const LibraryRows& each : by_library_) {
        for (const auto& [row, launch] : each.rows)
          sum += std::log(in_us(launch.priced(calibration, row->placement).time));
      }
      return sum;
    };
    std::iter_swap(libraries.begin(), std::ranges::min_element(libraries, {}, slowness));
  }

  const Rows& rows_;
  Fitted fitted_;
  std::vector<Term> terms_;
  std::vector<Term> factor_terms_ = library_terms();
  Calibration trial_;
  std::array<LibraryRows, std::tuple_size_v<decltype(Fitted::libraries)>> by_library_;
};

}  // namespace

Calibration without_constants(Calibration calibration, const Fitted& fitted) {
  std::erase_if(CalibrationAccess::own(calibration), [&](const Fitted& other) { return fitted.replaces(other); });
  return calibration;
}

Calibration with_constants(Calibration calibration, const Fitted& fitted) {
  calibration = without_constants(std::move(calibration), fitted);
  std::vector<Fitted>& own = CalibrationAccess::own(calibration);
  own.insert(own.begin(), fitted);
  return calibration;
}

std::set<std::string_view> device_ids(const Rows& rows) {
  std::set<std::string_view> ids;
  for (const Timed* row : rows) ids.insert(row->device->id);
  return ids;
}

double four_digits(double value) { return NumberReader(DecimalMark::point).real(fmt::format("{:.4g}", value)); }

Fitted fit_constants(const Rows& rows, const Calibration& start) { return ConstantsFit(rows, start).run(); }

}  // namespace detail
ROOFLINE_END_NAMESPACE
