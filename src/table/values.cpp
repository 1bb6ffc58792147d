#include <algorithm>
#include <roofline/detail/spelling.hpp>
#include <roofline/report.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace {

Value value_in(const detail::Section& section, std::size_t entry, std::string_view key) {
  const auto column = std::ranges::find_if(section.columns, [&](const detail::Column& each) {
    std::string whole_key;
    for (const std::string& parent : each.parents) whole_key += parent + ".";
    return !each.key.empty() && (whole_key + each.key == key || whole_key + each.key == detail::spelt_with_ise(key));
  });
  if (column == section.columns.end() || entry >= section.rows.size()) return {};
  return section.rows[entry].at(static_cast<std::size_t>(column - section.columns.begin())).value;
}

}  // namespace

std::size_t Report::size(std::string_view list) const {
  const auto section = std::ranges::find(sections, list, &detail::Section::key);
  return list.empty() || section == sections.end() ? 0 : section->rows.size();
}

Value Report::value(std::string_view list, std::size_t entry, std::string_view key) const {
  return size(list) == 0 ? Value() : value_in(*std::ranges::find(sections, list, &detail::Section::key), entry, key);
}

Value Report::value(std::string_view key) const {
  const auto summary = std::ranges::find(sections, detail::Layout::summary, &detail::Section::layout);
  return summary == sections.end() ? Value() : value_in(*summary, 0, key);
}

ROOFLINE_END_NAMESPACE
