#pragma once

#include <map>
#include <roofline/hints.hpp>
#include <roofline/hints/priced_list.hpp>

#include "entries/entry_columns.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A hint whose `ops` are positions in the report's own list.
struct ReportedHint {
  std::string device;
  Hint hint;
  std::string subject;  ///< its ops, by name
};

void keep_best(std::vector<ReportedHint>& hints, std::size_t most = 100);

/// The first two names, and how many more there are.
std::string names_of(const std::vector<std::size_t>& positions, const std::function<std::string(std::size_t)>& name_at);
std::string names_of(const std::vector<ListedOp>& list, const std::vector<std::size_t>& positions);

/// All of the hints for programs. People and the chart get the first few of one device: the chosen one, or else that
/// with the best hint.
std::vector<Section> hint_sections(std::vector<ReportedHint> hints, Chart& chart, std::string_view chosen = {});

/// Finds the hints for a list that is never all in memory, a stretch at a time, and keeps the best.
class HintFinder {
 public:
  explicit HintFinder(const ReportOptions& options) : options_{{options.wiring, options.calibration}} {}

  /// Takes each entry of the `ops` section in turn. Its device must outlive this object.
  void see(const Entry& entry);
  std::vector<ReportedHint> finish();

 private:
  struct Stretch {
    const Device* device = nullptr;
    std::vector<ListedOp> ops{};
    std::vector<std::size_t> positions{};
  };

  void search(Stretch& stretch, bool is_last);
  void add_hints(std::vector<ReportedHint>& best, const Stretch& stretch, bool trains) const;

  HintOptions options_;
  std::map<std::string, Stretch, std::less<>> by_device_;
  std::size_t seen_ = 0;
  bool trains_ = false;                      ///< a backward op has been seen
  std::vector<ReportedHint> for_inference_;  ///< both are kept until it is known which the list is
  std::vector<ReportedHint> for_training_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
