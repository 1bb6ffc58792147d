// Every command opens with its answer, and takes what people type.

#include <regex>

#include "support/shell.hpp"

namespace roofline::test {

class Answers : public Shell {
 protected:
  /// The first paragraph, as one line.
  static std::string opening(const std::string& text) {
    std::string first = text.substr(0, text.find("\n\n"));
    std::ranges::replace(first, '\n', ' ');
    return first;
  }

  nlohmann::json json_of(const std::string& arguments) {
    const Run result = run("roofline " + arguments + " --format json");
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return nlohmann::json::parse(result.out);
  }
};

TEST_F(Answers, SayWhyTheLimiterIsNotTheBound) {
  const auto first_sentence = [&](const std::string& op) {
    const std::string text = opening(run("roofline op " + op + " -d a100-sxm-80gb").out);
    return text.substr(0, text.find(" The range in"));
  };
  EXPECT_THAT(first_sentence("layernorm rows=16384 cols=4096"),
              AllOf(HasSubstr("memory-bound"),
                    HasSubstr("x its roofline floor. The busiest unit, or limiter, is vector, because")));
  EXPECT_THAT(first_sentence("relu rows=4096 cols=2048"), HasSubstr("DRAM sees only a part"));
  EXPECT_THAT(first_sentence("gemm m=1024 n=1024 k=1024"), HasSubstr("from the caches"));
  EXPECT_THAT(first_sentence("relu rows=4 cols=4"), HasSubstr("launch overhead"));
  for (const char* plain : {"gemm m=8192 n=8192 k=8192", "relu rows=65536 cols=4096"})
    EXPECT_THAT(first_sentence(plain), testing::EndsWith("s)."));
}

TEST_F(Answers, ComeFirstWithTheirEvidenceOnOneScreen) {
  const std::string serve = "model llama-3-8b --phase serve --input-tokens 512 --output-tokens 64 ";
  for (const auto& [arguments, answer] :
       Record{{"op gemm m=8 n=4096 k=4096 -d h100-sxm", "This gemm is memory-bound on h100-sxm"},
              {"ops examples/llama_layer.csv -d l4 -d b200 -d t4", "on b200, the fastest of the 3 devices"},
              {"model llama-3-70b -d h100-sxm", "The model does NOT fit on h100-sxm"},
              {"model gpt2 -d l4 -d b200 -d a10", "The model fits on b200"},
              {"model llama-3-8b -d h100-sxm --gpus 8 --search", "The fastest layout is on h100-sxm"},
              {serve + "-d l40s", "the time to the first token (TTFT) is"},
              {serve + "-d l40s --max-tpot-ms 1", "OVER the latency limit"},
              {"trace examples/trace.json", "the bottleneck"},
              {"counters examples/counters.csv -d h100-sxm", "-bound"},
              {"devices h100-sxm", "989"}}) {
    SCOPED_TRACE(arguments);
    const std::string out = run("roofline " + arguments + " --plot page.html").out;
    EXPECT_THAT(opening(out), HasSubstr(answer));
    EXPECT_LE(lines_of(out).size(), 45U);
    EXPECT_THAT(out, Not(HasSubstr("*")));
    EXPECT_THAT(contents_of(folder / "page.html"), HasSubstr(answer));
  }
}

TEST_F(Answers, VerboseHasTheRest) {
  const std::string command = "roofline op gemm m=8 n=4096 k=4096 -d h100-sxm";
  EXPECT_THAT(run(command).out, AllOf(HasSubstr("--verbose"), Not(HasSubstr("l2 traffic"))));
  EXPECT_THAT(run(command + " --verbose").out, AllOf(Not(HasSubstr("--verbose")), HasSubstr("l2 traffic")));
  EXPECT_EQ(run(command + " --format json").out, run(command + " --format json -v").out);
}

TEST_F(Answers, AHintIsGivenOnceAndSaysIfItChangesTheWork) {
  const std::string command = "op gemm m=8 n=28672 k=4096 -d h100-sxm -d l40s -d b200";
  const std::string out = run("roofline " + command).out;
  EXPECT_THAT(out, HasSubstr("store the weights"));
  EXPECT_EQ(out.find("store the weights"), out.rfind("store the weights"));

  const nlohmann::json hint = json_of(command)["hints"][0];
  ASSERT_EQ(hint["kind"], "raise_batch");
  const std::string change = hint["change"];
  std::smatch rows;
  ASSERT_TRUE(std::regex_search(change, rows, std::regex("to ([0-9]+)"))) << change;
  const auto time_of = [&](const std::string& m) {
    return json_of("op gemm m=" + m + " n=28672 k=4096 -d " +
                   hint["device"].get<std::string>())["ops"][0]["predicted_us"]
        .get<double>();
  };
  EXPECT_NEAR(hint["latency_ratio"], time_of(rows[1]) / time_of("8"), 1e-6);
  EXPECT_NEAR(hint["after_us"], time_of(rows[1]) * 8 / std::stod(rows[1]), 1e-6);
}

TEST_F(Answers, MoreWorkAtOnceIsAGainInThroughputAndNoSavedTime) {
  const std::string out = run("roofline model llama-3-8b -d h100-sxm --phase decode --format markdown").out;
  const std::vector<std::string> lines = lines_of(out);
  const auto row = std::ranges::find_if(
      lines, [](const std::string& line) { return line.find("raise the batch") != std::string::npos; });
  ASSERT_NE(row, lines.end()) << out;
  EXPECT_THAT(*row, AllOf(HasSubstr("x the throughput at"), HasSubstr("x the latency"), Not(HasSubstr(" ms"))));
}

TEST_F(Answers, TheWinnersFlagsGiveItsSpeedAgain) {
  for (const std::string asked :
       {"model qwen3-30b-a3b -d h100-sxm --gpus 16 --global-batch 128",
        "model llama-3-70b -d h100-sxm --phase serve --input-tokens 512 --output-tokens 64 --max-tpot-ms 40"}) {
    const std::string answer = opening(run("roofline " + asked + " --search").out);
    std::smatch flags;
    ASSERT_TRUE(std::regex_search(answer, flags, std::regex(R"(with (--[^.]*)\.)"))) << answer;
    EXPECT_EQ(json_of(asked + " " + flags.str(1))["tokens_per_s_per_gpu"],
              json_of(asked + " --search")["layouts"][0]["tokens_per_s_per_gpu"]);
  }
}

TEST_F(Answers, ShortFlagsAndSuffixesAreUnderstood) {
  const nlohmann::json plan =
      json_of("model Qwen3-30B-A3B -d b200 --gpus 64 --tp 2 --pp 4 --cp 2 --ep 8 --seq 32k --tokens 1.5T");
  EXPECT_EQ(plan["tensor_parallel"], 2);
  EXPECT_EQ(plan["pipeline_parallel"], 4);
  EXPECT_EQ(plan["context_parallel"], 2);
  EXPECT_EQ(plan["expert_parallel"], 8);
  EXPECT_EQ(plan["seq"], 32768);
  EXPECT_EQ(plan["run_tokens"], 1.5e12);
  EXPECT_THAT(run("roofline model gpt2 -d l4 --seq 12q").err, HasSubstr("'12q'"));
}

TEST_F(Answers, AModelIsFoundInTheHuggingFaceCache) {
  run("m=home/hub/models--acme--small; mkdir -p $m/refs $m/blobs $m/snapshots/abc $m/snapshots/old;"
      "printf abc > $m/refs/main; cp examples/config.json $m/blobs/1; echo {} > $m/snapshots/old/config.json;"
      "ln -s ../../blobs/1 $m/snapshots/abc/config.json");
  const std::string with_cache = "unset HF_HUB_CACHE HUGGINGFACE_HUB_CACHE; HF_HOME=home roofline model -d l4 ";
  const auto found = nlohmann::json::parse(run(with_cache + "acme/small --format json").out);
  EXPECT_EQ(found["model"], "acme/small");
  EXPECT_EQ(found["parameters"], json_of("model examples/config.json -d l4")["parameters"]);
  const Run absent = run(with_cache + "acme/large");
  EXPECT_EQ(absent.exit_code, 2);
  EXPECT_THAT(absent.err, AllOf(HasSubstr("acme/large"), HasSubstr("home/hub")));
}

TEST_F(Answers, TakeEitherSpelling) {
  const auto expect_alike = [&](const std::string& ise) {
    EXPECT_EQ(json_of(std::regex_replace(ise, std::regex("(quant|optim)is"), "$1iz")), json_of(ise));
  };
  expect_alike("model gpt2 -d l4 --optimiser-dtype bf16");
  expect_alike("model gpt2 -d l4 --optimiser-dtype=bf16");
  expect_alike("op quantise rows=64 cols=64 -d l4");
  expect_alike("op gemm m=64 n=64 k=64 dtype=fp8 group_size=32 quantise=1 -d l4");
  EXPECT_EQ(json_of("model gpt2 -d l4 --optimizer-dtype bf16")["optimiser_dtype"], "bf16");
  std::ofstream(folder / "quantized.csv") << "op,name,m,n,k,dtype,Quantize,vectorize\ngemm,quantize,8,8,8,fp8,1,yes\n";
  const nlohmann::json row = json_of("ops quantized.csv -d l4")["ops"][0];
  EXPECT_EQ(row["name"], "quantize");  // users' own text stays
  EXPECT_EQ(row["vectorize"], "yes");
  EXPECT_EQ(row["quantise"], "1");
}

TEST_F(Answers, GiveEachDevicesRangeInAComparison) {
  const std::regex range(R"([\d.]+( [mun]?s)? to [\d.]+)");
  for (const std::string command : {"op gemm m=4096 n=4096 k=4096", "ops examples/llama_layer.csv", "model gpt2",
                                    "model gpt2 --phase serve --input-tokens 64 --output-tokens 8"}) {
    const std::string text = run("roofline " + command + " -d h100-sxm -d h200-sxm -d l4").out;
    const std::size_t heading = text.find("80% range");
    const std::string table = text.substr(heading, text.find("\n\n", heading) - heading);
    EXPECT_EQ(std::distance(std::sregex_iterator(table.begin(), table.end(), range), {}), 3) << text;
    EXPECT_THAT(std::regex_replace(text, std::regex("\n"), " "), HasSubstr("overlap, so either may be the faster"));
  }
}

TEST_F(Answers, FuseForTrainingEvenIfTheBackwardRowsComeLate) {
  const auto fused_bytes = [&](const char* last_row) {
    std::ofstream list(folder / "long.csv");
    list << "op,rows,cols,backward\nsoftmax,8192,8192,0\ndropout,8192,8192,0\n";
    for (int row = 0; row < 2500; ++row) list << "reduce,8,8,0\n";
    list << last_row << std::flush;
    return json_of("ops long.csv -d h100-sxm")["hints"][0]["after_bytes"].get<double>();
  };
  EXPECT_EQ(fused_bytes("reduce,8,8,1\n") - fused_bytes(""), 2 * 8192 * 8192);  // the softmax's output is kept
}

TEST_F(Answers, GiveAnEpiloguesSavingARangeEvenIfTheOpsWereMeasured) {
  std::ofstream(folder / "timed.csv")
      << "op,m,n,k,rows,cols,measured_us\ngemm,8192,4096,512,,,70\nrelu,,,,8192,4096,50\n";
  const nlohmann::json hint = json_of("ops timed.csv -d h100-sxm")["hints"][0];
  EXPECT_EQ(hint["kind"], "fuse_epilogue");
  EXPECT_LT(hint["saved_low_us"], 0.81 * hint["saved_us"].get<double>());
}

}  // namespace roofline::test
