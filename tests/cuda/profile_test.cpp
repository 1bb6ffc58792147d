#include <cmath>

#include "scripted.hpp"

namespace roofline::test {

using Profiling = Scripted;

inline void launch_two() {
  fake::launch_kernel("_Z5saxpyPfi");
  fake::launch_kernel("second");
}

TEST_F(Profiling, EachKernelGetsItsNameTimeAndCounts) {
  script.counters = {{"dram__bytes.sum", 800},
                     {"gpu__time_duration.sum", 5e9},
                     {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", 100}};
  const Profile result = *profile(launch_two, options);
  ASSERT_EQ(result.capture.kernels.size(), 2U);
  EXPECT_EQ(result.capture.kernels[0].name, "saxpy(float*, int)");
  EXPECT_EQ(result.capture.kernels[1].name, "second");
  const Counted counts = counted(result.capture.kernels[0].metrics);
  EXPECT_DOUBLE_EQ(in_us(*counts.time), 10) << "the time of a profiled pass is never used";
  EXPECT_EQ(counts.vector_flops[DType::fp32], Flops(200));
  EXPECT_EQ(counts.bytes[Level::dram], Bytes(800));
  EXPECT_EQ(result.not_counted, "");
}

TEST_F(Profiling, EveryPassFollowsThePreparationAndAClearedCache) {
  options.prepare = [] { fake::launch_kernel("restore"); };
  ASSERT_EQ(profile([] { fake::launch_kernel("work"); }, options)->capture.kernels.size(), 1U);
  const std::vector<std::string>& events = fake::state().events;
  EXPECT_EQ(std::count(events.begin(), events.end(), "pass"), 4 * 2);
  EXPECT_THAT(std::vector(events.end() - 4, events.end()), ElementsAre("restore", "roofline_read", "pass", "work"));

  fake::reset();
  options.cache = Cache::warm;
  options.replay = Replay::kernel;
  ASSERT_TRUE(profile(launch_two, options));
  EXPECT_EQ(std::count(events.begin(), events.end(), "pass"), 4);
  EXPECT_EQ(std::count(events.begin(), events.end(), "roofline_read"), 0);
}

TEST_F(Profiling, DeniedCountersLeaveTheTimesAndSayWhatToDo) {
  for (const char* call : {"cuptiProfilerInitialize", "cuptiProfilerGetCounterAvailability", "cuptiRangeProfilerEnable",
                           "cuptiRangeProfilerStart"}) {
    script.failing_calls = {{call, 35}};
    const Validation result = *validate(Relu{8, 8}, launch_two, options);
    EXPECT_THAT(result.profile.not_counted, AllOf(HasSubstr("bytes and FLOPs were not counted"),
                                                  HasSubstr("NVreg_RestrictProfilingToAdminUsers=0")));
    EXPECT_EQ(warnings.all.back(), result.profile.not_counted);
    EXPECT_EQ(result.comparison.verdict, Verdict::inconclusive);
    EXPECT_DOUBLE_EQ(in_us(*result.row.conditions.measured), 20);
    EXPECT_FALSE(result.comparison.flops);
  }
}

inline double first_time_us(const Profile& result) { return in_us(*counted(result.capture.kernels[0].metrics).time); }

TEST_F(Profiling, TimesAreRightAfterPyTorchHasSetCuptisClock) {
  script.ticks_per_ns = 2.6;
  EXPECT_NEAR(first_time_us(*profile(launch_two, options)), 10, 0.2);
}

TEST_F(Profiling, BesideAnotherProfilerEventsGiveOneTime) {
  script.failing_calls = {{"cuptiSubscribe", 39}};
  script.seconds_for_a_launch = 1e-5;
  const Profile after = *profile(launch_two, options);
  EXPECT_NEAR(first_time_us(after), 20, 1e-3);
  EXPECT_THAT(after.not_counted, HasSubstr("TEARDOWN_CUPTI=1"));
  script = {.pytorch_is_profiling = true, .seconds_for_a_launch = 1e-5};
  EXPECT_THAT(profile(launch_two, options)->not_counted, HasSubstr("PyTorch's profiler is recording"));
}

TEST_F(Profiling, OnlyGraphsAndSeveralStreamsAreInstrumented) {
  EXPECT_DOUBLE_EQ(first_time_us(*profile([] { fake::launch_kernel("k", {.graph = 1}); }, options)), 15);
  const auto on_two_streams = [] {
    fake::launch_kernel("launched first");
    fake::launch_kernel("started first", {.stream = 1});
  };
  const Profile result = *profile(on_two_streams, options);
  EXPECT_DOUBLE_EQ(first_time_us(result), 15);
  EXPECT_EQ(result.capture.kernels[0].name, "launched first");
}

TEST_F(Profiling, AKernelOnAnotherGpuIsAnError) {
  EXPECT_THAT(error_of(profile([] { fake::launch_kernel("k", {.gpu = 1}); }, options)), HasSubstr("pass gpu = 1"));
}

TEST_F(Profiling, TheCacheIsClearedOnlyAfterThePreparationHasEnded) {
  options.prepare = [] { fake::launch_kernel("restore", {.stream = 1}); };
  ASSERT_TRUE(profile(launch_two, options));
  EXPECT_THAT(fake::state().misuse, IsEmpty());
}

TEST_F(Profiling, ManyKernelsAreCountedInBatchesAndCollectivesNotAtAll) {
  script.counters = {{"dram__bytes.sum", 800}};
  const auto many = [] {
    for (int i = 0; i < 2500; ++i) fake::launch_kernel("k");
  };
  const Profile result = *profile(many, options);
  EXPECT_EQ(result.not_counted, "");
  EXPECT_EQ(counted(result.capture.kernels.at(2499).metrics).bytes[Level::dram], Bytes(800));
  EXPECT_THAT(profile([] { fake::launch_kernel("ncclDevKernel"); }, options)->not_counted, HasSubstr("can hang"));
}

TEST_F(Profiling, EachObstacleHasItsOwnMessage) {
  script.failing_calls = {{"cuptiRangeProfilerEnable", 26}};
  EXPECT_THAT(profile(launch_two, options)->not_counted, HasSubstr("dcgmi profile --pause"));
  script = {.is_virtual = true};
  EXPECT_THAT(profile(launch_two, options)->not_counted, HasSubstr("virtual GPU"));

  script = {.name = "Scripted GPU MIG 1c.3g.40gb"};
  script.counters = {{"dram__bytes.sum", NAN}, {"dram__bytes_read.sum", NAN}, {"dram__bytes_write.sum", NAN}};
  const Profile shared_slice = *profile(launch_two, options);
  EXPECT_THAT(shared_slice.not_counted, HasSubstr("MIG compute instance"));
  EXPECT_FALSE(counted(shared_slice.capture.kernels[0].metrics).bytes[Level::dram]);
}

TEST_F(Profiling, ACallableMustStartTheSameKernelsEachTime) {
  EXPECT_THAT(error_of(profile([] {}, options)), HasSubstr("no kernel"));
  int calls = 0;
  const auto growing = [&] {
    for (int i = ++calls; i > 0; --i) fake::launch_kernel("k");
  };
  EXPECT_THAT(profile(growing, options)->not_counted, HasSubstr("2 kernels were timed but 4 were counted"));
  options.timed_runs = 2;
  EXPECT_THAT(error_of(profile(growing, options)), HasSubstr("runs 1 and 2 differ"));
}

TEST_F(Profiling, AnExceptionFromTheCallablePassesThrough) {
  for (int survived = 0; survived < 5; ++survived) {
    int calls = 0;
    const auto launch = [&] { calls++ == survived ? throw std::logic_error("mine") : launch_two(); };
    EXPECT_THROW(static_cast<void>(profile(launch, options)), std::logic_error);
    EXPECT_THAT(fake::state().held, IsEmpty());
  }
}

TEST_F(Profiling, NoFailureOfAnyCallGoesUnreportedOrLeavesAnythingBehind) {
  const auto attempt = [&](int failing_call) {
    fake::reset();
    be_an_h100();
    script.failing_call_number = failing_call;
    warnings.all.clear();
    return validate_ops({{.op = Gemm{.m = 2, .n = 2, .k = 2, .batch = 2, .bias = true}}}, options);
  };
  ASSERT_TRUE(attempt(-1));
  ASSERT_THAT(warnings.all, IsEmpty());
  const int calls = fake::state().calls;
  EXPECT_GT(calls, 200);
  for (int call = 0; call < calls; ++call) {
    const auto result = attempt(call);
    const std::string told = result ? testing::PrintToString(warnings.all) : error_of(result);
    EXPECT_THAT(told, HasSubstr(fake::state().failed_call));
    EXPECT_TRUE(fake::state().misuse.empty() || fake::state().failed_call.ends_with("Disable")) << told;
    // What a failed call should have given back stays held, and nothing else does.
    const bool was_clean_up = told.find("cleaning up") != std::string::npos ||
                              fake::state().failed_call == "cuptiRangeProfilerStop" ||
                              fake::state().failed_call == "cuptiRangeProfilerPopRange";
    EXPECT_LE(fake::state().held.size(), was_clean_up ? 1U : 0U) << told;
  }
  fake::reset();
}

TEST_F(Profiling, TelemetryIsRecordedAndTroubleIsPointedOut) {
  be_an_h100();
  script.throttle_reasons = 0x1;
  const Telemetry calm = profile(launch_two, options)->telemetry;
  EXPECT_EQ(calm.utilisation, 0.98);
  EXPECT_EQ(calm.memory_used, Bytes(4096));
  EXPECT_EQ(calm.sm_clock, mhz(1410));
  EXPECT_EQ(calm.memory_clock, mhz(1593));
  EXPECT_EQ(calm.watts, 250.5) << "the average over a second is 90";
  EXPECT_EQ(calm.celsius, 61);
  EXPECT_EQ(calm.throttled, "");
  EXPECT_EQ(calm.ecc_corrected, 0);
  EXPECT_THAT(warnings.all, IsEmpty());

  script.throttle_reasons = 0x100 | 0x400;
  EXPECT_EQ(profile(launch_two, options)->telemetry.throttled, "display clock, reliability voltage");
  warnings.all.clear();

  script.throttle_reasons = 0x4 | 0x20;
  script.processes = 3;
  script.ecc_errors_per_query = 5;
  EXPECT_EQ(profile(launch_two, options)->telemetry.ecc_corrected, 5);
  EXPECT_THAT(warnings.all, ElementsAre(HasSubstr("throttled (power cap, temperature)"), HasSubstr("shared with 2"),
                                        HasSubstr("ECC")));

  script.failing_calls = {{"nvmlInit_v2", 9}};
  EXPECT_FALSE(profile(launch_two, options)->telemetry.watts);
  EXPECT_THAT(warnings.all.back(), HasSubstr("will not be recorded"));
}

}  // namespace roofline::test
