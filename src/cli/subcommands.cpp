// The flags and the help of each command.

#include "cli/subcommands.hpp"

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "schema/scenario_fields.hpp"
#include "transformer/preset_configs.hpp"

namespace roofline::cli {
namespace {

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
  command.callback([&arguments, run] { run_safely(run, arguments); });
  command
      .add_option_function<std::string>(
          "-d,--device", [&arguments](const std::string& device) { arguments.devices.push_back(device); },
          "A catalog name, a device file, or auto for the GPU present; may be repeated")
      ->trigger_on_parse();
  add_choice(command, "--format", arguments.style.format, "Output format; the default is table");
  command.add_flag("-v,--verbose", arguments.style.verbose, "Show all rows and columns, and not just one screen")
      ->disable_flag_override();
  command.add_option("--plot", arguments.plot, "Also write a chart: FILE.svg, or FILE.html for an interactive report")
      ->check([](const std::string& file) {
        const std::string lower = detail::canonical(file);
        return lower.ends_with(".svg") || lower.ends_with(".html") ? "" : "the name must end in .svg or .html";
      });
  return command;
}

void add_prediction_options(CLI::App& command, Arguments& arguments) {
  command.add_option("--calibration", arguments.calibration, "A calibration file from `roofline calibrate`");
  command
      .add_option("--gpus-per-node", arguments.gpus_per_node,
                  "GPUs per node; the default is 8, or the whole NVLink domain")
      ->check(CLI::Range(1, 1'000'000).description(""));
  command.add_option("--network", arguments.network,
                     "Network between nodes, with Gbit/s per GPU: infiniband:400, or roce, efa or tcpxo");
  command
      .add_option("--bus-bandwidth", arguments.bus_gb_per_s,
                  "Bus bandwidth within a node in GB/s, as nccl-tests reports it")
      ->check(CLI::Range(1e-3, 1e6).description(""));
}

void add_list_options(CLI::App& command, Arguments& arguments) {
  add_prediction_options(command, arguments);
  add_choice(command, "--decimal", arguments.decimal_mark,
             {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
             "The file's decimal separator, if its numbers are ambiguous");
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
  CLI::App& command = add_command(app, arguments, "op",
                                  "The bound and the predicted time of one op, on one or several devices", run_op);
  const CLI::Option* kind = command.add_option("KIND", arguments.kind, "The kind of op")->required();
  command.add_option("FIELDS", arguments.fields, "FIELD=VALUE; `roofline op KIND --help` lists the fields");
  add_prediction_options(command, arguments);
  command.footer([kind] {
    const std::string asked = kind->empty() ? "" : kind->results().front();
    return to_string(detail::unwrap(report_kinds(asked))) + R"(
Every op also takes cache=cold|warm, timing=kernel|graph|eager and measured_us, and these facts
about its kernel: library, layout, algorithm, contiguous, quantise, appends and epilogue. They are
explained under Conditions in docs/prediction.md.

Examples:
  roofline op gemm m=8 n=4096 k=4096 -d h100-sxm
  roofline op gemm m=8192 n=8192 k=8192 measured_us=1500 -d h100-sxm
  roofline op attention heads=32 kv_heads=8 q_len=1 kv_len=8192 head_dim=128 -d l40s -d b200)";
  });
}

void add_ops(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, "ops", "The bound and the predicted time of each op in a CSV or JSON list", run_ops);
  command.add_option("FILE", arguments.files, "The list; - is standard input")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  add_list_options(command, arguments);
  command.footer(R"(A list has a column `op` and a column for each field. It may also have name, count, device, cache,
timing, measured_us, library, layout, algorithm, contiguous, quantise, appends, epilogue, inputs,
gpus_per_node, network and fabric. Other columns are passed through.

Examples:
  roofline ops examples/llama_layer.csv -d h100-sxm
  printf 'op,m,n,k\ngemm,8,4096,4096\n' | roofline ops - -d l40s --format csv)");
}

void add_scenario_options(CLI::App& command, Arguments& arguments) {
  using Type = detail::ScenarioField::Type;
  for (const detail::ScenarioField& field : detail::scenario_fields()) {
    const auto set = [&](const std::string& text) {
      detail::with_context(field.flag(), [&] {
        field.parse(arguments.scenario, text);
        if (field.type == Type::size && std::get<double>(field.get(arguments.scenario)) == 0)
          detail::refuse("0 is not a size");
      });
      if (field.name == "dtype") arguments.default_dtype = false;
    };
    if (field.type == Type::flag) {
      command
          .add_flag_callback(
              field.flag(), [set] { set("1"); }, field.help)
          ->disable_flag_override();
    } else {
      const bool has_short_name = field.name.ends_with("_parallel");  // such as --tp
      command
          .add_option_function<std::string>(
              field.flag() + (has_short_name ? ",--" + detail::canonical(field.heading) : ""), set, field.help)
          ->type_name(field.type == Type::name ? "NAME" : "NUMBER");
    }
  }
}

