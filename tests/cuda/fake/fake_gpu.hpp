#pragma once

// A stand-in for the driver, CUPTI, cuBLASLt and NVML. It runs our real kernels on the CPU, and answers
// everything else from a script. So it proves call order, clean-up and arithmetic, and nothing about a
// real GPU's times or counters.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "activity.hpp"

namespace fake {

struct Script {  // NOLINT(clang-analyzer-optin.performance.Padding): ordered by topic
  std::string name = "Scripted GPU";
  int major = 9;
  int minor = 0;
  int gpus = 1;
  int sms = 2;
  int khz = 10'000;
  int memory_khz = 10'000;
  int bus_bits = 64;
  int l2_bytes = 1 << 16;
  std::size_t memory_bytes = 1 << 24;
  int watts = 0;  ///< the power limit; 0 if NVML does not report one
  int driver_version = 99'000;
  bool runs_kernels = true;

  std::map<std::string, int, std::less<>> failing_calls{};  ///< and their codes
  int failing_call_number = -1;
  std::map<std::string, double> counters{};  ///< of every kernel; the others read 0
  bool counts_kernels = false;               ///< their times and counters follow from their `Activity` instead
  std::size_t passes = 2;
  bool is_virtual = false;

  double ticks_per_ns = 1;  ///< of CUPTI's clock
  bool pytorch_is_profiling = false;
  double seconds_for_a_launch = 0;  ///< on the clock of events

  std::map<unsigned, double> gpm_percent{};  ///< by NVML's ids; a GPU without any is older than Hopper
  std::vector<std::uint64_t> xids{};
  bool is_lost = false;
  std::uint64_t throttle_reasons = 0;
  unsigned processes = 1;
  std::uint64_t ecc_errors_per_query = 0;
  std::function<void(void* output)> after_matmul{};
};

// What the fake's clock charges for the work that the kernels really do.
inline constexpr double dram_bytes_per_s = 0.1e9;
inline constexpr double l2_bytes_per_s = 0.2e9;
inline constexpr double l1_bytes_per_s = 0.8e9;
inline constexpr double vector_flops_per_s = 0.1e9;
inline constexpr double matmul_flops_per_s = 2e9;
inline constexpr double copy_bytes_per_s = 0.05e9;
inline constexpr double launch_s = 5e-3;
inline constexpr int l1_cycles = 30;
inline constexpr int l2_cycles = 200;
inline constexpr std::uint64_t traced_ns = 10'000;  ///< how long every kernel takes, uninstrumented

struct State {
  Script script{};
  int calls = 0;
  std::string failed_call{};
  std::map<std::string, int> held{};  ///< handles and switches that are not yet given back
  std::vector<std::string> misuse{};
  std::vector<std::string> events{};  ///< kernels and the starts of passes, in order
  double clock_s = 0;
  bool other_stream_is_busy = false;
};

State& state();
/// Forgets everything but the default script.
void reset();

struct Where {
  std::uint32_t stream = 0;  ///< the others are non-blocking, and overtake stream 0
  std::uint32_t gpu = 0;
  std::uint32_t graph = 0;
};

/// What a user's callable does.
void launch_kernel(const char* name, Where where = {}, const Activity& activity = {});

/// The start of every call: its scripted error code, or 0.
int enter(std::string_view call);
void hold(const char* what);
void give_back(const char* what);
void require(bool holds, const char* what);

}  // namespace fake

// Defines a function of the fake, which fails if the script says so.
#define FAKE_ENTER(Code) \
  if (const int code = fake::enter(__func__); code != 0) return static_cast<Code>(code)
