#include "counters/arithmetic.hpp"

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "counters/clues.hpp"
#include "counters/tensor_metrics.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Number = std::optional<double>;

constexpr double sector_bytes = 32;

Number first_of(const Metrics& metrics, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const auto found = metrics.find(name); found != metrics.end()) return found->second;
  }
  return {};
}

Number times(Number a, Number b) { return a && b ? Number(*a * *b) : Number(); }
Number plus(Number a, Number b) { return a && b ? Number(*a + *b) : Number(); }
Number either(Number a, Number b) { return a ? a : b; }

constexpr int derived_factor(std::string_view op) { return op == "hfma" ? 4 : 2; }

std::string derived_flops_metric(std::string_view op) {
  return fmt::format("derived__smsp__sass_thread_inst_executed_op_{}_pred_on_x{}", op, derived_factor(op));
}

/// The metric behind a label of the roofline sections, such as "predicated_on_ffma_operations_per_cycle"; else empty.
std::string roofline_metric(std::string_view label) {
  if (label == "dram_bandwidth") return "dram__bytes.sum.per_second";
  constexpr std::string_view start = "predicated_on_";
  if (!label.starts_with(start)) return "";
  label.remove_prefix(start.size());
  std::string_view op = label.substr(0, label.find('_'));
  const std::string_view rest = label.substr(op.size());
  if (op.starts_with('h') && op.ends_with('2')) op.remove_suffix(1);  // these always work on pairs
  if (rest == "_thread_instructions_executed_per_cycle")
    return fmt::format("smsp__sass_thread_inst_executed_op_{}_pred_on.sum.per_cycle_elapsed", op);
  return rest == "_operations_per_cycle" && op.size() == 4 ? derived_flops_metric(op) : "";
}

/// Looks up totals, whether the capture has them whole or as rates.
class CounterTotals {
 public:
  explicit CounterTotals(const Metrics& metrics)
      : metrics_(metrics),
        clock_(find_clue(metrics, Clue::clock)),
        cycles_(first_of(metrics, {"sm__cycles_elapsed.avg", "smsp__cycles_elapsed.avg", "gpc__cycles_elapsed.max",
                                   "Elapsed Cycles"})),
        seconds_(first_of(metrics, {"gpu__time_duration.sum", "gpu__time_duration.avg", "Duration"})) {
    if (!seconds_ && cycles_ && clock_ > 0) seconds_ = *cycles_ / *clock_;
    cycles_ = either(times(seconds_, clock_), cycles_);
  }

  [[nodiscard]] Number seconds() const { return seconds_; }

  /// `counter` is a name without its ".sum".
  [[nodiscard]] Number of(const std::string& counter) const {
    const auto with = [&](const char* suffix) { return first_of(metrics_, {counter + suffix}); };
    return either(with(".sum"),
                  either(times(with(".sum.per_second"), seconds_), times(with(".sum.per_cycle_elapsed"), cycles_)));
  }

  /// Summed over the SMs or over their quarters, which comes to the same.
  [[nodiscard]] Number of_sms(const std::string& counter) const {
    return either(of("sm__" + counter), of("smsp__" + counter));
  }

  /// The roofline sections give some as FLOPs for each cycle.
  [[nodiscard]] Number instructions(std::string_view op) const {
    const Number flops = times(first_of(metrics_, {derived_flops_metric(op)}), cycles_);
    return either(of_sms(fmt::format("sass_thread_inst_executed_op_{}_pred_on", op)),
                  times(flops, 1.0 / derived_factor(op)));
  }

  /// add + mul + 2 fma. Without the multiply-adds, most of the sum could be missing.
  [[nodiscard]] Number flops(char precision, std::string_view suffix = {}) const {
    const auto count = [&](const char* op) { return instructions(fmt::format("{}{}{}", precision, op, suffix)); };
    return plus(times(count("fma"), 2), count("add").value_or(0) + count("mul").value_or(0));
  }

  [[nodiscard]] Number dram_bytes() const {
    const auto both_ways = [&](const std::string& stem) { return plus(of(stem + "read"), of(stem + "write")); };
    // An export rounds bytes to three digits, but never sectors.
    const Number sectors =
        plus(first_of(metrics_, {"dram__sectors_read.sum"}), first_of(metrics_, {"dram__sectors_write.sum"}));
    for (const Number bytes :
         {times(sectors, sector_bytes), of("dram__bytes"), both_ways("dram__bytes_"), both_ways("dram__bytes_op_"),
          times(both_ways("dram__sectors_"), sector_bytes), times(both_ways("dram__sectors_op_"), sector_bytes)}) {
      if (bytes) return bytes;
    }
    return times(first_of(metrics_, {"Memory Throughput"}), seconds_);
  }

