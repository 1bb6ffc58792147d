#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <roofline/report.hpp>
#include <roofline/roofline.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace roofline::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline double matmul_flops(const Op& op) { return work(op)->matmul_flops().value(); }
inline double all_flops(const Op& op) { return work(op)->total_flops().value(); }
inline double bytes_of(const Op& op) { return work(op)->bytes[Level::dram].value(); }

template <class T>
T backward(T op) {
  op.backward = true;
  return op;
}

inline Op parsed(std::string_view kind, const std::vector<std::string>& fields) { return parse_op(kind, fields)->op; }

inline double predicted_us(const Device& device, const Op& op, const Conditions& conditions = {}) {
  return in_us(predict(device, op, conditions)->time);
}

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "(no error)" : result.error().message.c_str();
}

/// Collects warnings.
struct Warnings {
  std::vector<std::string> all;
  Warn sink() {
    return [this](std::string_view message) { all.emplace_back(message); };
  }
};

inline nlohmann::json as_json(const Report& report) { return nlohmann::json::parse(to_string(report, {Format::json})); }

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

inline std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

using Record = std::map<std::string, std::string>;

/// A plain CSV reader that shares nothing with the one under test.
inline std::vector<Record> parse_csv(const std::string& text) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line : lines_of(text)) {
    std::vector<std::string>& cells = rows.emplace_back(1);
    bool quoted = false;
    for (const char c : line) {
      if (c == '"') {
        quoted = !quoted;
      } else if (c == ',' && !quoted) {
        cells.emplace_back();
      } else if (c != '\r') {
        cells.back() += c;
      }
    }
  }
  std::vector<Record> records;
  for (std::size_t row = 1; row < rows.size(); ++row) {
    Record& record = records.emplace_back();
    for (std::size_t i = 0; i < rows[0].size(); ++i) record[rows[0][i]] = rows[row].at(i);
  }
  return records;
}

/// A file of the reference data, which is not part of the repository.
inline std::filesystem::path shared(const char* file) {
  const char* folder = std::getenv("ROOFLINE_SHARED");
  return std::filesystem::path(folder != nullptr ? folder : ROOFLINE_SOURCE "/../shared") / file;
}

/// Skips when the reference data is absent.
class WithSharedData : public testing::Test {
 protected:
  void SetUp() override {
    if (!exists(shared("measurements/gemm.csv"))) GTEST_SKIP() << "no reference data in " << shared("");
  }
};

}  // namespace roofline::test
