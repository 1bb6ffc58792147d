#pragma once

#include <map>
#include <roofline/hints.hpp>

#include "report/op_columns.hpp"

namespace roofline::detail {

/// A hint whose `ops` are positions in the report's own list.
struct ReportedHint {
  std::string device;
  Hint hint;
  std::string subject;  ///< its ops, by name
};

std::string names_of(const std::vector<ListedOp>& list, const std::vector<std::size_t>& positions);

/// All of the hints for programs, and the first few for people, which the chart gets too.
std::vector<Section> hint_sections(std::vector<ReportedHint> hints, Chart& chart);

/// Finds the hints for a list that is never all in memory, a stretch at a time, and keeps the best.
class HintFinder {
 public:
  explicit HintFinder(const ReportOptions& options) : options_{{options.wiring, options.calibration}} {}

  /// Takes each entry of the `ops` section in turn. Its device must outlive this object.
  void see(const PlacedOp& placed);
  std::vector<ReportedHint> finish();

 private:
  struct Stretch {
    const Device* device = nullptr;
    std::vector<ListedOp> ops{};
    std::vector<std::size_t> positions{};
  };

  void search(Stretch& stretch);

  HintOptions options_;
  std::map<std::string, Stretch, std::less<>> by_device_;
  std::size_t seen_ = 0;
  std::vector<ReportedHint> best_;
};

}  // namespace roofline::detail
