#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <roofline/models.hpp>
#include <roofline/version.hpp>
#include <sstream>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::cli {
namespace {

constexpr int exit_failed_check = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_no_gpu = 3;

template <class Enum>
void add_choice(CLI::App& command, const std::string& name, Enum& target, const std::map<std::string, Enum>& choices,
                const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  command
      .add_option_function<std::string>(
          name, [&target, choices](const std::string& value) { target = choices.at(value); }, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case));
}

template <class Enum>
void add_choice(CLI::App& command, const std::string& name, Enum& target, const std::string& help) {
  std::map<std::string, Enum> choices;
  for (const Enum value : all<Enum>()) choices.emplace(to_string(value), value);
  add_choice(command, name, target, choices, help);
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, const std::string& name, const std::string& summary,
                      void (*run)(const Arguments&)) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.callback([&arguments, run] {
    for (const std::string& file : {arguments.output, arguments.plot}) {
      if (!file.empty()) detail::require_writable(file);  // before the work that would be lost
    }
    if (!arguments.output.empty() && arguments.output == arguments.plot)
      detail::refuse("-o and --plot name the same file");
    run(arguments);
  });
  command
      .add_option_function<std::string>(
          "-d,--device", [&arguments](const std::string& device) { arguments.devices.push_back(device); },
          "A catalog name, a device file, or auto for the GPU present; may be repeated")
      ->trigger_on_parse();
  add_choice(command, "--format", arguments.style.format, "Output format; the default is table");
  command.add_option("--plot", arguments.plot, "Also write a chart: FILE.svg, or FILE.html for an interactive report")
      ->check([](const std::string& file) {
        const std::string lower = detail::canonical(file);
        return lower.ends_with(".svg") || lower.ends_with(".html") ? "" : "the name must end in .svg or .html";
      });
  return command;
}

void add_prediction_options(CLI::App& command, Arguments& arguments) {
  command.add_option("--calibration", arguments.calibration, "Constants from `roofline calibrate`");
  command
      .add_option("--gpus-per-node", arguments.gpus_per_node, "For collectives; the default is 8, or all on one switch")
      ->check(CLI::Range(1, 1'000'000).description(""));
  command.add_option("--network", arguments.network, "Between nodes, for each GPU: infiniband:GBIT or roce:GBIT");
}

void add_list_options(CLI::App& command, Arguments& arguments) {
  add_prediction_options(command, arguments);
  add_choice(command, "--decimal", arguments.decimal_mark,
             {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
             "A file's decimal mark, where its numbers leave it open");
}

void add_devices(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, "devices", "List the devices, show one, or compare several", run_devices);
  command.add_option_function<std::vector<std::string>>(
      "NAME", [&](const auto& names) { arguments.devices.insert(arguments.devices.end(), names.begin(), names.end()); },
      "Catalog names or device files");
  command.add_option("--price", arguments.prices, "NAME=DOLLARS, to buy or per hour; may be repeated")
      ->allow_extra_args(false);
  command.footer(R"(Examples:
  roofline devices
  roofline devices "RTX 4090"
  roofline devices h100-sxm l40s --price h100-sxm=2.50 --price l40s=0.90)");
}

void add_op(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "op", "Place one op, on one or several devices", run_op);
  const CLI::Option* kind = command.add_option("KIND", arguments.kind, "The kind of op")->required();
  command.add_option("FIELDS", arguments.fields, "FIELD=VALUE; `roofline op KIND --help` lists the fields");
  add_prediction_options(command, arguments);
  command.footer([kind] {
    const std::string asked = kind->empty() ? "" : kind->results().front();
    return to_string(detail::unwrap(report_kinds(asked))) + R"(
Every op also takes cache=cold|warm, timing=kernel|graph|eager and measured_us.

Examples:
  roofline op gemm m=8 n=4096 k=4096 -d h100-sxm
  roofline op gemm m=8192 n=8192 k=8192 measured_us=1500 -d h100-sxm
  roofline op attention heads=32 kv_heads=8 q_len=1 kv_len=8192 head_dim=128 -d l40s -d b200)";
  });
}

void add_ops(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "ops", "Place each op of a CSV or JSON list", run_ops);
  command.add_option("FILE", arguments.files, "The list; - is standard input")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  add_list_options(command, arguments);
  command.footer(R"(A list has a column `op` and a column for each field. It may also have name, count, device, cache,
timing and measured_us. Other columns are passed through.

Examples:
  roofline ops examples/llama_layer.csv -d h100-sxm
  printf 'op,m,n,k\ngemm,8,4096,4096\n' | roofline ops - -d l40s --format csv)");
}

