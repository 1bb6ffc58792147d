#include "fit/timings.hpp"

#include <bit>
#include <map>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "schema/network.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

/// The mixing step of SplitMix64, so that the folds are the same on every platform.
std::uint64_t hash_sizes(std::initializer_list<std::int64_t> sizes) {
  std::uint64_t state = 0;
  for (const std::int64_t size : sizes) {
    state += static_cast<std::uint64_t>(size) + 0x9E3779B97F4A7C15U;
    state = (state ^ (state >> 30U)) * 0xBF58476D1CE4E5B9U;
    state = (state ^ (state >> 27U)) * 0x94D049BB133111EBU;
    state ^= state >> 31U;
  }
  return state;
}

std::int64_t octave(double size) { return size < 1 ? 0 : std::ilogb(size); }

/// Rows share a group if they have the same sizes that a neural network fixes, such as a GEMM's n and k.
std::uint64_t shape_group_of(const Op& op, const Placement& placement) {
  return visit_op(op, [&]<class T>(const T& each) {
    if constexpr (std::is_same_v<T, Gemm> || std::is_same_v<T, GroupedGemm>) {
      return hash_sizes({each.n, each.k});
    } else if constexpr (std::is_same_v<T, Moe>) {
      return hash_sizes({each.hidden, each.intermediate, each.experts, each.top_k});
    } else if constexpr (std::is_same_v<T, Conv>) {
      return hash_sizes({each.in_channels, each.out_channels, each.kernel[0]});
    } else if constexpr (std::is_same_v<T, Attention>) {
      return hash_sizes({each.heads, each.kv_heads.value_or(each.heads), each.head_dim});
    } else if constexpr (is_collective<T>) {
      return hash_sizes({each.message_bytes});
    } else if constexpr (requires { each.cols; }) {
      return hash_sizes({each.cols, octave(real(each.rows))});
    } else {
      return hash_sizes({octave(placement.flops.value()), octave(placement.bytes.value())});
    }
  });
}

/// A list can name its own groups, such as the model that a row comes from.
std::optional<std::uint64_t> named_group(const OpRow& row) {
  for (const auto& [key, value] : row.other_columns) {
    const auto* raw = std::get_if<RawJson>(&value);
    const auto* text = raw != nullptr ? &raw->text : std::get_if<std::string>(&value);
    if (canonical(key) != "hold_out" || text == nullptr || text->empty()) continue;
    std::uint64_t group = 0;
    for (const char letter : *text) group = hash_sizes({static_cast<std::int64_t>(group), letter});
    return group;
  }
  return {};
}

}  // namespace

void weigh_by_time(std::vector<Timed>& timings) {
  std::map<std::string_view, Rows> by_file;
  for (Timed& row : timings) by_file[row.file].push_back(&row);
  for (const auto& [file, rows] : by_file) {
    if (std::ranges::all_of(rows, [](const Timed* row) { return row->count == 1; })) continue;
    const auto importance = [](const Timed* row) { return std::sqrt(row->count * row->measured_us()); };
    double mean = 0;
    for (const Timed* row : rows) mean += importance(row) / static_cast<double>(rows.size());
    std::map<std::uint64_t, double> group_sizes;
    for (const Timed* row : rows) ++group_sizes[row->shape_group];
    const auto rarity = [&](const Timed* row) { return std::pow(group_sizes[row->shape_group], -0.25); };
    double mean_rarity = 0;
    for (const Timed* row : rows) mean_rarity += rarity(row) / static_cast<double>(rows.size());
    for (Timed* row : rows) {
      const double by_time = mean > 0 ? std::clamp(importance(row) / mean, 0.5, 4.0) : 1;
      row->weight = row->count == 0 ? 0 : std::sqrt(by_time) * rarity(row) / mean_rarity;
    }
  }
}

std::vector<Timed> timed_rows(const std::vector<OpRow>& rows, RowPlacer& placer, const ReportOptions& options) {
  std::vector<Timed> timings;
  std::size_t unusable = 0;
  std::size_t too_fast = 0;
  std::string first_unusable;
  std::map<const Device*, std::shared_ptr<const Device>> rated;
  for (const OpRow& row : rows) {
    if (row.device.empty() && options.devices.size() > 1) {
      refuse("{}: device: a timing belongs to one device, but {} were given", row.origin, options.devices.size());
    }
    const Entry placed = placer.place_on_devices(row).front();
    if (!placed.placement->achieved || placed.placement->bound == Bound::none) {
      if (unusable++ == 0) first_unusable = row.origin;
      continue;
    }
    if (placed.placement->achieved->roof_share > 1) ++too_fast;
    std::shared_ptr<const Device>& on_paper = rated[placed.device];
    if (!on_paper && has_measured_roofs(*placed.device)) on_paper = std::make_shared<Device>(as_rated(*placed.device));
    Timed timed{placed.device,
                on_paper,
                overridden(options.wiring, row.wiring),
                *placed.op,
                row.conditions,
                *placed.placement,
                row.origin.substr(0, row.origin.rfind(", line ")),
                row.count,
                named_group(row).value_or(shape_group_of(*placed.op, *placed.placement))};
    std::tie(timed.family, timed.traits) = timed.launch().main_case();
    timings.push_back(std::move(timed));
  }
  if (timings.empty()) refuse("measured_us: no row has a time above zero, so there is nothing to fit");
  if (unusable > 0)
    emit_warning(options.warn, "left out {} rows without a measured time or without work (first at {})", unusable,
                 first_unusable);
  if (too_fast > 0) {
    emit_warning(options.warn,
                 "{} of {} times are faster than the floor, which no fit can follow; check their unit, dtype and cache",
                 too_fast, timings.size());
  }
  return timings;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