void add_model(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "model",
                                  "Whether a whole model fits, how fast it runs, and what to change", run_model);
  command
      .add_option("CONFIG", arguments.files,
                  "A Hugging Face config.json, its folder, its id in the local cache, or a preset")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  command.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);  // so that advice can be appended
  add_scenario_options(command, arguments);
  command
      .add_option("--draft-model", arguments.draft_model,
                  "Draft model for speculative decoding, in any form that CONFIG takes")
      ->type_name("NAME");
  command.add_flag("--search", arguments.search, "Rank the parallel layouts that fit on --gpus")
      ->disable_flag_override();
  command.add_option("--price", arguments.prices, "[NAME=]DOLLARS for an hour of one GPU")
      ->allow_extra_args(false)
      ->take_all();
  add_prediction_options(command, arguments);
  command.footer([] {
    const std::string presets = "Presets: " + detail::preset_names();
    return fmt::format("{}\n", fmt::join(detail::wrap(presets, 100), "\n")) + R"(
Examples:
  roofline model llama-3-8b -d h100-sxm --gpus 8 --zero 3 --batch 1 --seq 4096
  roofline model llama-3-8b -d l40s --phase decode --batch 16 --seq 2048 --price 0.90
  roofline model llama-3-70b -d h200-sxm --phase serve --input-tokens 2048 --output-tokens 128 --search
  roofline model llama-3-70b -d h100-sxm --gpus 64 --accumulate 8 --search)";
  });
}

void add_trace(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, "trace", "The bottleneck of a profiled run, and what to fix first", run_trace);
  command
      .add_option("FILE", arguments.files,
                  "A trace of PyTorch, Nsight Systems or rocprofv3, or a folder of ranks; - is standard input")
      ->required();
  command
      .add_option("--shapes-from", arguments.shapes_from,
                  "A trace of a CUDA graph's capture, or of an eager step, that supplies its ops and shapes")
      ->allow_extra_args(false);
  command.add_option("--baseline", arguments.baselines, "Another trace or folder, to compare op by op")
      ->allow_extra_args(false);
  command
      .add_option("--fail-below", arguments.fail_below,
                  "Exit with 1 if the run reaches less than this percentage of its roof")
      ->check(CLI::Range(0.0, 100.0).description(""));
  add_prediction_options(command, arguments);
  command.footer(R"(Record with torch.profiler.profile(record_shapes=True), and save with export_chrome_trace().
It also reads `nsys export --type sqlite`, `nsys stats --format csv` and rocprofv3's kernel trace.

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
  CLI::App& command =
      add_command(app, arguments, "counters", "Why each kernel of an Nsight Compute CSV export is slow", run_counters);
  command.add_option("FILE", arguments.files, "The export; - is standard input")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  command.add_option("--kernel", arguments.kernels, "Only the kernel with this ID; may be repeated")
      ->allow_extra_args(false);
  command.add_option("--op", arguments.fields,
                     "KIND FIELD=VALUE...: the op that those kernels implement, to compare their work with");
  command.footer(R"(Examples:
  roofline counters examples/counters.csv -d h100-sxm
  roofline counters examples/counters.csv -d h100-sxm --kernel 1 --op gemm m=4096 n=4096 k=4096)");
}

void add_occupancy(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "occupancy",
                                  "How many blocks of a kernel an SM holds, and what limits them", run_occupancy);
  command.remove_option(command.get_option("--plot"));
  command.add_option("--threads", arguments.launch.threads, "Threads per block")->required();
  command
      .add_option("--registers", arguments.launch.registers, "Registers per thread, as nvcc -Xptxas -v reports them")
      ->required();
  command.add_option_function<std::int64_t>(
      "--shared-bytes", [&](std::int64_t bytes) { arguments.launch.shared_memory = Bytes(static_cast<double>(bytes)); },
      "Shared memory per block, static and dynamic together; the default is 0");
  command.add_option("--blocks", arguments.launch.blocks, "Blocks in the grid, to count the waves");
  command.footer(R"(Examples:
  roofline occupancy -d h100-sxm --threads 256 --registers 96 --shared-bytes 32768 --blocks 1000)");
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

void add_monitor(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("monitor", "Watch running GPUs: whether they are compute- or memory-bound, and their health");
  command.callback([&arguments] { run_safely(run_monitor, arguments); });
  command
      .add_option_function<std::string>(
          "--format",
          [&](const std::string& name) {
            arguments.is_prometheus = name == "prometheus";
            arguments.style.format = name == "csv" ? Format::csv : name == "json" ? Format::json : Format::table;
          },
          "Output format; the default is table, and json is one line for each GPU and sample")
      ->transform(CLI::IsMember({"table", "csv", "json", "prometheus"}, CLI::ignore_case));
  command.add_option("--interval", arguments.interval_s, "Seconds between samples; the default is 1");
  command.add_option("--count", arguments.count, "Stop after this many samples")
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 53).description(""));
  command.add_option("--gpu", arguments.gpu, "Only this GPU, by its number in nvidia-smi");
  command.add_option("-o,--output", arguments.output,
                     "A file to write; Prometheus text replaces it whole with each sample");
  command.footer(R"(Examples, which need a GPU:
  roofline monitor
  roofline monitor --format prometheus --interval 15 -o /var/lib/node_exporter/roofline.prom)");
}

}  // namespace

void add_subcommands(CLI::App& app, Arguments& arguments) {
  add_devices(app, arguments);
  add_op(app, arguments);
  add_ops(app, arguments);
  add_model(app, arguments);
  add_trace(app, arguments);
  add_calibrate(app, arguments);
  add_counters(app, arguments);
  add_occupancy(app, arguments);
  add_monitor(app, arguments);
  add_measure(app, arguments);
  add_validate(app, arguments);
}

}  // namespace roofline::cli
