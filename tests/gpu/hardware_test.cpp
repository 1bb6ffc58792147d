// What only a GPU can show. Raw counters and reports go to $ROOFLINE_GPU_RESULTS, else to ./gpu-results.

#include <cuda_runtime_api.h>

#include <roofline/cuda.hpp>

#include "../support.hpp"
#include "known_kernels.hpp"

namespace roofline::test {

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    const Result<Device> present = query_device();
    if (!present) return cannot_run(present.error().message.c_str());
    device = *present;
    options.gpu.warn = [](std::string_view message) { std::cerr << "warning: " << message << '\n'; };
    count = static_cast<std::size_t>(std::max(8 * device.l2.size, mib(256)).value()) / 1024 * 256;
    ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&x), 2 * count * sizeof(float)), cudaSuccess);
    y = x + count;
    launch_fill(x, 1, 2 * count);
  }

  static void cannot_run(const std::string& reason) {
    ASSERT_EQ(std::getenv("ROOFLINE_REQUIRE_GPU"), nullptr) << reason;
    GTEST_SKIP() << reason;
  }

  void TearDown() override { cudaFree(x); }

  static std::filesystem::path result_file(const std::string& suffix) {
    const char* given = std::getenv("ROOFLINE_GPU_RESULTS");
    const std::filesystem::path folder = given != nullptr ? given : "gpu-results";
    create_directories(folder);
    return folder / (testing::UnitTest::GetInstance()->current_test_info()->name() + suffix);
  }

  /// With what is needed to use them as test data.
  void save(const std::vector<Profile>& profiles, const Report& report = {}) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    nlohmann::json file{{"gpu", device.name.view()},       {"compute_capability", device.compute_capability.view()},
                        {"driver_cuda_version", driver},   {"toolkit", CUDART_VERSION},
                        {"command", "roofline_gpu_tests"}, {"report", as_json(report)}};
    for (const Profile& each : profiles) {
      nlohmann::json& saved = file["profiles"].emplace_back(nlohmann::json{{"not_counted", each.not_counted}});
      for (const KernelCounters& kernel : each.capture.kernels)
        saved["kernels"].push_back({{"name", kernel.name}, {"metrics", kernel.metrics}});
    }
    std::ofstream(result_file("." + std::to_string(++saved_files) + ".json")) << file.dump(1);
  }

  /// The last kernel's metrics; empty, after a failure or a skip, if it was not counted.
  Metrics count_kernel(const std::function<void()>& launch) {
    const Result<Profile> result = profile(launch, options);
    EXPECT_TRUE(result) << error_of(result);
    if (!result) return {};
    save({*result});
    if (result->not_counted.empty()) return result->capture.kernels.back().metrics;
    cannot_run(result->not_counted);
    return {};
  }

  std::vector<Validation> run_and_save(const std::vector<OpRow>& rows) {
    const Result<std::vector<Validation>> results = validate_ops(rows, options);
    EXPECT_TRUE(results) << error_of(results);
    if (!results) return {};
    std::vector<Profile> profiles;
    for (const Validation& v : *results) profiles.push_back(v.profile);
    const Report report = *report_validations(*results);
    save(profiles, report);
    std::cout << to_string(report);
    return *results;
  }

  [[nodiscard]] float last_y() const {
    float value = 0;
    EXPECT_EQ(cudaMemcpy(&value, y + count - 1, sizeof value, cudaMemcpyDeviceToHost), cudaSuccess);
    return value;
  }

  Device device;
  ProfileOptions options;
  int saved_files = 0;
  std::size_t count = 0;
  float* x = nullptr;
  float* y = nullptr;
};

TEST_F(OnGpu, SaxpyHasItsExactFlopsAndItsColdReads) {
  const Metrics metrics = count_kernel([&] { launch_saxpy(2, x, y, count); });
  if (metrics.empty()) return;
  const auto n = static_cast<double>(count);
  EXPECT_EQ(counted(metrics).vector_flops[DType::fp32]->value(), 2 * n);
  EXPECT_EQ(counted(metrics).tensor_flops, Flops(0));
  EXPECT_NEAR(metrics.at(metrics.contains("dram__bytes_read.sum") ? "dram__bytes_read.sum" : "dram__bytes_op_read.sum"),
              8 * n, 0.02 * 8 * n);
  EXPECT_NEAR(metrics.at("profiled_duration") / counted(metrics).time->value(), 1, 0.15);
}

