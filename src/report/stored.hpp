#pragma once

// The files that we write, for a caller that must write several at once.

#include <roofline/report.hpp>

#include "text/whole_file.hpp"

namespace roofline::detail {

FileText calibration_file(const Calibration& calibration, const std::filesystem::path& path);
FileText device_file(const Device& device, const std::filesystem::path& path);
FileText plot_file(const Report& report, const std::filesystem::path& path);

/// Returns its size in bytes.
inline std::size_t store(const FileText& file) {
  write_whole_files({file});
  return file.text.size();
}

}  // namespace roofline::detail
