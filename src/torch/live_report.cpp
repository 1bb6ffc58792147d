#include <algorithm>
#include <numeric>

#include "chart/points.hpp"
#include "failure.hpp"
#include "report/grid.hpp"
#include "report/row_placer.hpp"
#include "text/strings.hpp"
#include "torch/torch_op.hpp"
#include "trace/diagnosis.hpp"
#include "trace/runs.hpp"

namespace roofline::detail {
namespace {

constexpr std::size_t groups_for_people = 12;

struct LiveCall {
  const TorchCall& call;
  PlacedOp placed;
  Basis basis;
};

/// Of a module with those inside it, of an op by its name, or of everything.
struct LiveTotal {
  std::string name;
  double count = 0;
  Flops flops{};
  Flops matmul_flops{};
  Bytes bytes{};
  Seconds floor{};
  Seconds predicted{};
  bool calibrated = true;

  void add(const PlacedOp& p) {
    ++count;
    flops += p.placement.flops;
    matmul_flops += p.work.matmul_flops();
    bytes += p.placement.bytes;
    floor += p.placement.floor;
    predicted += p.prediction.time;
    calibrated = calibrated && p.prediction.calibrated;
  }
};

/// In the order of their first use.
class LiveTotals {
 public:
  LiveTotal& operator[](const std::string& name) {
    const auto [entry, is_new] = positions_.try_emplace(name, list.size());
    return is_new ? list.emplace_back(LiveTotal{name}) : list[entry->second];
  }

  std::vector<LiveTotal> list;

 private:
  std::map<std::string, std::size_t> positions_;
};

SectionSpec<LiveTotal> total_columns(Section section, const char* name_key) {
  SectionSpec<LiveTotal> spec(std::move(section));
  spec.add({name_key}, [](const LiveTotal& t) { return t.name; });
  spec.add({"count"}, [](const LiveTotal& t) { return t.count; });
  spec.add({"flops"}, [](const LiveTotal& t) { return t.flops.value(); });
  spec.add({"matmul_flops"}, [](const LiveTotal& t) { return t.matmul_flops.value(); });
  spec.add({"bytes"}, [](const LiveTotal& t) { return t.bytes.value(); });
  spec.add({"floor_us"}, [](const LiveTotal& t) { return in_us(t.floor); });
  spec.add({"predicted_us"}, [](const LiveTotal& t) { return in_us(t.predicted); });
  spec.add({"calibrated"}, [](const LiveTotal& t) { return t.calibrated; });
  return spec;
}

/// The calls are also gathered as a trace whose times are the predicted ones, so that they get a trace's hints.
class LiveReport {
 public:
  LiveReport(const std::vector<TorchCall>& calls, const ReportOptions& options)
      : options_(options), placer_(options), whole_{std::string(options.devices.front().id.view())} {
    rows_.reserve(calls.size());  // placed ops refer to their rows
    for (const TorchCall& call : calls) {
      if (!launches_nothing(call.name)) add(call);
    }
    trace_.runs = find_runs(trace_.ops, order_);
    trace_.kernel_time = whole_.predicted;
  }

  Report build() {
    Report report{{each_call(), total_columns({.layout = Layout::summary}, "device").filled(std::array{whole_}),
                   total_columns({.key = "modules"}, "module").filled(modules_.list), longest_groups(), unmodelled()},
                  chart()};
    std::ranges::move(hint_sections(hints(), report.chart), std::back_inserter(report.sections));
    return report;
  }

 private:
  void add(const TorchCall& call) {
    const std::optional<MappedOp> mapped = map_live_call({call}, options_.devices.front());
    if (!mapped) {
      ++unmodelled_[call.name].count;
      return;
    }
    const OpRow& row = rows_.emplace_back(OpRow{.op = mapped->op, .name = call.name, .origin = call.name});
    const Basis basis = mapped->is_estimate ? Basis::estimated : Basis::modelled;
    const PlacedOp& placed = calls_.emplace_back(LiveCall{call, placer_.place_on_devices(row).front(), basis}).placed;
    whole_.add(placed);
    if (mapped->is_estimate) unmodelled_[call.name].add(placed);
    for (std::size_t end = 1; end <= call.module.size(); ++end) {
      if (end == call.module.size() || call.module[end] == '.') modules_[call.module.substr(0, end)].add(placed);
    }

    const TracedOp traced{call.name, describe_tensors(call.arguments), "", basis, row.op,
                          false,     mapped->has_aligned_rows};
    const auto [entry, is_new] = groups_.try_emplace(identity_of(traced), trace_.ops.size());
    if (is_new) {
      trace_.ops.push_back(traced);
      members_.emplace_back();
    }
    const std::size_t group = order_.emplace_back(entry->second);
    ++trace_.ops[group].count;
    trace_.ops[group].time += placed.prediction.time;
    members_[group].push_back(calls_.size() - 1);
  }

