// These use the real CUPTI, whose host API needs no GPU.

#include "metric_set.hpp"

#include "../support.hpp"

namespace roofline::test {

struct ChipCase {
  const char* name;
  const char* compute_capability;
  std::size_t tensor_passes;
};

inline std::ostream& operator<<(std::ostream& out, const ChipCase& chip) { return out << chip.name; }

class MetricSets : public testing::TestWithParam<ChipCase> {};

TEST_P(MetricSets, HaveEveryMetricInThePlannedPasses) {
  const detail::Chip chip{GetParam().name, GetParam().compute_capability};
  if (chip.name.starts_with("GB") && CUDA_VERSION < 13000) GTEST_SKIP() << "these counts are those of CUPTI 13";
  const detail::Cupti cupti;
  std::vector<std::string> names;
  for (const auto& [subject, passes] : {std::pair{detail::Subject::traffic, std::size_t{1}},
                                        {detail::Subject::arithmetic, 1},
                                        {detail::Subject::tensor, GetParam().tensor_passes}}) {
    const detail::MetricSet set(cupti, chip, subject, {});
    EXPECT_EQ(set.passes, passes);
    names.insert(names.end(), set.names.begin(), set.names.end());
  }
  const bool has_tensor_cores = GetParam().tensor_passes > 0;
  EXPECT_THAT(names, testing::IsSupersetOf(needed_metrics(has_tensor_cores ? chip.compute_capability : "")));
  EXPECT_THAT(names, testing::Contains(testing::EndsWith("_read.sum")));
}

INSTANTIATE_TEST_SUITE_P(
    TuringToBlackwell, MetricSets,
    testing::Values(ChipCase{"TU102", "7.5", 1}, ChipCase{"TU104", "7.5", 1}, ChipCase{"TU106", "7.5", 1},
                    ChipCase{"TU116", "7.5", 0}, ChipCase{"TU117", "7.5", 0}, ChipCase{"GA100", "8.0", 7},
                    ChipCase{"GA102", "8.6", 7}, ChipCase{"GA103", "8.6", 7}, ChipCase{"GA104", "8.6", 7},
                    ChipCase{"GA106", "8.6", 7}, ChipCase{"GA107", "8.6", 7}, ChipCase{"AD102", "8.9", 8},
                    ChipCase{"AD103", "8.9", 8}, ChipCase{"AD104", "8.9", 8}, ChipCase{"AD106", "8.9", 8},
                    ChipCase{"AD107", "8.9", 8}, ChipCase{"GH100", "9.0", 6}, ChipCase{"GB100", "10.0", 7},
                    ChipCase{"GB102", "10.0", 7}, ChipCase{"GB110", "10.3", 8}, ChipCase{"GB202", "12.0", 10},
                    ChipCase{"GB203", "12.0", 10}, ChipCase{"GB205", "12.0", 10}, ChipCase{"GB206", "12.0", 10},
                    ChipCase{"GB207", "12.0", 10}),
    [](const auto& each) { return each.param.name; });

}  // namespace roofline::test
