#include "trace/trace_sections.hpp"

#include "failure.hpp"
#include "report/grid.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

constexpr std::size_t traced_ops_for_people = 12;

/// Times of a trace are whole nanoseconds, and their sums should read so.
double exact_us(Seconds time) { return std::round(in_us(time) * 1e3) / 1e3; }

SectionSpec<Finding> finding_columns() {
  SectionSpec<Finding> spec;
  spec.add({"basis"}, [](const Finding& f) { return text_or_null(to_string(f.traced.basis)); });
  spec.add({"inferred"}, [](const Finding& f) { return f.traced.inferred; });
  spec.add({"total_us"}, [](const Finding& f) { return exact_us(f.traced.time); });
  spec.add({"recoverable_us"},
           [](const Finding& f) { return f.recoverable ? Value(in_us(*f.recoverable)) : Value(nullptr); });
  spec.add({"launch_gaps_us"}, [](const Finding& f) { return exact_us(f.traced.launch_gaps); });
  spec.add({"beats_roof"}, [](const Finding& f) { return f.placement ? Value(f.beats_roof()) : Value(nullptr); });
  spec.add({"cause"}, [](const Finding& f) { return text_or_null(f.cause); });
  spec.add({"shapes"}, [](const Finding& f) { return text_or_null(f.traced.shapes); });
  spec.add({"kernel_name"}, [](const Finding& f) { return text_or_null(f.traced.kernel); });
  return spec;
}

/// Whether a key of an op list has a value for this op.
bool is_known_of(const Finding& finding, std::string_view key) {
  const auto is_among = [&](std::initializer_list<std::string_view> keys) { return std::ranges::count(keys, key) > 0; };
  if (is_among({"name", "count", "measured_us", "device"})) return true;
  if (finding.traced.basis == Basis::estimated && needs_arithmetic(key)) return false;
  return finding.placement ||
         (finding.traced.op && (!is_result_key(key) || is_among({"flops", "matmul_flops", "bytes"})));
}

/// A copy within a GPU reads and writes its DRAM.
Bandwidth roof_of(const TracedCopy& copy, const Device& device) {
  const auto has = [&](const char* part) { return copy.name.find(part) != std::string::npos; };
  if (has("HtoD") || has("DtoH")) return pcie_bandwidth(device);
  if (has("PtoP")) return peer_bandwidth(device);
  return bandwidth(device, Level::dram) * (has("DtoD") ? 0.5 : has("Memset") ? 1 : 0);
}

struct Side {
  double count = 0;
  Seconds time{};
};

/// The calls with one name and shapes, whatever their dtype or kernel, as those are what people change.
struct Change {
  const TracedOp* op;
  Side before{};
  Side after{};

  [[nodiscard]] Seconds growth() const { return after.time - before.time; }
};

}  // namespace

Section traced_ops(const Diagnosis& diagnosis, const std::optional<Device>& device) {
  std::vector<OpRow> rows;
  for (const Finding& f : diagnosis.findings) {
    rows.push_back({.op = f.traced.op.value_or(Custom{0, 0}),
                    .name = f.traced.name,
                    .count = f.traced.count,
                    .conditions = {.measured = f.traced.time / f.traced.count}});
  }
  const SectionSpec<PlacedOp> spec = op_section(rows_in_memory(rows)->contents(), Layout::list, false);
  Section section = spec.section();
  const Device used = device.value_or(Device());
  const EstimatedRoofs estimated(used);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Finding& f = diagnosis.findings[i];
    const Work counts = *work(rows[i].op);
    const Placement placement =
        f.placement.value_or(Placement{.flops = counts.total_flops(), .bytes = counts.bytes[Level::dram]});
    Row& cells = section.rows.emplace_back(
        spec.row({rows[i], used, as_written(rows[i].op), counts, placement, f.prediction, estimated}));
    if (f.placement && f.traced.basis != Basis::estimated) continue;
    for (std::size_t c = 0; c < cells.size(); ++c) {
      if (!is_known_of(f, section.columns[c].key) && !std::holds_alternative<std::monostate>(cells[c].value))
        cells[c].value = nullptr;
    }
  }
  append_columns(section, finding_columns().filled(diagnosis.findings));
  for (Column& column : section.columns) column.shown = Shown::never;
  return section;
}

