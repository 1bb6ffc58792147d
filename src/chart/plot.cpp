#include <map>

#include "chart/markup.hpp"
#include "failure.hpp"
#include "text/strings.hpp"
#include "text/whole_file.hpp"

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

}  // namespace detail

std::string to_svg(const Report& report) { return detail::svg_element(report.chart, false); }

Result<std::size_t> write_plot(const Report& report, const std::filesystem::path& file) {
  return detail::as_result([&] {
    const std::string extension = detail::canonical(file.extension().string());
    if (extension != ".svg" && extension != ".html")
      detail::refuse("{}: a plot's name must end in .svg or .html", file.string());
    const std::string text = extension == ".svg" ? to_svg(report) : to_html(report);
    detail::write_whole_file(file, text);
    return text.size();
  });
}

}  // namespace roofline
