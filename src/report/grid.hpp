#pragma once

// What the table and Markdown writers share: a section as rows of text for people.

#include <string>
#include <vector>

#include "report/writer.hpp"

namespace roofline::detail {

/// A number to three or four digits, scaled, with its unit: "1.1 TFLOP", "20.1 us".
std::string humanise(double number, Unit unit);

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
  void begin(const Section& section) override;
  void row(const Row& cells) override;
  void end(const std::vector<std::string>& notes) override;

 protected:
  /// All text is already printable.
  virtual void print(const std::string& title, Layout layout, Grid grid, std::vector<std::string> notes) = 0;

 private:
  const Section* section_ = nullptr;
  std::vector<std::size_t> shown_;
  Grid grid_;
  bool has_estimates_ = false;
  bool has_uncalibrated_ = false;
};

/// Keeps the columns for which `keep` is true.
void select_columns(Grid& grid, const std::vector<bool>& keep);

}  // namespace roofline::detail