void add_scenario_options(CLI::App& command, Scenario& scenario) {
  const auto add_size = [&](const char* name, std::int64_t& size, const char* help) {
    command.add_option(name, size, help)->check(CLI::Range(1, 1 << 24).description(""));
  };
  add_choice(command, "--phase", scenario.phase, "The default is train");
  add_size("--batch", scenario.batch, "Sequences for each replica and micro-step; the default is 1");
  add_size("--seq", scenario.seq, "Tokens of a sequence; the default is 4096, or all that the model takes");
  add_size("--gpus", scenario.gpus, "GPUs in all; the default is one replica");
  add_size("--tensor-parallel", scenario.tensor_parallel, "GPUs that share each layer");
  add_size("--pipeline-parallel", scenario.pipeline_parallel, "Stages that share the layers");
  add_size("--accumulate", scenario.accumulate, "Micro-steps in a step");
  command.add_option("--zero", scenario.zero,
                     "Shard among replicas: 1 optimiser state, 2 gradients too, 3 weights too");
  add_choice(command, "--recompute", scenario.recompute, "The default is none");
  command.add_flag("--eager", scenario.eager, "Prefill and decode without a CUDA graph")->disable_flag_override();
  Overheads& overheads = scenario.overheads;
  command.add_option("--copy-traffic", overheads.copy_traffic,
                     "Training: bytes of casts and copies for each byte of the ops");
  command.add_option("--exposed-communication", overheads.exposed_communication,
                     "Training: the least share that is not hidden");
  command.add_option_function<double>(
      "--host-us", [&](double time) { overheads.host_time = us(time); }, "Training: host time for each op");
}

void add_model(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "model",
                                  "Whether a whole model fits, how fast it runs, and what holds it back", run_model);
  command.add_option("CONFIG", arguments.files, "A Hugging Face config.json, its folder, or a preset")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  command.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);  // so that advice can be appended
  add_scenario_options(command, arguments.scenario);
  command.add_option("--dtype", arguments.dtype, "Of the layers' GEMMs; the default is bf16");
  command.add_option("--weight-dtype", arguments.weight_dtype,
                     "Prefill and decode: how the layers' weights are stored");
  command.add_option("--kv-dtype", arguments.kv_dtype, "Prefill and decode: how the KV cache is stored");
  command.add_flag("--search", arguments.search, "Rank the layouts that fit on --gpus")->disable_flag_override();
  command.add_option("--price", arguments.prices, "[NAME=]DOLLARS for an hour of one GPU")
      ->allow_extra_args(false)
      ->take_all();
  add_prediction_options(command, arguments);
  command.footer([] {
    std::string presets = "Presets:";
    for (const Transformer& model : model_presets()) presets += " " + model.name;
    return fmt::format("{}\n", fmt::join(detail::wrap(presets, 100), "\n")) + R"(
Examples:
  roofline model llama-3-8b -d h100-sxm --gpus 8 --zero 3 --batch 1 --seq 4096
  roofline model llama-3-8b -d l40s --phase decode --batch 16 --seq 2048 --price 0.90
  roofline model llama-3-70b -d h100-sxm --gpus 64 --accumulate 8 --search)";
  });
}

void add_trace(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "trace",
                                  "Where a PyTorch profiler trace spent its time, and what to fix first", run_trace);
  command.add_option("FILE", arguments.files, ".json or .json.gz traces, or a folder of ranks; - is standard input")
      ->required();
  command.add_option("--baseline", arguments.baselines, "Another trace or folder, to compare op by op")
      ->allow_extra_args(false);
  command
      .add_option("--fail-below", arguments.fail_below,
                  "Exit with 1 if the run reaches less than this percentage of its roof")
      ->check(CLI::Range(0.0, 100.0).description(""));
  add_prediction_options(command, arguments);
  command.footer(R"(Record with torch.profiler.profile(record_shapes=True), and save with export_chrome_trace().

Examples:
  roofline trace examples/trace.json
  roofline trace examples/trace.json --fail-below 15 --format json)");
}

