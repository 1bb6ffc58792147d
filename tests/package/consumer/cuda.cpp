#include <roofline/cuda.hpp>

// Links with no toolkit named, and starts with or without a driver.
int main() {
  const auto profile = roofline::profile([] {}, {{1023}});
  return !profile && profile.error().code == roofline::ErrorCode::no_gpu ? 0 : 1;
}
