#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "chart/points.hpp"
#include "entries/entry_columns.hpp"
#include "entries/totals.hpp"
#include "live/compiled_calls.hpp"
#include "live/live_hints.hpp"
#include "table/grid.hpp"
#include "torch/torch_op.hpp"
#include "trace/diagnosis.hpp"
#include "trace/op_labels.hpp"
#include "trace/runs.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t groups_for_people = 12;

/// The calls that have one name, shapes and op.
struct LikeCalls {
  TracedOp op;
  std::size_t first;  ///< among the graph's nodes
};

class LiveReport {
 public:
  LiveReport(const std::vector<TorchCall>& calls, const ReportOptions& options, bool is_compiled)
      : options_(options),
        is_compiled_(is_compiled),
        recorded_(graph_of_calls(calls, passes_of(calls), options.devices.front())),
        all_calls_{std::string(options.devices.front().id.view())} {
    if (is_compiled) recorded_ = compile_calls(recorded_).kernels;
    for (Id node = 0; node < recorded_.calls.size(); ++node) add(*recorded_.calls[node], recorded_.mapped[node]);
    for (const TorchCall* call : recorded_.unknown) {
      uncounted_.insert(call->name);
      ++unmodelled_[call->name].count;
    }
    all_calls_.calibrated = all_calls_.calibrated && uncounted_.empty();
    // The memory of an eager run says nothing of a compiled one's.
    for (const TorchCall& call : calls) peak_bytes_ = is_compiled ? 0 : std::max(peak_bytes_, call.live_bytes);
  }

  Report build() {
    Report report{{each_call(), summary(),
                   total_columns({.key = "modules", .only_for_programs = true}, "module").filled(modules_.list),
                   longest_groups(), unmodelled()},
                  chart()};
    std::ranges::move(hint_sections(hints(), report.chart), std::back_inserter(report.sections));
    open_with(report, headline(), uncounted_.empty() ? doubt_text(all_calls_.uncalibrated_share()) : "");
    return report;
  }

 private:
  void add(const TorchCall& call, const MappedOp& mapped) {
    if (mapped.is_lower_bound()) uncounted_.insert(call.name);
    const Basis basis = mapped.is_estimate ? Basis::estimated : Basis::modelled;
    const Cluster cluster{options_.devices.front(), options_.wiring};
    Entry& placed = entries_.emplace_back(
        Entry{.name = call.name, .conditions = mapped.conditions, .device = options_.devices.data()});
    placed.set_op(mapped.op, !mapped.is_estimate);
    with_context(call.name,
                 [&] { placed.set_results(unwrap(place(cluster, mapped.op)), predict_call(mapped, options_)); });
    all_calls_.add(placed);
    if (mapped.is_estimate) unmodelled_[call.name].add(placed);
    for (std::size_t end = 1; end <= call.module.size(); ++end) {
      if (end == call.module.size() || call.module[end] == '.') modules_[call.module.substr(0, end)].add(placed);
    }

    const TracedOp traced{
        .name = call.name, .shapes = describe_tensors(call.arguments), .basis = basis, .op = mapped.op};
    const auto [known, is_new] = positions_.try_emplace(identity_of(traced), groups_.size());
    if (is_new) groups_.push_back({traced, entries_.size() - 1});
    TracedOp& group = groups_[group_of_.emplace_back(known->second)].op;
    ++group.count;
    group.time += placed.prediction->time;
  }

  [[nodiscard]] Section summary() const {
    SectionSpec<Total> spec = total_columns({.layout = Layout::summary, .only_for_programs = true}, "device");
    spec.add({"peak_bytes"}, [&](const Total&) { return positive_or_null(peak_bytes_); });
    spec.add({"lower_bound"}, [&](const Total&) { return !uncounted_.empty(); });
    spec.add({"host_us"}, [&](const Total&) { return in_us(host_time()); });
    return spec.filled(std::array{all_calls_});
  }

  [[nodiscard]] std::vector<RowWithInputs> rows_with_inputs() const {
    const Edges<> edges(recorded_.graph);
    std::vector<RowWithInputs> rows;
    for (const Graph::Node& node : recorded_.graph.nodes) {
      std::vector<std::size_t> inputs;
      for (const Id tensor : node.reads) {
        const Id writer = edges.writers[value_of(recorded_.graph, tensor)];
        if (writer != no_id && !contains(inputs, writer)) inputs.push_back(writer);
      }
      rows.push_back({node.listed.name, std::move(inputs)});
    }
    return rows;
  }

  [[nodiscard]] Section each_call() const {
    ListContents contents;
    for (const Entry& entry : entries_) {
      contents.add(entry.op);
      contents.add(entry.conditions);
    }
    auto spec = ops_for_programs<std::size_t>(contents, [&](std::size_t i) -> const Entry& { return entries_[i]; });
    spec.add({"module"}, [&](std::size_t i) { return text_or_null(recorded_.calls[i]->module); });
    spec.add({"basis"}, [&](std::size_t i) { return text_or_null(to_string(groups_[group_of_[i]].op.basis)); });
    spec.add({"shapes"}, [&](std::size_t i) { return groups_[group_of_[i]].op.shapes; });
    const std::vector<std::string> inputs = input_cells(rows_with_inputs());
    spec.add({"inputs"}, [&](std::size_t i) { return text_or_null(inputs[i]); });
    std::vector<std::size_t> positions(entries_.size());
    std::iota(positions.begin(), positions.end(), 0);
    return spec.filled(positions);
  }

