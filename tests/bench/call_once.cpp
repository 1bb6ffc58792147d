// Calls each subject one time, for callgrind to count.

#include "subjects.hpp"

int main() {
  using namespace subjects;
  const Device& device = devices::h100_sxm;
  const bool all_answer =
      place_gemm(device, gemm, {}) && place_any_op(device, any_gemm, {}) && predict_gemm(device, large_gemm, {});
  return all_answer ? 0 : 1;
}
