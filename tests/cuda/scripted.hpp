#pragma once

#include <roofline/cuda.hpp>

#include "fake/fake_gpu.hpp"
#include "support/shell.hpp"

namespace roofline::test {

/// Every test on the fake GPU must leave nothing held, and misuse nothing.
class Scripted : public Shell {
 protected:
  void SetUp() override {
    Shell::SetUp();
    fake::reset();
    options.gpu.warn = warnings.sink();
    options.timed_runs = 1;
  }

  void TearDown() override {
    EXPECT_THAT(fake::state().held, IsEmpty());
    EXPECT_THAT(fake::state().misuse, IsEmpty());
    Shell::TearDown();
  }

  /// What the driver of an H100 SXM reports. Kernels of its size are not run.
  static void be_an_h100() {
    fake::state().script = {.name = "NVIDIA H100 80GB HBM3",
                            .sms = 132,
                            .khz = 1'980'000,
                            .memory_khz = 2'619'000,
                            .bus_bits = 5120,
                            .l2_bytes = 50 << 20,
                            .memory_bytes = 85'018'279'936,
                            .runs_kernels = false};
  }

  fake::Script& script = fake::state().script;
  Warnings warnings;
  ProfileOptions options;
};

}  // namespace roofline::test
