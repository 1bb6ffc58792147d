#pragma once

// What a report shows as a picture. Every report has one; `write_plot` in report.hpp draws it.

#include <roofline/place.hpp>
#include <string>
#include <vector>

namespace roofline::detail {

/// One op or kernel. Its counts and times are those of one run.
struct ChartPoint {
  std::string name{};
  std::string detail{};    ///< such as its shape
  std::size_t device = 0;  ///< a position in `Chart::devices`
  Work work{};             ///< bytes at L1 and L2 are drawn only where they differ from those at DRAM
  std::optional<Bound> bound{};
  double count = 1;
  std::optional<Seconds> floor{};
  std::optional<Seconds> predicted{};
  std::optional<Seconds> measured{};
};

/// A whole in its parts, in microseconds or, with a capacity, in bytes.
struct ChartBars {
  std::string title{};
  std::vector<std::pair<std::string, double>> parts{};
  std::optional<Bytes> capacity{};
};

struct Chart {
  std::string title{};
  std::vector<Device> devices{};
  std::vector<ChartPoint> points{};
  std::vector<std::string> verdict{};  ///< these three appear in HTML only
  std::vector<std::string> hints{};
  std::vector<ChartBars> bars{};
};

}  // namespace roofline::detail