  [[nodiscard]] std::string headline() const {
    const std::string time = uncounted_.empty() ? ranged_text(all_calls_.predicted, all_calls_.low, all_calls_.high)
                                                : "at least " + time_text(all_calls_.predicted);
    std::string text = fmt::format("{}{} ops take {} of GPU time on {}, {}. Their roofline floor is {}.",
                                   lower_bound_text(uncounted_), all_calls_.count, time, all_calls_.name,
                                   is_compiled_ ? "compiled" : "in eager mode", time_text(all_calls_.floor));
    if (!uncounted_.empty() || host_time() <= all_calls_.predicted) return text;
    return text + fmt::format(
                      " Launching them takes the host about {}, so the run is probably host-bound unless it "
                      "uses a CUDA graph, as torch.compile(mode=\"reduce-overhead\") does.",
                      time_text(host_time()));
  }

  [[nodiscard]] Seconds host_time() const {
    return time_to_launch(recorded_, options_.devices.front(), {options_.wiring, options_.calibration});
  }

  [[nodiscard]] Section longest_groups() const {
    std::vector<LikeCalls> longest = groups_;
    std::ranges::stable_sort(longest, std::greater(), [](const LikeCalls& g) { return g.op.time; });
    longest.resize(std::min(longest.size(), groups_for_people));
    SectionSpec<LikeCalls> spec;
    spec.add({"", "op", Unit::plain, Shown::always}, [](const LikeCalls& g) { return label_of(g.op); });
    spec.add({"", "calls", Unit::plain, Shown::always}, [](const LikeCalls& g) { return g.op.count; });
    spec.add({"", "bound", Unit::plain, Shown::always}, [&](const LikeCalls& g) {
      return text_or_null(entries_[g.first].placement ? to_string(entries_[g.first].placement->bound) : "");
    });
    spec.add({"", "predicted", Unit::us, Shown::always}, [](const LikeCalls& g) {
      return Cell{in_us(g.op.time), g.op.basis == Basis::estimated};
    });
    spec.add({"", "share", Unit::share, Shown::always}, [&](const LikeCalls& g) {
      return all_calls_.predicted > Seconds() ? Value(g.op.time / all_calls_.predicted) : Value();
    });
    Section section = spec.filled(longest);
    if (groups_.size() > longest.size())
      section.notes.push_back(fmt::format("These are the longest of {} ops and shapes.", groups_.size()));
    return section;
  }

  [[nodiscard]] Section unmodelled() const {
    SectionSpec<Total> spec({.key = "unmodelled"});
    spec.add({"name", "no formula for", Unit::plain, Shown::always}, [](const Total& t) { return t.name; });
    spec.add({"count", "calls", Unit::plain, Shown::always}, [](const Total& t) { return t.count; });
    spec.add({"total_us", "by its bytes alone", Unit::us, Shown::always},
             [](const Total& t) { return positive_or_null(in_us(t.predicted)); });
    return spec.filled(unmodelled_.list);
  }

  [[nodiscard]] Chart chart() const {
    Chart chart{.devices = options_.devices};
    for (const auto& [op, first] : groups_) {
      ChartPoint& point = add_point(chart, entries_[first]);
      std::tie(point.name, point.detail, point.count) = std::tuple(short_name(op.name), op.shapes, op.count);
    }
    name_chart(chart, modules_.list.empty() ? "PyTorch ops" : modules_.list.front().name);
    return chart;
  }

  [[nodiscard]] std::vector<ReportedHint> hints() const {
    const Device& device = options_.devices.front();
    std::vector<ReportedHint> found;
    for (Hint& hint : live_hints(recorded_, device, {{options_.wiring, options_.calibration}}, is_compiled_)) {
      if (hint.time_saved() < least_hint_share * all_calls_.predicted) continue;
      std::ranges::sort(hint.ops);
      // The other hints name their places themselves, or are for the whole program.
      const auto name_at = [&](std::size_t node) { return std::string(short_name(entries_[node].name)); };
      const bool is_for_calls =
          hint.kind == HintKind::pad || (hint.kind == HintKind::lower_precision && hint.change.starts_with("compute"));
      std::string subject = is_for_calls ? names_of(hint.ops, name_at) : "";
      found.push_back({std::string(device.id.view()), std::move(hint), std::move(subject)});
    }
    return found;
  }

  const ReportOptions& options_;
  bool is_compiled_;
  CallGraph recorded_;
  std::vector<Entry> entries_;  ///< one for each node of `recorded_`
  Total all_calls_;
  double peak_bytes_ = 0;
  Totals modules_;
  Totals unmodelled_;
  std::set<std::string> uncounted_;

  std::vector<LikeCalls> groups_;
  std::map<std::string, std::size_t> positions_;  ///< of each group, by its identity
  std::vector<std::size_t> group_of_;             ///< each node
};

}  // namespace
}  // namespace detail

Result<Report> report_torch_calls(const std::vector<TorchCall>& calls, const ReportOptions& options, bool compiled) {
  return detail::as_result([&] {
    if (options.devices.size() != 1) detail::refuse("device: one is needed, but {} were given", options.devices.size());
    return detail::LiveReport(calls, options, compiled).build();
  });
}

ROOFLINE_END_NAMESPACE
