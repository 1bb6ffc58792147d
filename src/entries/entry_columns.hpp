#pragma once

#include "entries/entry.hpp"
#include "table/section_spec.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The `ops` section for a list with these contents. Only people need the `shape` column.
SectionSpec<Entry> entry_columns(const ListContents& contents, Layout layout = Layout::list, bool for_people = false);

/// The same for programs alone, over subjects that `view` turns into entries. The caller adds its own columns.
template <class Subject, class View>
SectionSpec<Subject> ops_for_programs(const ListContents& contents, View view) {
  SectionSpec<Subject> spec({.key = "ops", .only_for_programs = true});
  spec.include(entry_columns(contents), view);
  return spec;
}

struct RowWithInputs {
  std::string_view name;
  std::vector<std::size_t> inputs;  ///< the earlier rows whose results it reads
};

/// The cells of the column `inputs`. A row that is not the latest of its name has its number among those too.
std::vector<std::string> input_cells(const std::vector<RowWithInputs>& rows);

/// Whether we compute this column, so that its values in the input are replaced.
bool is_result_key(std::string_view key);

/// The required fields, and those that differ from their defaults: "m=8 n=4096 k=4096 bias".
std::string describe_shape(const Op& written);

/// Adds the entry to a chart, under its kind if it has no name.
ChartPoint& add_point(Chart& chart, const Entry& entry);

}  // namespace detail
ROOFLINE_END_NAMESPACE
