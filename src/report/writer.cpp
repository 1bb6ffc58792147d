#include "report/writer.hpp"

#include <cerrno>
#include <sstream>

#include "failure.hpp"

namespace roofline::detail {

void Writer::write(const Section& section) {
  begin(section);
  for (const Row& cells : section.rows) row(cells);
  end(section.notes);
}

void Output::flush() {
  errno = 0;
  stream_.write(text.data(), static_cast<std::streamsize>(text.size())).flush();
  text.clear();
  if (stream_) return;
  throw Failure(ErrorCode::write_failed,
                "the output could not be written" + (errno != 0 ? ": " + std::generic_category().message(errno) : ""));
}

std::unique_ptr<Writer> make_writer(Output& out, const Style& style) {
  switch (style.format) {
    case Format::json: return make_json_writer(out);
    case Format::csv: return make_csv_writer(out, style);
    case Format::markdown: return make_markdown_writer(out);
    case Format::table: break;
  }
  return make_table_writer(out, style);
}

}  // namespace roofline::detail

namespace roofline {

std::string to_string(const Report& report, const Style& style) {
  std::ostringstream text;
  detail::Output out(text);
  const auto writer = detail::make_writer(out, style);
  for (const detail::Section& section : report.sections) writer->write(section);
  writer->finish();
  out.flush();
  return std::move(text).str();
}

}  // namespace roofline
