#pragma once

#include <cuda_runtime_api.h>

#include <roofline/cuda.hpp>

#include "gpu/known_kernels.hpp"
#include "support/support.hpp"

namespace roofline::test {

/// Skips without a GPU. Raw counters and reports go to $ROOFLINE_GPU_RESULTS, else to ./gpu-results.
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

  static std::filesystem::path results_folder() {
    const char* given = std::getenv("ROOFLINE_GPU_RESULTS");
    std::filesystem::path folder = given != nullptr ? given : "gpu-results";
    create_directories(folder);
    return folder;
  }

  static std::filesystem::path result_file(const std::string& suffix) {
    return results_folder() / (testing::UnitTest::GetInstance()->current_test_info()->name() + suffix);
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

}  // namespace roofline::test
