#pragma once

#include <memory>
#include <ostream>
#include <roofline/report.hpp>
#include <string>
#include <vector>

namespace roofline::detail {

using Row = std::vector<Cell>;

/// Receives a report piece by piece, so that its rows need not all exist at once.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// Ignores the section's own rows and notes. It must live until `end`.
  virtual void begin(const Section& section) = 0;
  virtual void row(const Row& cells) = 0;
  virtual void end(const std::vector<std::string>& notes) = 0;
  virtual void finish() {}

  void write(const Section& section);
};

/// Keeps what it receives as a Report.
class Recorder : public Writer {
 public:
  void begin(const Section& section) override {
    report.sections.push_back({section.key, section.title, section.layout, section.columns});
  }
  void row(const Row& cells) override { report.sections.back().rows.push_back(cells); }
  void end(const std::vector<std::string>& notes) override { report.sections.back().notes = notes; }

  Report report;
};

/// Text on its way to a stream. It is held back until there is a megabyte of it, so that a short
/// run that fails prints nothing.
class Output {
 public:
  explicit Output(std::ostream& stream) : stream_(stream) {}

  void flush();
  void flush_if_full() {
    if (text.size() >= std::size_t{1} << 20U) flush();
  }

  std::string text;

 private:
  std::ostream& stream_;
};

std::unique_ptr<Writer> make_writer(Output& out, const Style& style);

std::unique_ptr<Writer> make_csv_writer(Output& out, const Style& style);
std::unique_ptr<Writer> make_json_writer(Output& out);
std::unique_ptr<Writer> make_markdown_writer(Output& out);
std::unique_ptr<Writer> make_table_writer(Output& out, const Style& style);

}  // namespace roofline::detail