  [[nodiscard]] Section each_call() const {
    const SectionSpec<PlacedOp> spec = op_section(rows_in_memory(rows_)->contents(), Layout::list, false);
    Section section = spec.section();
    for (const LiveCall& live : calls_) {
      Row& cells = section.rows.emplace_back(spec.row(live.placed));
      for (std::size_t c = 0; c < cells.size() && live.basis == Basis::estimated; ++c) {
        if (needs_arithmetic(section.columns[c].key) || section.columns[c].key == "bound") cells[c].value = nullptr;
      }
    }
    SectionSpec<LiveCall> more;
    more.add({"module"}, [](const LiveCall& live) { return text_or_null(live.call.module); });
    more.add({"basis"}, [](const LiveCall& live) { return text_or_null(to_string(live.basis)); });
    more.add({"shapes"}, [](const LiveCall& live) { return describe_tensors(live.call.arguments); });
    append_columns(section, more.filled(calls_));
    for (Column& column : section.columns) column.shown = Shown::never;
    return section;
  }

  [[nodiscard]] const PlacedOp& first_of(std::size_t group) const { return calls_[members_[group].front()].placed; }

  [[nodiscard]] std::string headline() const {
    return fmt::format("{} ops take {} on {}, without the host's time. Their floor is {}.", whole_.count,
                       humanise(in_us(whole_.predicted), Unit::us), whole_.name,
                       humanise(in_us(whole_.floor), Unit::us));
  }

  [[nodiscard]] Section longest_groups() const {
    std::vector<std::size_t> longest(trace_.ops.size());
    std::iota(longest.begin(), longest.end(), 0);
    std::ranges::stable_sort(longest, std::greater(), [&](std::size_t g) { return trace_.ops[g].time; });
    longest.resize(std::min(longest.size(), groups_for_people));

    SectionSpec<std::size_t> spec({.title = headline()});
    const auto& ops = trace_.ops;
    spec.add({"", "op", Unit::plain, Shown::always}, [&](std::size_t g) { return label_of(ops[g]); });
    spec.add({"", "calls", Unit::plain, Shown::always}, [&](std::size_t g) { return ops[g].count; });
    spec.add({"", "bound", Unit::plain, Shown::always}, [&](std::size_t g) {
      return text_or_null(ops[g].basis == Basis::modelled ? to_string(first_of(g).placement.bound) : "");
    });
    spec.add({"", "predicted", Unit::us, Shown::always}, [&](std::size_t g) {
      return Cell{in_us(ops[g].time), ops[g].basis == Basis::estimated, "", !first_of(g).prediction.calibrated};
    });
    spec.add({"", "share", Unit::share, Shown::always}, [&](std::size_t g) {
      return whole_.predicted > Seconds() ? Value(ops[g].time / whole_.predicted) : Value();
    });
    Section section = spec.filled(longest);
    if (ops.size() > longest.size())
      section.notes.push_back(fmt::format("These are the longest of {} ops and shapes.", ops.size()));
    return section;
  }

  [[nodiscard]] Section unmodelled() const {
    SectionSpec<LiveTotal> spec({.key = "unmodelled"});
    spec.add({"name", "no formula for", Unit::plain, Shown::always}, [](const LiveTotal& t) { return t.name; });
    spec.add({"count", "calls", Unit::plain, Shown::always}, [](const LiveTotal& t) { return t.count; });
    spec.add({"total_us", "by its bytes alone", Unit::us, Shown::always},
             [](const LiveTotal& t) { return positive_or_null(in_us(t.predicted)); });
    return spec.filled(unmodelled_.list);
  }

  [[nodiscard]] Chart chart() const {
    Chart chart{.devices = options_.devices, .verdict = {headline()}};
    for (std::size_t g = 0; g < trace_.ops.size(); ++g) {
      const TracedOp& op = trace_.ops[g];
      const PlacedOp& p = first_of(g);
      add_point(chart, p.device, {p.written, std::string(short_name(op.name)), op.count}, p.placement, p.prediction)
          .detail = op.shapes;
    }
    name_chart(chart, modules_.list.empty() ? "PyTorch ops" : modules_.list.front().name);
    return chart;
  }

  [[nodiscard]] std::vector<ReportedHint> hints() const {
    Diagnosis diagnosis = diagnose(trace_, options_.devices.front(), options_);
    for (ReportedHint& reported : diagnosis.hints) {
      std::vector<std::size_t> positions;
      for (const std::size_t finding : reported.hint.ops)
        std::ranges::copy(members_[groups_.at(identity_of(diagnosis.findings[finding].traced))],
                          std::back_inserter(positions));
      std::ranges::sort(positions);
      reported.hint.ops = std::move(positions);
    }
    return std::move(diagnosis.hints);
  }

  const ReportOptions& options_;
  RowPlacer placer_;
  std::vector<OpRow> rows_;
  std::vector<LiveCall> calls_;
  LiveTotal whole_;
  LiveTotals modules_;
  LiveTotals unmodelled_;

  Trace trace_;
  std::map<std::string, std::size_t> groups_;      ///< positions in `trace_.ops`
  std::vector<std::vector<std::size_t>> members_;  ///< of each group, as positions in `calls_`
  std::vector<std::size_t> order_;                 ///< the group of each call
};

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<Report> report_torch_calls(const std::vector<TorchCall>& calls, const ReportOptions& options) {
  return detail::as_result([&] {
    if (options.devices.size() != 1) detail::refuse("device: one is needed, but {} were given", options.devices.size());
    return detail::LiveReport(calls, options).build();
  });
}

}  // namespace roofline
