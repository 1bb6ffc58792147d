// What only a GPU can show.

#include <atomic>
#include <chrono>
#include <set>
#include <thread>

#include "gpu/on_gpu.hpp"

namespace roofline::test {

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

TEST_F(OnGpu, ASquareGemmHasTheTensorFlopsOfItsTiles) {
  const std::vector<Validation> results = run_and_save({{.op = Gemm{4096, 4096, 4096}, .default_dtype = true}});
  ASSERT_EQ(results.size(), 1U);
  EXPECT_LE(results[0].output_error.value_or(99), 1);
  if (!results[0].profile.not_counted.empty()) return cannot_run(results[0].profile.not_counted);
  // The library may choose tiles that do not divide 4096, such as 320 wide. The count is then exactly the padded one.
  std::set<double> padded_counts;
  for (int rows = 16; rows <= 320; rows += 8) {
    for (int cols = 16; cols <= 320; cols += 8) {
      const auto padded = [](double tile) { return std::ceil(4096 / tile) * tile; };
      padded_counts.insert(2 * padded(rows) * padded(cols) * 4096);
    }
  }
  const double flops = results[0].comparison.counted.tensor_flops.value_or(Flops()).value();
  EXPECT_TRUE(padded_counts.contains(flops)) << flops;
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

TEST_F(OnGpu, TheMonitorSeesTheBandwidthAndTheMemoryOfASaxpy) {
  using Clock = std::chrono::steady_clock;
  std::atomic<std::int64_t> launches = 0;
  const std::jthread load([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); launches += 20) {
      for (int i = 0; i < 20; ++i) launch_saxpy(0, x, y, count);
      cudaDeviceSynchronize();
    }
  });
  std::vector<std::tuple<Report, Clock::time_point, std::int64_t>> samples;
  const auto take = [&](const Report& sample) {
    samples.emplace_back(sample, Clock::now(), launches);
    return samples.size() < 2;
  };
  ASSERT_EQ(error_of(monitor(take, Seconds(1), options.gpu)), "(no error)");
  const auto& [report, end, launches_at_end] = samples.back();
  const auto& [first_report, start, launches_at_start] = samples.front();
  save({}, report);
  if (as_json(report)["gpus"].size() > 1) GTEST_SKIP() << "NVML may number several GPUs otherwise than CUDA does";
  const nlohmann::json seen = as_json(report)["gpus"][0];

  std::size_t free = 0;
  std::size_t total = 0;
  ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  EXPECT_NEAR(seen["memory_used_bytes"], static_cast<double>(total - free), mib(32).value());

  if (seen["dram_gb_per_s"].is_null()) GTEST_SKIP() << "this GPU does not report its bandwidth";
  const double bytes = 12 * static_cast<double>(count) * static_cast<double>(launches_at_end - launches_at_start);
  const double moved_gb_per_s = bytes / std::chrono::duration<double>(end - start).count() / 1e9;
  std::cout << "The kernels moved " << moved_gb_per_s << " GB/s, and the monitor saw " << seen["dram_gb_per_s"] << '\n';
  EXPECT_NEAR(seen["dram_gb_per_s"].get<double>() / moved_gb_per_s, 1, 0.05);
  EXPECT_EQ(seen["bound"], "memory");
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
