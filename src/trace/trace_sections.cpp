#include "trace/trace_sections.hpp"

#include <span>
#include "base/failure.hpp"
#include "base/strings.hpp"
#include "table/grid.hpp"
#include "trace/kernel_names.hpp"
#include "trace/op_labels.hpp"
#include "trace/opening.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t changes_for_people = 12;

void add_finding_columns(SectionSpec<Finding>& spec) {
  spec.add({"basis"}, [](const Finding& f) { return text_or_null(to_string(f.traced->basis)); });
  spec.add({"class"}, [](const Finding& f) { return text_or_null(to_string(class_of(*f.traced))); });
  spec.add({"inferred"}, [](const Finding& f) { return f.traced->inferred; });
  spec.add({"total_us"}, [](const Finding& f) { return exact_us(f.traced->time); });
  spec.add({"recoverable_us"},
           [](const Finding& f) { return f.recoverable ? Value(in_us(*f.recoverable)) : Value(nullptr); });
  spec.add({"launch_gaps_us"}, [](const Finding& f) { return exact_us(f.traced->launch_gaps); });
  spec.add({"beats_roof"}, [](const Finding& f) { return f.placement ? Value(f.beats_roof()) : Value(nullptr); });
  spec.add({"cause"}, [](const Finding& f) { return text_or_null(f.cause_text()); });
  spec.add({"shapes"}, [](const Finding& f) { return text_or_null(f.traced->shapes); });
  spec.add({"kernel_name"}, [](const Finding& f) { return text_or_null(f.traced->kernel); });
}

std::string_view why_unjudged(Basis basis) {
  if (basis == Basis::estimated) return "(FLOPs unknown)";
  if (basis == Basis::communication) return "(communication)";
  return basis == Basis::no_shapes ? "(no shapes)" : "(no op recorded)";
}

