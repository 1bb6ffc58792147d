#pragma once

// What a report shows as a picture. Every report has one; `write_plot` in report.hpp draws it.

#include <roofline/place.hpp>
#include <string>
#include <vector>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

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
  bool shows_rate = false;  ///< without FLOPs, it is drawn as the line on which its rate of DRAM puts it
};

/// A whole in its parts, in microseconds or, with a capacity, in bytes.
struct ChartBars {
  std::string title{};
  std::vector<std::pair<std::string, double>> parts{};
  std::optional<Bytes> capacity{};
};

/// One way to serve: tokens per second for each user and for each GPU.
struct OperatingPoint {
  double for_user = 0;
  double for_gpu = 0;
  std::string label{};
};

/// A device's points that no other beats in both, the slowest user first.
struct Frontier {
  std::string device{};
  std::vector<OperatingPoint> points{};
  std::optional<OperatingPoint> chosen{};
};

struct Chart {
  std::string title{};
  std::vector<Device> devices{};
  std::vector<ChartPoint> points{};
  std::vector<std::string> verdict{};  ///< these three appear in HTML only
  std::vector<std::string> hints{};
  std::vector<ChartBars> bars{};
  std::vector<ChartBars> splits{};    ///< of a timeline; all have the same parts
  std::vector<Frontier> frontiers{};  ///< an SVG file shows these in place of the roofline
  double least_for_user = 0;          ///< the limit on them
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