void add_calibrate(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "calibrate",
                                  "Fit the predictions to your timings, and report the error", run_calibrate);
  command.add_option("FILE", arguments.files, "Op lists with measured_us; - is standard input")->required();
  command.add_option("-o,--output", arguments.output, "The file to write, for --calibration")->required();
  command.add_option("--folds", arguments.folds, "Folds of the cross-validation; the default is 5");
  command.add_flag("--from-scratch", arguments.from_scratch, "Do not start from the built-in constants")
      ->disable_flag_override();
  add_list_options(command, arguments);
  command.footer(R"(Give each row the timing (kernel, graph, eager) and cache (cold, warm) that it was measured with.

Examples:
  roofline calibrate examples/timings.csv -d mi300x -o mine.json
  roofline op gemm m=16 n=4096 k=4096 -d mi300x --calibration mine.json)");
}

void add_counters(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "counters",
                                  "Place kernels by the counters in an Nsight Compute CSV export", run_counters);
  command.add_option("FILE", arguments.files, "The export; - is standard input")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  command.footer(R"(Examples:
  roofline counters examples/counters.csv -d h100-sxm)");
}

void add_gpu_choice(CLI::App& command, Arguments& arguments) {
  command.add_option("--gpu", arguments.gpu, "CUDA's number of the GPU; the default is 0")
      ->check(CLI::Range(0, 1023).description(""));
}

void add_measure(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "measure", "Measure this GPU's real ceilings", run_measure);
  command.add_option("-o,--output", arguments.output, "A device file to write, for -d");
  add_gpu_choice(command, arguments);
  command.footer(R"(Examples, which need a GPU:
  roofline measure -o mine.json)");
}

void add_validate(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "validate",
                                  "Run ops on this GPU, and check the model against its counters", run_validate);
  command.add_option("FILE", arguments.files, "An op list; without one, a built-in suite")
      ->expected(1)
      ->allow_extra_args(false);
  add_gpu_choice(command, arguments);
  add_list_options(command, arguments);
  command.footer(R"(The exit code is 1 if any op disagrees. The CSV output is input for `ops` and `calibrate`.

Examples, which need a GPU:
  roofline validate
  roofline validate examples/llama_layer.csv --format csv)");
}

Style style_of_standard_output() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  const bool terminal = isatty(STDOUT_FILENO) == 1;
  return {.colour = terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb", .terminal = terminal};
}

int complain(std::string_view message, int exit_code) {
  std::cerr << "roofline: error: " << detail::printable(message) << '\n';
  return exit_code;
}

int run(int argc, char** argv) {
  Arguments arguments;
  arguments.style = style_of_standard_output();
  CLI::App app("Is an op bound by compute or by memory on that GPU, and how long will it take?", "roofline");
  app.set_version_flag("--version", fmt::format("roofline {}", version));
  app.require_subcommand(0, 1);
  add_devices(app, arguments);
  add_op(app, arguments);
  add_ops(app, arguments);
  add_model(app, arguments);
  add_trace(app, arguments);
  add_calibrate(app, arguments);
  add_counters(app, arguments);
  add_measure(app, arguments);
  add_validate(app, arguments);
  app.footer(R"(Examples:
  roofline devices h100-sxm a100-sxm-80gb
  roofline op gemm m=8 n=4096 k=4096 -d h100-sxm
  roofline ops examples/llama_layer.csv -d l40s
  roofline model llama-3-8b -d h100-sxm --phase decode

Exit codes: 0 done, 1 a check failed, 2 bad input or usage, 3 no GPU or driver.)");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    std::ostringstream text;
    app.exit(help_or_version, text);
    print(text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    return complain(fmt::format("{}; see --help", error.what()), exit_bad_input);
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return exit_bad_input;
}

}  // namespace
}  // namespace roofline::cli

int main(int argc, char** argv) {
  using namespace roofline;
  std::ios::sync_with_stdio(false);
  cli::turn_write_signals_into_errors();
  try {
    return cli::run(argc, argv);
  } catch (const cli::FailedCheck& check) {
    return cli::complain(check.what(), cli::exit_failed_check);
  } catch (const detail::Failure& failure) {
    return cli::complain(failure.what(), failure.code() == ErrorCode::no_gpu ? cli::exit_no_gpu : cli::exit_bad_input);
  } catch (const std::bad_alloc&) {
    return cli::complain("there is not enough memory", cli::exit_bad_input);
  } catch (const std::exception& error) {
    return cli::complain(error.what(), cli::exit_bad_input);
  }
}
