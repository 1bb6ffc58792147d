#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace roofline::detail {

struct FileText {
  std::filesystem::path path;
  std::string text;
};

/// Writes each beside its target, and renames them only when all are on the disk. So a failure leaves the old files.
void write_whole_files(const std::vector<FileText>& files);

/// Fails as `write_whole_files` would for a folder that is absent or a file that may not be written.
void require_writable(const std::filesystem::path& path);

}  // namespace roofline::detail