SectionSpec<Finding> columns_for_people(bool names_devices, Length length) {
  SectionSpec<Finding> spec;
  spec.add({"", "op", Unit::plain, Shown::always}, [=](const Finding& f) {
    return names_devices && f.device != nullptr
               ? fmt::format("{} on {}", trim(label_of(*f.traced)), f.device->id.view())
               : label_of(*f.traced);
  });
  spec.add({"", "calls", Unit::plain, Shown::always}, [](const Finding& f) { return f.traced->count; });
  spec.add({"", "time", Unit::us, Shown::always}, [](const Finding& f) { return in_us(f.traced->time); });
  spec.add({"", "per call", Unit::us, Shown::always}, [=](const Finding& f) {
    return length == Length::verbose ? Value(in_us(f.traced->time) / f.traced->count) : Value();
  });
  spec.add({"", "of roof", Unit::share, Shown::always}, [](const Finding& f) {
    const bool is_known_share = f.recoverable && f.placement->achieved;
    return Cell{is_known_share ? Value(f.placement->achieved->roof_share) : Value(),
                is_known_share && (f.traced->inferred || f.traced->basis == Basis::estimated)};
  });
  spec.add({"", "excess", Unit::us, Shown::always},
           [](const Finding& f) { return f.recoverable ? Value(in_us(*f.recoverable)) : Value(); });
  spec.add({"", "cause", Unit::plain, Shown::always}, [](const Finding& f) {
    const bool is_judged = f.recoverable || f.traced->basis == Basis::modelled || f.cause != Cause::none;
    return is_judged ? std::string(f.cause_text()) : std::string(why_unjudged(f.traced->basis));
  });
  return spec;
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

Section traced_ops(const Diagnosis& diagnosis) {
  ListContents contents;
  for (const Finding& f : diagnosis.findings) {
    contents.add(f.traced->op);
    contents.add(f.traced->conditions);
  }
  auto spec = ops_for_programs<Finding>(contents, [](const Finding& f) { return f.entry(); });
  add_finding_columns(spec);
  return spec.filled(diagnosis.findings);
}

Section worst_ops(const Diagnosis& diagnosis, const RunVerdict& verdict, const TracedDevices& devices, Length length) {
  constexpr double least_share_to_lead = 0.003;  // of the time, for an op to be shown in place of a longer one
  const std::ptrdiff_t rows = length == Length::verbose ? 60 : 6;
  const std::vector<Loss> losses = verdict.losses();
  const SectionSpec<Finding> spec = columns_for_people(devices.has_several_kinds(), length);

  // Those with the most excess time, and then the longest of the others.
  std::vector<std::reference_wrapper<const Finding>> shown(diagnosis.findings.begin(), diagnosis.findings.end());
  const auto leads = [&](const Finding& f) {
    return std::max(f.recoverable.value_or(Seconds()), f.lost_to_alignment) > least_share_to_lead * verdict.span();
  };
  const auto winners = std::min<std::ptrdiff_t>(std::ranges::count_if(shown, leads),
                                                is_hidden_by_graphs(verdict, diagnosis) ? 0 : rows * 2 / 3);
  std::stable_sort(shown.begin() + winners, shown.end(),
                   [](const Finding& a, const Finding& b) { return a.traced->time > b.traced->time; });
  shown.erase(shown.begin() + std::min<std::ptrdiff_t>(std::ssize(shown), rows), shown.end());
  Section section = spec.section();
  auto loss = losses.begin();
  const auto add_losses_above = [&](Seconds time) {
    for (; loss != losses.end() && (loss->can_be_won ? loss->time : Seconds()) >= time; ++loss) {
      section.rows.push_back({{loss->name},
                              {},
                              {in_us(loss->time)},
                              {},
                              {},
                              {loss->can_be_won ? Value(in_us(loss->time)) : Value()},
                              {loss->cause}});
    }
  };
  for (const Finding& f : shown) {
    add_losses_above(f.recoverable.value_or(Seconds()));
    section.rows.push_back(spec.row(f));
  }
  add_losses_above(Seconds());
  const auto too_fast =
      std::ranges::count_if(diagnosis.findings, [](const Finding& f) { return f.cause == Cause::beats_roof; });
  if (diagnosis.findings.size() > shown.size()) {
    const std::string first = fmt::format("the {} with the most to gain, then ", winners);
    section.notes.push_back(
        fmt::format("Of {1} ops, these are {0}the longest.", winners > 0 ? first : "", diagnosis.findings.size()));
  }
  if (diagnosis.roof_share)
    section.notes.emplace_back("Excess is the time beyond the prediction for the op as it ran.");
  if (too_fast > 0)
    section.notes.push_back(
        fmt::format("Ops that are faster than their roofline floor: {}. Either they do less work than their shapes "
                    "imply, as Winograd convolutions do, or the device is wrong.",
                    too_fast));
  return at_length(length, std::move(section));
}

Section kernel_classes(const Trace& trace) {
  using Total = std::pair<KernelClass, Side>;
  std::map<KernelClass, Side> by_class;
  for (const TracedOp& op : trace.ops) {
    Side& sum = by_class[class_of(op)];
    sum = {sum.count + op.count, sum.time + op.time};
  }
  std::vector<Total> totals(by_class.begin(), by_class.end());
  std::ranges::stable_sort(totals, std::greater(), [](const Total& t) { return t.second.time; });
  SectionSpec<Total> spec({.key = "classes"});
  spec.add({"class", "kernels", Unit::plain, Shown::always},
           [](const Total& t) { return text_or_null(to_string(t.first)); });
  spec.add({"count", "calls", Unit::plain, Shown::always}, [](const Total& t) { return t.second.count; });
  spec.add({"total_us", "time", Unit::us, Shown::always}, [](const Total& t) { return exact_us(t.second.time); });
  spec.add({"share", "share", Unit::share, Shown::always}, [&](const Total& t) {
    return trace.kernel_time > Seconds() ? Value(t.second.time / trace.kernel_time) : Value(nullptr);
  });
  return spec.filled(totals);
}

Section traced_copies(const Trace& trace, const TracedDevices& devices) {
  SectionSpec<TracedCopy> spec({.key = "copies"});
  const auto roof = [&](const TracedCopy& c) {
    return devices.of(c.device) != nullptr ? roof_of(c, *devices.of(c.device)) : Bandwidth();
  };
  spec.add({"name", "copies", Unit::plain, Shown::always}, [](const TracedCopy& c) { return c.name; });
  if (devices.has_several_kinds())
    spec.add({"device", "device", Unit::plain, Shown::always},
             [&](const TracedCopy& c) { return id_or_null(devices.of(c.device)); });
  spec.add({"count", "calls", Unit::plain, Shown::always}, [](const TracedCopy& c) { return c.count; });
  spec.add({"bytes", "bytes", Unit::bytes, Shown::always}, [](const TracedCopy& c) { return number_or_null(c.bytes); });
  spec.add({"total_us", "time", Unit::us, Shown::always}, [](const TracedCopy& c) { return exact_us(c.time); });
  spec.add({"roof_gb_per_s", "roof", Unit::gb_per_s, Shown::always},
           [&](const TracedCopy& c) { return positive_or_null(in_gb_per_s(roof(c))); });
  spec.add({"roof_share", "of roof", Unit::share, Shown::always}, [&](const TracedCopy& c) {
    return c.bytes && c.time > Seconds() && is_known(roof(c)) ? Value(*c.bytes / c.time / roof(c)) : Value(nullptr);
  });
  Section section = spec.filled(trace.copies);
  section.only_for_programs =
      std::ranges::all_of(trace.copies, [&](const TracedCopy& c) { return c.time < 0.01 * trace.span; });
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
  everything.only_for_programs = true;
  Section largest = spec.filled(std::span(changes).first(std::min(changes.size(), changes_for_people)));
  largest.key.clear();
  largest.title = fmt::format("Kernel time: {} in the baseline, {} now", time_text(baseline.kernel_time),
                              time_text(trace.kernel_time));
  return {everything, largest};
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
