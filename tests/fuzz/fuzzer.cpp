// The libFuzzer target of the reader that ROOFLINE_READER names.

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "readers.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string result = roofline::test::read_and_write(ROOFLINE_READER, {data, size});
  if (!result.starts_with("error: ") && !nlohmann::json::accept(result)) std::abort();
  return 0;
}