Section worst_ops(const Diagnosis& diagnosis) {
  SectionSpec<Finding> spec;
  spec.add({"", "op", Unit::plain, Shown::always}, [](const Finding& f) { return label_of(f.traced); });
  spec.add({"", "calls", Unit::plain, Shown::always}, [](const Finding& f) { return f.traced.count; });
  spec.add({"", "time", Unit::us, Shown::always}, [](const Finding& f) { return in_us(f.traced.time); });
  spec.add({"", "of roof", Unit::share, Shown::always}, [](const Finding& f) {
    const bool is_known_share = f.recoverable && f.placement->achieved;
    return Cell{is_known_share ? Value(f.placement->achieved->roof_share) : Value(),
                is_known_share && (f.traced.inferred || f.traced.basis == Basis::estimated)};
  });
  spec.add({"", "to win", Unit::us, Shown::always}, [](const Finding& f) {
    return Cell{.value = f.recoverable ? Value(in_us(*f.recoverable)) : Value(),
                .uncalibrated = f.recoverable && !f.prediction.calibrated};
  });
  spec.add({"", "cause", Unit::plain, Shown::always}, [](const Finding& f) {
    std::string basis(to_string(f.traced.basis));
    std::ranges::replace(basis, '_', ' ');
    return f.recoverable || f.traced.basis == Basis::modelled ? f.cause : "(" + basis + ")";
  });

  // Those with the most to win, and then the longest of the others.
  std::vector<Finding> shown = diagnosis.findings;
  const auto winners =
      std::min<std::ptrdiff_t>(std::ranges::count_if(shown, [](const Finding& f) { return f.recoverable > Seconds(); }),
                               traced_ops_for_people - 4);
  std::stable_sort(shown.begin() + winners, shown.end(),
                   [](const Finding& a, const Finding& b) { return a.traced.time > b.traced.time; });
  shown.erase(shown.begin() + std::min<std::ptrdiff_t>(std::ssize(shown), traced_ops_for_people), shown.end());
  Section section = spec.filled(shown);
  const auto too_fast =
      std::ranges::count_if(diagnosis.findings, [](const Finding& f) { return f.cause == beats_its_roof; });
  if (diagnosis.findings.size() > shown.size()) {
    section.notes.push_back(
        fmt::format("The {} with the most to win against the prediction, then the longest of the others. --format csv "
                    "has all {} ops.",
                    winners, diagnosis.findings.size()));
  }
  if (too_fast > 0)
    section.notes.push_back(
        fmt::format("Ops that seem to beat their roof: {}. They do less than their shapes say, as Winograd "
                    "convolutions do, or the device is wrong.",
                    too_fast));
  return section;
}

Section traced_copies(const Trace& trace, const std::optional<Device>& device) {
  SectionSpec<TracedCopy> spec({.key = "copies"});
  const auto roof = [&](const TracedCopy& c) { return device ? roof_of(c, *device) : Bandwidth(); };
  spec.add({"name", "copies", Unit::plain, Shown::always}, [](const TracedCopy& c) { return c.name; });
  spec.add({"count", "calls", Unit::plain, Shown::always}, [](const TracedCopy& c) { return c.count; });
  spec.add({"bytes", "bytes", Unit::bytes, Shown::always}, [](const TracedCopy& c) { return number_or_null(c.bytes); });
  spec.add({"total_us", "time", Unit::us, Shown::always}, [](const TracedCopy& c) { return exact_us(c.time); });
  spec.add({"roof_gb_per_s", "roof", Unit::gb_per_s, Shown::always},
           [&](const TracedCopy& c) { return positive_or_null(in_gb_per_s(roof(c))); });
  spec.add({"roof_share", "of roof", Unit::share, Shown::always}, [&](const TracedCopy& c) {
    return c.bytes && c.time > Seconds() && is_known(roof(c)) ? Value(*c.bytes / c.time / roof(c)) : Value(nullptr);
  });
  Section section = spec.filled(trace.copies);
  const auto is_brief = [&](const TracedCopy& c) { return c.time < 0.01 * trace.span; };
  for (Column& column : section.columns)
    column.shown = std::ranges::all_of(trace.copies, is_brief) ? Shown::never : column.shown;
  return section;
}

std::vector<Section> changes_from(const Trace& baseline, const Trace& trace) {
  std::map<std::string, Change> by_identity;
  for (const auto& [run, side] : {std::pair{&baseline, &Change::before}, {&trace, &Change::after}}) {
    for (const TracedOp& op : run->ops) {
      Side& sum = by_identity.try_emplace(op.name + "\n" + op.shapes, Change{&op}).first->second.*side;
      sum = {sum.count + op.count, sum.time + op.time};
    }
  }
  std::vector<Change> changes;
  changes.reserve(by_identity.size());
  for (const auto& entry : by_identity) changes.push_back(entry.second);
  std::ranges::stable_sort(changes, std::greater(), [](const Change& c) { return std::abs(c.growth().value()); });

  SectionSpec<Change> spec({.key = "changes"});
  spec.add({"name"}, [](const Change& c) { return c.op->name; });
  spec.add({"shapes"}, [](const Change& c) { return text_or_null(c.op->shapes); });
  spec.add({"", "op", Unit::plain, Shown::always}, [](const Change& c) { return label_of(*c.op); });
  for (const auto& [prefix, side] : {std::pair{"baseline_", &Change::before}, {"", &Change::after}}) {
    const auto op = [member = side](const Change& c) { return c.*member; };
    spec.add({std::string(prefix) + "count", "calls", Unit::plain, Shown::always},
             [=](const Change& c) { return op(c).count; });
    spec.add({std::string(prefix) + "total_us", side == &Change::before ? "baseline" : "now", Unit::us, Shown::always},
             [=](const Change& c) { return exact_us(op(c).time); });
  }
  spec.add({"change_us"}, [](const Change& c) { return exact_us(c.growth()); });
  spec.add({"", "change", Unit::plain, Shown::always}, [](const Change& c) {
    return (c.growth() < Seconds() ? "-" : "+") + humanise(std::abs(exact_us(c.growth())), Unit::us);
  });
  Section everything = spec.filled(changes);
  Section largest = everything;
  for (Column& column : everything.columns) column.shown = Shown::never;
  largest.key.clear();
  largest.rows.resize(std::min(largest.rows.size(), traced_ops_for_people));
  largest.title =
      fmt::format("Kernel time: {} in the baseline, {} now", humanise(in_us(baseline.kernel_time), Unit::us),
                  humanise(in_us(trace.kernel_time), Unit::us));
  return {everything, largest};
}

}  // namespace roofline::detail
