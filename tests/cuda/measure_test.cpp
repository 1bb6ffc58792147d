#include "scripted.hpp"

namespace roofline::test {

using Measuring = Scripted;

// The fake's clock runs by the loads and multiply-adds that the kernels execute, so these hold only if
// the host counts the same bytes and FLOPs.
TEST_F(Measuring, EachFigureIsWhatTheKernelsDidOverTheirTime) {
  script.gpus = 2;
  const Ceilings ceilings = *measure_ceilings(options.gpu);
  std::map<std::string, double> expected{{"dram_gb_per_s", fake::dram_bytes_per_s / 1e9},
                                         {"l2_gb_per_s", fake::l2_bytes_per_s / 1e9},
                                         {"l1_gb_per_s", fake::l1_bytes_per_s / 1e9},
                                         {"dram_latency_cycles", fake::l2_cycles},
                                         {"l2_latency_cycles", fake::l2_cycles},
                                         {"l1_latency_cycles", fake::l1_cycles},
                                         {"launch_us", fake::launch_s * 1e6}};
  for (const std::string copy : {"host_to_device", "device_to_host", "peer"})
    expected[copy + "_gb_per_s"] = fake::copy_bytes_per_s / 1e9;
  for (const std::string dtype : {"fp64", "fp32", "fp16"})
    expected["vector_" + dtype + "_tflops"] = fake::vector_flops_per_s / 1e12;
  for (const std::string dtype : {"fp64", "tf32", "fp16", "bf16", "fp8", "int8"})
    expected["tensor_" + dtype + "_tflops"] = fake::matmul_flops_per_s / 1e12;
  EXPECT_EQ(ceilings.figures.size(), expected.size());
  for (const Ceiling& c : ceilings.figures) {
    EXPECT_NEAR(c.measured.value_or(0) / expected.at(c.key), 1, 1e-4) << c.key << c.note;
    EXPECT_EQ(c.telemetry.celsius, 61);
  }
}

TEST_F(Measuring, TheDeviceFileHasTheMeasuredRoofs) {
  const Run measured = run("FAKE_GPU_FAILS=cublasLtMatmul=13 roofline measure -o mine.json");
  ASSERT_EQ(measured.exit_code, 0) << measured.err;
  EXPECT_THAT(measured.err, HasSubstr("1: dram_gb_per_s"));
  EXPECT_THAT(measured.out,
              AllOf(HasSubstr("62.5%"), HasSubstr("no other GPU"), HasSubstr("tensor_fp8_tflops was not measured")));

  const Device device = *read_device(folder / "mine.json", warnings.sink());
  EXPECT_THAT(warnings.all, IsEmpty());
  EXPECT_EQ(device.id, "scripted-gpu-measured");
  EXPECT_NEAR(bandwidth(device, Level::dram).value() / fake::dram_bytes_per_s, 1, 1e-4);
  EXPECT_NEAR(bandwidth(device, Level::l2).value() / fake::l2_bytes_per_s, 1, 1e-4);
  EXPECT_NEAR(peak(device, DType::fp32).value() / fake::vector_flops_per_s, 1, 1e-4);
  EXPECT_EQ(device.rated.vector[DType::fp32], 256);
  EXPECT_THAT(std::string(device.estimated.view()), Not(HasSubstr("l2_")));
}

}  // namespace roofline::test
