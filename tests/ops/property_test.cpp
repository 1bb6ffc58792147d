#include <cmath>
#include <set>

#include "support/random_ops.hpp"

namespace roofline::test {

constexpr int property_cases = 20'000;
constexpr double floor_rounding = 1 + 1e-12;
constexpr double rounding = 1 + 1e-6;  // predictions take powers in single precision

TEST(Property, TheCasesCoverEveryKindThatTheCommandLists) {
  std::set<std::string> missing;
  const nlohmann::json kinds = as_json(*report_kinds())["kinds"];
  for (const auto& kind : kinds) missing.insert(kind["kind"].get<std::string>());
  ASSERT_TRUE(missing.contains("reduce_scatter"));
  RandomOps random(1, 24);
  for (int i = 0; i < 1000; ++i) missing.erase(std::string(random.next().op.kind()));
  EXPECT_THAT(missing, IsEmpty());
}

TEST(Property, MoreWorkNeverLowersTheFloor) {
  RandomOps random(1, 24);
  for (int i = 0; i < property_cases; ++i) {
    const auto [device, conditions, op, larger] = random.next();
    ASSERT_LE(place(*device, op, conditions)->floor.value(),
              place(*device, larger, conditions)->floor.value() * floor_rounding)
        << "case " << i << ", " << op.kind();
  }
}

TEST(Property, AFasterDeviceNeverRaisesTheFloor) {
  RandomOps random(2, 24);
  for (int i = 0; i < property_cases; ++i) {
    const auto [device, conditions, op, larger] = random.next();
    const auto gain = [&] { return 1 + static_cast<double>(random.below(3)) / 4; };
    Device faster = *device;
    faster.sms += static_cast<int>(random.below(3));
    faster.boost_clock = faster.boost_clock * gain();
    faster.tensor_clock = faster.tensor_clock * gain();
    faster.l2.size = faster.l2.size * gain();
    faster.dram.pin_gbit_per_s *= gain();
    ASSERT_LE(place(faster, op, conditions)->floor.value(),
              place(*device, op, conditions)->floor.value() * floor_rounding)
        << "case " << i << ", " << op.kind();
  }
}

TEST(Property, EveryFigureIsFiniteUpToTheLargestSizes) {
  RandomOps random(3, 52);
  for (int i = 0; i < property_cases; ++i) {
    auto [device, conditions, op, larger] = random.next();
    conditions.measured = us(1);
    const Placement p = *place(*device, op, conditions);
    for (const double figure :
         {p.floor.value(), p.flops.value(), p.bytes.value(), p.ridge_point.value(), p.attainable.value(),
          p.intensity.value_or(Intensity()).value(), p.achieved->roof_share}) {
      ASSERT_TRUE(std::isfinite(figure) && figure >= 0) << "case " << i << ", " << op.kind();
    }
  }
}

TEST(Property, TheBoundIsTheSideOfTheRidgeThatTheIntensityLiesOn) {
  RandomOps random(4, 24);
  for (int i = 0; i < property_cases; ++i) {
    const auto [device, conditions, op, larger] = random.next();
    const Placement p = *place(*device, op, conditions);
    if (p.bound == Bound::link || !p.intensity || std::abs(*p.intensity / p.ridge_point - 1) < 1e-9) continue;
    ASSERT_EQ(p.bound == Bound::compute, *p.intensity > p.ridge_point) << "case " << i << ", " << op.kind();
  }
}

inline bool is_sound(const Prediction& p, const Placement& floor) {
  bool sound = floor.floor <= p.low && p.low <= p.time && p.time <= p.high && std::isfinite(p.high.value());
  for (const Level level : all<Level>()) {
    sound =
        sound && p.levels[level].traffic >= Bytes() && p.levels[level].time.value_or(Seconds()) <= p.time * rounding;
  }
  return sound && (p.limiter == Limiter::none) == (floor.bound == Bound::none);
}

TEST(Property, EveryOpHasAFinitePredictionAndRangeAtOrAboveItsFloor) {
  for (const unsigned most_bits : {12U, 52U}) {
    RandomOps random(5, most_bits);
    for (int i = 0; i < property_cases; ++i) {
      const auto [device, conditions, op, larger] = random.next();
      ASSERT_TRUE(is_sound(*predict(*device, op, conditions), *place(*device, op, conditions)))
          << "case " << i << ", " << op.kind();
    }
  }
}

TEST(Property, HostCostsAddTimeAndAWarmCacheSavesIt) {
  RandomOps random(6, 14);
  for (int i = 0; i < property_cases / 4; ++i) {
    const RandomOps::Case c = random.next();
    const auto time = [&](Timing timing, Cache cache) {
      return predict(*c.device, c.op, {timing, cache})->time.value();
    };
    const double kernel = time(Timing::kernel, Cache::cold);
    ASSERT_LE(time(Timing::kernel, Cache::warm), kernel * rounding) << "case " << i << ", " << c.op.kind();
    ASSERT_LE(kernel, time(Timing::graph, Cache::cold) * rounding) << "case " << i << ", " << c.op.kind();
    ASSERT_LE(time(Timing::graph, Cache::cold), time(Timing::eager, Cache::cold) * rounding)
        << "case " << i << ", " << c.op.kind();
  }
}

}  // namespace roofline::test
