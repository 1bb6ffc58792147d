#include "support/shell.hpp"

namespace roofline::test {

/// Plans each published run through the command, whose flags are the table's columns.
class PublishedRuns : public Shell {
 protected:
  void SetUp() override {
    if (!exists(shared("measurements/runs"))) GTEST_SKIP() << "no reference data in " << shared("");
    Shell::SetUp();
  }

  nlohmann::json planned_run(const Record& row, std::string flags, std::initializer_list<std::string> columns) {
    for (std::string column : columns) {
      const std::string& cell = row.at(column);
      std::ranges::replace(column, '_', '-');
      if (!cell.empty()) flags.append(" --").append(column).append(" ").append(cell);
    }
    const std::string config = (shared("measurements/runs/models") / row.at("model")).string() + ".json";
    return nlohmann::json::parse(run("roofline model --format json '" + config + "' " + flags).out);
  }
};

TEST_F(PublishedRuns, TheErrorOfTrainingHolds) {
  const std::vector<Record> rows = parse_csv(contents_of(shared("measurements/runs/training.csv")));
  double error = 0;
  double count = 0;
  for (std::size_t i = 0; i < rows.size(); i += 5) {
    if (rows[i].at("tokens_per_s_per_gpu").empty()) continue;
    const auto json = planned_run(rows[i], rows[i].at("compiled") == "yes" ? "--compile" : "",
                                  {"device", "gpus", "gpus_per_node", "network", "framework", "dtype", "seq", "batch",
                                   "accumulate", "tensor_parallel", "pipeline_parallel", "virtual_stages",
                                   "context_parallel", "expert_parallel", "zero", "recompute", "lora_rank"});
    error += std::abs(json["tokens_per_s_per_gpu"].get<double>() / std::stod(rows[i].at("tokens_per_s_per_gpu")) - 1);
    ++count;
  }
  EXPECT_LT(error / count, 0.12);
}

TEST_F(PublishedRuns, TheErrorOfServingHolds) {
  const std::vector<Record> rows = parse_csv(contents_of(shared("measurements/runs/inference.csv")));
  double error = 0;
  double count = 0;
  for (std::size_t i = 0; i < rows.size(); i += 8) {
    const auto json =
        planned_run(rows[i], "--phase serve --load " + rows[i].at("mode"),
                    {"device", "gpus", "tensor_parallel", "pipeline_parallel", "expert_parallel", "engine", "dtype",
                     "weight_dtype", "kv_dtype", "concurrency", "input_tokens", "output_tokens"});
    for (const char* key : {"tpot_ms", "output_tokens_per_s_per_gpu", "ttft_ms"}) {
      if (rows[i].at(key).empty()) continue;
      error += std::abs(json[key].get<double>() / std::stod(rows[i].at(key)) - 1);
      ++count;
      break;
    }
  }
  EXPECT_LT(error / count, 0.14);
}

}  // namespace roofline::test