TEST_F(OnGpu, APackedHalfInstructionIsTwoValues) {
  const Metrics metrics = count_kernel([&] { launch_paired_saxpy(x, y, count); });
  if (metrics.empty()) return;
  EXPECT_EQ(counted(metrics).vector_flops[DType::fp16]->value(), 4 * static_cast<double>(count));
}

TEST_F(OnGpu, ASquareGemmHasItsExactTensorFlops) {
  const std::vector<Validation> results = run_and_save({{.op = Gemm{4096, 4096, 4096}, .default_dtype = true}});
  ASSERT_EQ(results.size(), 1U);
  EXPECT_LE(results[0].output_error.value_or(99), 1);
  if (!results[0].profile.not_counted.empty()) return cannot_run(results[0].profile.not_counted);
  EXPECT_EQ(results[0].comparison.counted.tensor_flops.value_or(Flops()).value(), 2.0 * 4096 * 4096 * 4096);
}

TEST_F(OnGpu, AnInPlaceKernelRunsOnceAfterItsPreparationInBothReplays) {
  options.prepare = [&] { launch_fill(y, 1, count); };
  for (const Replay replay : {Replay::callable, Replay::kernel}) {
    options.replay = replay;
    const Metrics metrics = count_kernel([&] { launch_saxpy(2, x, y, count); });
    if (metrics.empty()) return;
    EXPECT_EQ(last_y(), 3);
    EXPECT_EQ(counted(metrics).vector_flops[DType::fp32]->value(), 2 * static_cast<double>(count));
  }
}

TEST_F(OnGpu, AWrongDescriptionDisagrees) {
  const auto launch = [&] { launch_saxpy(2, x, y, count); };
  const auto elements = static_cast<std::int64_t>(count);
  const Result<Validation> right = validate(Add{1, elements, DType::fp32}, launch, options);
  ASSERT_TRUE(right) << error_of(right);
  save({right->profile});
  if (!right->profile.not_counted.empty()) return cannot_run(right->profile.not_counted);
  EXPECT_NE(right->comparison.verdict, Verdict::disagrees) << right->comparison.reason;
  EXPECT_EQ(validate(Add{1, elements, DType::bf16}, launch, options)->comparison.verdict, Verdict::disagrees);
}

TEST_F(OnGpu, TheSuiteAgreesAndItsMemoryBoundKernelsAreFast) {
  for (const Validation& v : run_and_save({})) {
    SCOPED_TRACE(std::string(v.row.op.kind()) + " " + v.row.name + ": " + v.comparison.reason);
    EXPECT_LE(v.output_error.value_or(99), 1);
    EXPECT_GE(v.comparison.bandwidth_share.value_or(1), 0.85);
    EXPECT_EQ(v.comparison.verdict, v.profile.not_counted.empty() ? Verdict::agrees : Verdict::inconclusive);
  }
}

TEST_F(OnGpu, CeilingsLieBelowTheDatasheetAndOnAnH100NearIt) {
  const Result<Ceilings> ceilings = measure_ceilings(options.gpu);
  ASSERT_TRUE(ceilings) << error_of(ceilings);
  save({}, report_ceilings(*ceilings));
  std::cout << to_string(report_ceilings(*ceilings));
  ASSERT_TRUE(write_device(ceilings->device, result_file(".device.json")));
  EXPECT_EQ(error_of(read_device(result_file(".device.json"))), "(no error)");

  const std::map<std::string, double> least_on_h100{
      {"dram_gb_per_s", 0.88}, {"vector_fp32_tflops", 0.95}, {"tensor_bf16_tflops", 0.70}};
  for (const Ceiling& c : ceilings->figures) {
    if (!least_on_h100.contains(c.key)) continue;
    const double share = c.measured.value_or(0) / c.datasheet.value_or(1);
    EXPECT_GT(share, device.id == "h100-sxm" ? least_on_h100.at(c.key) : 0) << c.key;
    EXPECT_LT(share, device.category == "datacenter" ? 1.02 : 1.35) << c.key;
  }
}

}  // namespace roofline::test
