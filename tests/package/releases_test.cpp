// Each release leaves a folder in tests/package, with the files that it wrote. Those are never changed.

#include <roofline/fit.hpp>

#include "support/shell.hpp"

namespace roofline::test {

class Release : public Shell, public testing::WithParamInterface<const char*> {
 protected:
  using Json = nlohmann::json;

  [[nodiscard]] static std::filesystem::path stored(const std::string& file) {
    return std::filesystem::path(ROOFLINE_SOURCE "/tests/package") / GetParam() / file;
  }

  /// Every key of `old` is still there. Predicted values may change, so only those of `exact` are compared.
  static void expect_kept(const Json& old, const Json& now, const std::function<bool(const std::string&)>& is_exact) {
    const Json present = now.flatten();
    const Json before = old.flatten();
    for (const auto& [path, value] : before.items()) {
      if (path.starts_with("/hints/") && !path.starts_with("/hints/0/")) continue;  // their number follows predictions
      ASSERT_TRUE(present.contains(path)) << path;
      if (!is_exact(path.substr(path.rfind('/') + 1))) continue;
      EXPECT_EQ(present[path], value) << path;
    }
  }

  /// A hint goes when its saving does, as padding on an MI300X has. A hint's keys are then looked for in the trace's.
  [[nodiscard]] Json with_a_hint(const Json& old, Json report) const {
    if (old.contains("hints") && !old["hints"].empty() && report.at("hints").empty())
      report["hints"] = Json::parse(contents_of(folder / "trace.json")).at("hints");
    return report;
  }

  static bool is_count(const std::string& key) { return key == "flops" || key == "matmul_flops" || key == "bytes"; }
};

TEST_P(Release, ItsCommandsStillRunAndGiveEveryKey) {
  const Run result = run("set -e; . '" + stored("commands.sh").string() + "'");
  ASSERT_EQ(result.exit_code, 0) << result.err;
  for (const auto& file : std::filesystem::directory_iterator(stored(""))) {
    SCOPED_TRACE(file.path());
    const std::string now = contents_of(folder / file.path().filename());
    if (file.path().extension() == ".json") {
      const Json old = Json::parse(contents_of(file));
      expect_kept(old, with_a_hint(old, Json::parse(now)), is_count);
    }
    if (file.path().extension() == ".csv") expect_kept(parse_csv(contents_of(file)), parse_csv(now), is_count);
  }
}

TEST_P(Release, ItsDeviceAndCalibrationOpenWhole) {
  ASSERT_TRUE(write_device(*read_device(stored("device.json")), folder / "device.json"));
  ASSERT_TRUE(write_calibration(*read_calibration(stored("calibration.json")), folder / "calibration.json"));
  for (const char* file : {"device.json", "calibration.json"}) {
    expect_kept(Json::parse(contents_of(stored(file))), Json::parse(contents_of(folder / file)),
                [](const std::string& key) { return key != "schema"; });
  }
}

TEST_P(Release, ItsReportsOpenAsOpLists) {
  for (const std::string file : {"op.json", "ops.csv", "model.json"}) {
    SCOPED_TRACE(file);
    const std::string text = contents_of(stored(file));
    const bool is_csv = file.ends_with(".csv");
    const Run result = run("roofline ops '" + stored(file).string() + "' --format " + (is_csv ? "csv" : "json"));
    ASSERT_EQ(result.err, "");
    Json old = is_csv ? Json(parse_csv(text)) : Json::parse(text)["ops"];
    for (Json& op : old) op.erase("step_share");  // a list has no step
    expect_kept(old, is_csv ? Json(parse_csv(result.out)) : Json::parse(result.out)["ops"],
                [](const std::string& key) { return is_count(key) || key == "name" || key == "count"; });
  }
}

INSTANTIATE_TEST_SUITE_P(, Release, testing::Values("0.1.0", "0.2.0", "0.3.0"));

}  // namespace roofline::test