  [[nodiscard]] Number dram_writes() const {
    return either(either(of("dram__bytes_write"), of("dram__bytes_op_write")),
                  times(either(of("dram__sectors_write"), of("dram__sectors_op_write")), sector_bytes));
  }

  [[nodiscard]] Number cache_bytes(const std::string& unit) const {
    return either(of(unit + "__t_bytes"), times(of(unit + "__t_sectors"), sector_bytes));
  }

  [[nodiscard]] std::vector<TensorCount> tensor_counts() const {
    std::vector<TensorCount> counts;
    for (const auto& entry : metrics_) {
      const std::string counter = entry.first.substr(0, entry.first.find('.'));
      const std::optional<TensorPath> path = parse_tensor_counter(counter);
      if (const Number ops = path ? of(counter) : Number()) counts.push_back({*path, *ops});
    }
    return without_double_counting(counts);
  }

 private:
  const Metrics& metrics_;
  Number clock_;
  Number cycles_;
  Number seconds_;
};

template <class Quantity>
std::optional<Quantity> as(Number number) {
  return number ? std::optional(Quantity(*number)) : std::nullopt;
}

/// The longest that the arithmetic can have taken at its roofs, counted or not.
Seconds most_compute_time(const Device& device, const Metrics& metrics, const Counted& c, Seconds counted_time) {
  const Seconds unbounded(std::numeric_limits<double>::infinity());
  const bool has_vector = c.vector_flops[DType::fp32].has_value();
  if (c.tensor_flops && (has_vector || *c.tensor_flops > Flops())) return counted_time;

  Seconds most = unbounded;
  const Number tensor_instructions = CounterTotals(metrics).of_sms("inst_executed_pipe_tensor");
  if (has_vector && (tensor_instructions == 0 || tensor_cores(device) == 0)) return counted_time;
  if (has_vector && tensor_instructions && architecture_of(device).generation < 9) {
    // Before Hopper, no instruction takes longer than a 16 x 8 x 16 product in fp16.
    most = std::max(counted_time, time_at(Flops(*tensor_instructions * 4096), peak(device, DType::fp16)));
  }
  // The SM throughput is that of its busiest unit, so no pipe was busier.
  const Number busy_percent = find_clue(metrics, Clue::sm_busy);
  return busy_percent && c.time ? std::min(most, *c.time * (*busy_percent / 100)) : most;
}

}  // namespace

std::string used_metric(std::string_view written) {
  std::string name = canonical(written);
  for (const char* label : {"Duration", "Elapsed Cycles", "SM Frequency", "Memory Throughput"}) {
    if (name.size() == std::string_view(label).size() && name == canonical(label)) return label;
  }
  if (std::string metric = roofline_metric(name); !metric.empty()) return metric;
  const bool is_used = mentions(name, {"__cycles_elapsed.", "gpu__time_duration.", "dram__bytes", "dram__sectors",
                                       "__t_bytes.", "__t_sectors.", "__sass_thread_inst_executed_op_",
                                       "__ops_path_tensor_", "__inst_executed_pipe_tensor.", "sm__throughput.avg."});
  return is_used && name.find(':') == std::string::npos ? name : "";
}

std::optional<Flops> total_flops(const Counted& counts) {
  std::optional<Flops> sum = counts.tensor_flops;
  for (const DType dtype : all<DType>()) {
    if (const auto& part = counts.vector_flops[dtype]) sum = sum.value_or(Flops()) + *part;
  }
  return sum;
}

std::optional<Bytes> counted_dram_writes(const Metrics& metrics) {
  return as<Bytes>(CounterTotals(metrics).dram_writes());
}

bool has_tensor_counters(const Metrics& metrics) { return !CounterTotals(metrics).tensor_counts().empty(); }

Work counted_work(const Device& device, const Metrics& metrics) {
  const Counted c = counted(metrics);
  Work work = no_work(DType::fp32);
  for (const Level level : all<Level>()) work.bytes[level] = c.bytes[level].value_or(Bytes());
  work.flops[Pipe::tensor] = c.tensor_flops.value_or(Flops());
  work.flops[Pipe::vector] = total_flops(c).value_or(Flops()) - work.flops[Pipe::tensor];
  for (const DType dtype : all<DType>()) {
    if (c.vector_flops[dtype] > c.vector_flops[work.dtype]) work.dtype = dtype;
  }
  const std::vector<TensorCount> tensor = CounterTotals(metrics).tensor_counts();
  if (work.matmul_flops() == Flops()) return work;
  const TensorPath& path = std::ranges::max_element(tensor, {}, &TensorCount::ops)->path;
  for (const DType dtype : all<DType>()) {
    if (device.sm.tensor[dtype] > 0 && path.source.find(to_string(dtype)) != std::string::npos) work.dtype = dtype;
  }
  return work;
}

