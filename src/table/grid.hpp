#pragma once

// What the table and Markdown writers share: a section as rows of text for people.

#include <string>
#include <vector>

#include "table/writer.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// A number to three or four digits, scaled, with its unit: "1.1 TFLOP", "20.1 us".
std::string humanise(double number, Unit unit);

std::string time_text(Seconds time);

/// "21.2 to 36.1 us". The unit is written once if both ends have the same.
std::string span_text(Seconds low, Seconds high);

/// "14.8 us (13.6 us to 16.3 us)"
std::string ranged_text(Seconds time, Seconds low, Seconds high);

/// For two devices whose predictions cannot be told apart.
std::string overlap_text(std::string_view first, std::string_view second);

/// What the range means, and whether it was widened for want of timings behind this share of the time.
std::string doubt_text(double uncalibrated_share);

struct GridColumn {
  std::string heading;
  bool droppable = false;
  bool numeric = false;
};

struct Grid {
  std::vector<GridColumn> columns;
  std::vector<std::vector<std::string>> rows;
};

/// Collects a section, leaves out what no row has, and turns a sheet on its side.
class GridWriter : public Writer {
 public:
  explicit GridWriter(bool is_verbose) : is_verbose_(is_verbose) {}

  void begin(const Section& section) override;
  void row(const Row& cells) override;
  void end(const std::vector<std::string>& notes) override;
  void finish() override;

 protected:
  /// All text is already printable.
  virtual void print(const std::string& title, Layout layout, Grid grid, std::vector<std::string> notes) = 0;

 private:
  [[nodiscard]] bool is_for_this_length() const;

  const Section* section_ = nullptr;
  std::vector<std::size_t> shown_;
  Grid grid_;
  bool has_estimates_ = false;
  bool is_verbose_;
  bool has_left_out_ = false;
};

/// Keeps the columns for which `keep` is true.
void select_columns(Grid& grid, const std::vector<bool>& keep);

}  // namespace detail
ROOFLINE_END_NAMESPACE
