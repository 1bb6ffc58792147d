#pragma once

#include <filesystem>
#include <string_view>

namespace roofline::detail {

/// Writes beside the target and then renames, so that a failure leaves the old file as it was.
void write_whole_file(const std::filesystem::path& path, std::string_view text);

}  // namespace roofline::detail
