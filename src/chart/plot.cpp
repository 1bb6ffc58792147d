#include <map>

#include "chart/markup.hpp"
#include "failure.hpp"
#include "report/stored.hpp"
#include "text/strings.hpp"

namespace roofline {
namespace detail {

std::string markup_text(std::string_view text) {
  static const std::map<std::string_view, std::string_view> entities{
      {"&", "&amp;"},
      {"<", "&lt;"},
      {">", "&gt;"},
      {"\"", "&quot;"},
      {"'", "&#39;"},
      {"\xEF\xBF\xBE", "\\ufffe"},
      {"\xEF\xBF\xBF", "\\uffff"}};  // XML has no room for the last two
  const std::string safe = printable(text);
  std::string escaped;
  for (std::string_view rest = safe; !rest.empty();) {
    const std::string_view next = rest.substr(0, rest[0] == '\xEF' ? 3 : 1);
    escaped += entities.contains(next) ? entities.at(next) : next;
    rest.remove_prefix(next.size());
  }
  return escaped;
}

FileText plot_file(const Report& report, const std::filesystem::path& path) {
  const std::string name = canonical(path.filename().string());
  if (!name.ends_with(".svg") && !name.ends_with(".html"))
    refuse("{}: a plot's name must end in .svg or .html", path.string());
  return {path, name.ends_with(".svg") ? to_svg(report) : to_html(report)};
}

}  // namespace detail

std::string to_svg(const Report& report) { return detail::svg_element(report.chart, false); }

Result<std::size_t> write_plot(const Report& report, const std::filesystem::path& file) {
  return detail::as_result([&] { return detail::store(detail::plot_file(report, file)); });
}

}  // namespace roofline