CountedPlacement place_counted(const Device& device, const Metrics& metrics) {
  const Counted c = counted(metrics);
  const auto vector_time = [&](DType dtype) {
    return time_at(c.vector_flops[dtype].value_or(Flops()), vector_peak(device, dtype));
  };
  CountedPlacement placement;
  Per<Limiter, Seconds>& time = placement.time;
  time[Limiter::vector] = std::max(vector_time(DType::fp64), vector_time(DType::fp32) + vector_time(DType::fp16));
  for (const TensorCount& count : CounterTotals(metrics).tensor_counts()) {
    time[Limiter::tensor] += time_at(Flops(count.ops), tensor_roof(device, count.path));
  }
  for (const Level level : all<Level>())
    time[limiter_of(level)] = time_at(c.bytes[level].value_or(Bytes()), bandwidth(device, level));

  for (const Limiter limiter : all<Limiter>()) {
    if (time[limiter] > time[placement.limiter]) placement.limiter = limiter;
  }
  placement.floor = time[placement.limiter];
  const Seconds compute = std::max(time[Limiter::tensor], time[Limiter::vector]);
  placement.compute_time = compute;
  placement.most_compute_time = most_compute_time(device, metrics, c, compute);
  placement.has_main_flops = is_most_of(compute, placement.most_compute_time);
  const bool is_at_roof = c.time > Seconds() && placement.floor >= at_roof * *c.time;
  if (!c.bytes[Level::dram] && !is_at_roof) return placement;
  if (compute > Seconds() && compute == placement.floor) {
    placement.bound = Bound::compute;
  } else if (is_at_roof || placement.most_compute_time <= placement.floor) {
    placement.bound = placement.floor > Seconds() ? Bound::memory : Bound::none;
  }
  const bool has_tensor_work =
      find_clue(metrics, Clue::tensor_instructions) > 0 || find_clue(metrics, Clue::tensor_busy) >= 1;
  placement.has_likely_flops =
      compute > Seconds() && !has_tensor_work && (is_at_roof || placement.bound == Bound::compute);
  return placement;
}

void warn_of_needed_metrics(const Warn& warn, const std::set<std::string_view>& missing) {
  for (const auto& [kind, metrics] : {std::pair("time", "gpu__time_duration.sum"),
                                      {"DRAM bytes", "dram__bytes.sum"},
                                      {"cache bytes", "lts__t_bytes.sum,l1tex__t_bytes.sum"},
                                      {"vector FLOPs", "'regex:smsp__sass_thread_inst_executed_op_[dfh]'"},
                                      {"tensor FLOPs", "regex:sm__ops_path_tensor_src_"}}) {
    if (missing.contains(kind)) emit_warning(warn, "a kernel lacks {}; add --metrics {}", kind, metrics);
  }
}

}  // namespace detail

Counted counted(const Metrics& metrics) {
  using namespace detail;
  const CounterTotals totals(metrics);
  Counted c;
  c.time = as<Seconds>(totals.seconds());
  c.bytes = {as<Bytes>(totals.cache_bytes("l1tex")), as<Bytes>(totals.cache_bytes("lts")),
             as<Bytes>(totals.dram_bytes())};

  // A packed instruction works on two values. The half-precision ones always are.
  c.vector_flops[DType::fp64] = as<Flops>(totals.flops('d'));
  c.vector_flops[DType::fp32] = as<Flops>(plus(totals.flops('f'), 2 * totals.flops('f', "2").value_or(0)));
  c.vector_flops[DType::fp16] = as<Flops>(times(totals.flops('h'), 2));

  // Zero counts prove little if the kernel's own dtype may not be among them.
  const std::vector<TensorCount> tensor = totals.tensor_counts();
  const double ops =
      std::accumulate(tensor.begin(), tensor.end(), 0.0, [](double sum, const auto& each) { return sum + each.ops; });
  if (ops > 0 || covers_every_type(tensor)) c.tensor_flops = Flops(ops);
  return c;
}

std::vector<std::string> needed_metrics(std::string_view compute_capability) {
  std::vector<std::string> names{"gpu__time_duration.sum", "dram__bytes.sum", "lts__t_bytes.sum", "l1tex__t_bytes.sum"};
  std::vector<std::string_view> ops{"dadd", "dmul", "dfma", "fadd", "fmul", "ffma", "hadd", "hmul", "hfma"};
  if (compute_capability.starts_with("10.")) ops.insert(ops.end(), {"fadd2", "fmul2", "ffma2"});
  for (const std::string_view op : ops)
    names.push_back(fmt::format("smsp__sass_thread_inst_executed_op_{}_pred_on.sum", op));
  for (const std::string_view type : detail::tensor_types(compute_capability))
    names.push_back(fmt::format("sm__ops_path_tensor_src_{}.sum", type));
  return names;
}

ROOFLINE_END_NAMESPACE
