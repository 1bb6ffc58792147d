#pragma once

#include <optional>
#include <roofline/work.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// The unit that is busiest while a kernel runs, or its launch if that takes longer.
enum class Limiter { none, tensor, vector, sfu, l1, l2, dram, link, launch };

template <>
struct detail::Names<Limiter> {
  static constexpr auto list = name_list("none", "tensor", "vector", "sfu", "l1", "l2", "dram", "link", "launch");
};

namespace detail {

constexpr Limiter limiter_of(Level level) {
  return level == Level::l1 ? Limiter::l1 : level == Level::l2 ? Limiter::l2 : Limiter::dram;
}

}  // namespace detail

/// What a hardware counter sees at one memory level while the op's kernels run.
struct LevelUse {
  Bytes traffic{};
  std::optional<Intensity> intensity{};  ///< the op's FLOPs over this traffic; absent without traffic
  std::optional<Seconds> time{};         ///< at the level's full bandwidth; absent if that is not known
};

/// How a kernel is taken to be laid over the SMs. For attention, a tile is of queries by keys.
struct Tiling {
  double tile_m = 0;
  double tile_n = 0;
  double splits = 1;  ///< of the summed axis, among blocks
  double waves = 0;   ///< blocks for each SM; a fraction is a last wave that leaves SMs idle
};

struct Prediction {
  Seconds time{};  ///< never below the floor
  Seconds low{};   ///< `low` to `high` should hold 80% of real timings
  Seconds high{};
  Limiter limiter = Limiter::none;
  /// False if no timings of such a case stand behind the constants. The range is then wider.
  bool calibrated = true;
  Seconds launch{};  ///< the part of `time` that does not depend on the op's size
  Per<Level, LevelUse> levels{};
  std::optional<Tiling> tiling{};  ///< of the longest kernel, if that is a product or attention
};

ROOFLINE_END_NAMESPACE
