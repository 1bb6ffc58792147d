// The JSON that PyTorch's profiler writes.

#include <charconv>
#include <cmath>

#include "base/failure.hpp"
#include "base/read_ahead.hpp"
#include "base/strings.hpp"
#include "torch/torch_op.hpp"
#include "trace/events.hpp"
#include "trace/scanner.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t largest_event_bytes = 1 << 25;

std::optional<double> real_number(std::string_view text) {
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Microseconds, digit by digit, as some have more digits than a double holds.
std::optional<std::int64_t> nanoseconds_in(std::string_view text) {
  constexpr std::int64_t latest_us = latest_ns / 1000;
  std::int64_t whole_us = 0;
  const char* point = std::from_chars(text.data(), text.data() + text.size(), whole_us).ptr;
  const std::string_view rest(point, text.data() + text.size());
  const std::string_view fraction = rest.substr(rest.starts_with('.') ? 1 : 0);
  if (whole_us > 0 && whole_us < latest_us &&
      std::ranges::all_of(fraction, [](char c) { return c >= '0' && c <= '9'; })) {
    std::int64_t ns = whole_us;
    for (std::size_t i = 0; i < 3; ++i) ns = 10 * ns + (i < fraction.size() ? fraction[i] - '0' : 0);
    return ns + (fraction.size() > 3 && fraction[3] >= '5' ? 1 : 0);
  }
  const auto us = real_number(text);
  return us && std::abs(*us) < real(latest_us) ? std::optional<std::int64_t>(std::llround(*us * 1000)) : std::nullopt;
}

/// Of the sizes in "[32, 2, 1]"; 0 if there are none.
std::int64_t product_of_sizes(std::string_view list) {
  double product = list.size() > 2 ? 1 : 0;
  for (const char* next = list.data(); next < list.data() + list.size(); ++next) {
    std::uint32_t size = 1;
    next = std::from_chars(next, list.data() + list.size(), size).ptr;
    product *= size;
  }
  return product < real(max_size) ? static_cast<std::int64_t>(product) : 0;
}

/// The members of one event, as written.
struct RawEvent {
  std::string_view phase, category, name, pid, tid, start, duration;
  std::string_view dims, types, strides, values, correlation, device, bytes, stream, sequence;
  std::string_view collective, ranks, dtype, elements_in, elements_out;
  std::string_view kernel, grid, block, graph_node;

  /// With all its calls inlined, a key is compared without a call. Most of a trace's time is spent here.
  [[gnu::flatten]] void read(Scanner& json) {
    json.members([&](std::string_view key) {
      if (key == "args" && json.peek() == '{')
        return json.members([&](std::string_view arg) { read_argument(arg, json.value()); });
      const std::string_view text = key == "name" && json.peek() == '"' ? json.string(true) : json.value();
      if (key == "ph" && !std::exchange(phase, text).empty())
        throw Scanner::Invalid{json.cursor, "the end of an event before the next"};
      if (key == "cat") category = text;
      if (key == "name") name = text;
      if (key == "pid") pid = text;
      if (key == "tid") tid = text;
      if (key == "ts") start = text;
      if (key == "dur") duration = text;
    });
  }

  void read_argument(std::string_view key, std::string_view text) {
    if (key == "Input Dims" || key == "Input dims") dims = text;
    if (key == "Input type") types = text;
    if (key == "Input Strides") strides = text;
    if (key == "Concrete Inputs") values = text;
    if (key == "correlation") correlation = text;
    if (key == "device") device = text;
    if (key == "stream") stream = text;
    if (key == "Sequence number") sequence = text;
    if (key == "bytes") bytes = text;
    if (key == "kernel") kernel = text;
    if (key == "grid") grid = text;
    if (key == "block") block = text;
    if (key == "graph node id") graph_node = text;
    if (key == "Collective name") collective = text;
    if (key == "Group size") ranks = text;
    if (key == "dtype") dtype = text;
    if (key == "In msg nelems") elements_in = text;
    if (key == "Out msg nelems") elements_out = text;
  }

  [[nodiscard, gnu::flatten]] bool is_any_of(std::initializer_list<std::string_view> categories) const {
    return std::ranges::count(categories, category) > 0;
  }
};

/// Reads the file through a window. A step that runs out of text is tried again with more.
class EventReader {
 public:
  EventReader(ByteSource& source, std::string start, std::string file, const TraceReadOptions& options)
      : name_(std::move(file)), source_(source), options_(options), window_(std::move(start)), json_(window_) {}

  Events read() && {
    refill();
    if (window_.starts_with("\xEF\xBB\xBF")) json_.cursor += 3;
    if (is_at_end_ && std::string_view(json_.cursor, json_.end).find_first_not_of(" \n\r\t") == std::string_view::npos)
      refuse("the file is empty");
    const char first = step([&] { return json_.peek(); });
    if (first != '[' && first != '{' && window_.find('\0') != std::string::npos)
      refuse("is binary or UTF-16, not a trace as the profiler writes it");
    if (first == '[') {  // traces of 2020 are a bare list
      read_event_list();
    } else {
      read_top_level();
    }
    require_end();
    if (repaired_line_ > 0) {
      emit_warning(
          options_.warn,
          "{}: line {} is the first with invalid JSON, such as a raw backslash in a name; it was read as written",
          name_, repaired_line_);
    }
    return std::move(events_);
  }

 private:
  template <class Step>
  auto step(Step attempt) -> decltype(attempt()) {
    for (;; refill()) {
      const char* mark = json_.cursor;
      try {
        auto result = attempt();
        require_small_value(mark, json_.cursor);
        if (json_.first_repair != nullptr && repaired_line_ == 0) repaired_line_ = line_of(json_.first_repair);
        return result;
      } catch (const Scanner::Invalid& invalid) {
        refuse("{}: expected {}, not {}", position_of(invalid.cursor), invalid.expected,
               in_quotes(std::string_view(invalid.cursor, json_.end).substr(0, 20)));
      } catch (const Scanner::OutOfText&) {
        if (is_at_end_) refuse("{}: the file ends in the middle of the trace", position_of(json_.end));
        json_.cursor = mark;
      }
    }
  }

  void require_small_value(const char* start, const char* end) const {
    if (static_cast<std::size_t>(end - start) >= largest_event_bytes)
      refuse("{}: a single value is larger than 32 MiB", position_of(start));
  }

  void refill() {
    const auto done = static_cast<std::size_t>(json_.cursor - window_.data());
    bytes_before_ += done;
    window_.erase(0, done);
    const std::size_t kept = window_.size();
    require_small_value(window_.data(), window_.data() + kept);
    do {  // doubling keeps the retries of a long value linear
      const ReadAhead::Block& block = source_.next();
      window_ += block.bytes;
      line_ends_read_ += block.line_ends;
      is_at_end_ = block.is_last;
      if (options_.progress) options_.progress(name_, block.share_read);
    } while (!is_at_end_ && window_.size() < std::min(2 * kept, largest_event_bytes));
    json_ = Scanner(window_);
  }

  [[nodiscard]] std::size_t line_of(const char* place) const {
    return line_ends_read_ + 1 - line_ends_in({place, window_.data() + window_.size()});
  }

  [[nodiscard]] std::string position_of(const char* place) const {
    return fmt::format("line {}, byte {}", line_of(place),
                       bytes_before_ + static_cast<std::size_t>(place - window_.data()));
  }

  void require_end() {
    for (;; refill()) {
      const std::size_t more = std::string_view(json_.cursor, json_.end).find_first_not_of(" \n\r\t");
      if (more != std::string_view::npos)
        refuse("{}: there is more text after the trace", position_of(json_.cursor + more));
      if (is_at_end_) return;
      json_.cursor = json_.end;
    }
  }

  void read_top_level() {
    bool has_events = false;
    bool has_nodes = false;
    step([&] { return json_.expect('{', "a trace, which starts with '{' or '['"), true; });
    for (bool is_first = true; step([&] { return json_.next_entry('}', is_first); }); is_first = false) {
      const std::string key(step([&] { return json_.key(); }));
      has_events = has_events || key == "traceEvents";
      has_nodes = has_nodes || key == "nodes";
      if (key == "traceEvents") {
        read_event_list();
      } else if (key == "nodes") {
        read_list([&] { json_.value(); });
      } else {
        step([&] { return read_metadata(key), true; });
      }
    }
    if (has_events) return;
    refuse("has no traceEvents{}",
           has_nodes ? ": this is an execution trace; export the profiler's with export_chrome_trace()"
                     : ", so it is not a profiler trace");
  }

  template <class ReadItem>
  void read_list(ReadItem read_item) {
    step([&] { return json_.expect('[', "a list of events"), true; });
    for (bool is_first = true; step([&] { return json_.next_entry(']', is_first) && (read_item(), true); });)
      is_first = false;
  }

  void read_event_list() {
    read_list([&] {
      RawEvent event;
      event.read(json_);
      if (event.phase == "X" || (event.phase.empty() && !event.duration.empty())) keep(event);
    });
  }

  void read_metadata(std::string_view key) {
    if ((key == "deviceProperties" || key == "computeProperties") && json_.peek() == '[')
      return json_.items([&] { read_device(); });
    if (key != "distributedInfo" || json_.peek() != '{') return static_cast<void>(json_.value());
    json_.members([&](std::string_view inner) {
      const std::string_view text = json_.value();
      if (inner == "rank") events_.rank = whole_number(text);
    });
  }

  void read_device() {
    std::map<std::string_view, std::string_view> said;
    json_.members([&](std::string_view key) { said[key] = json_.value(); });
    const auto major = whole_number(said.contains("computeMajor") ? said["computeMajor"] : said["major"]);
    const auto minor = whole_number(said.contains("computeMinor") ? said["computeMinor"] : said["minor"]);
    events_.devices[whole_number(said["id"]).value_or(0)] = {std::string(trim(unescaped(said["name"]))),
                                                             major && minor ? fmt::format("{}.{}", *major, *minor) : "",
                                                             static_cast<int>(whole_number(said["numSms"]).value_or(0)),
                                                             Bytes(real_number(said["totalGlobalMem"]).value_or(0))};
  }

  [[nodiscard]] std::pair<std::int64_t, std::int64_t> interval_of(const RawEvent& event,
                                                                  bool may_be_negative = false) const {
    const auto start = nanoseconds_in(event.start);
    const auto duration = nanoseconds_in(event.duration);
    if (start == 0 && duration > longest_ns) return {0, 0};  // only its end was stamped
    if (!start || !duration || (*duration < 0 && !may_be_negative) || *duration > longest_ns) {
      refuse("{}: the event {} has ts {} and dur {}, which are no times", position_of(json_.cursor),
             in_quotes(event.name), in_quotes(event.start), in_quotes(event.duration));
    }
    return {*start, *start + std::max<std::int64_t>(*duration, 0)};
  }

  HostEvent on_host(const RawEvent& event) {
    const auto [start, end] = interval_of(event, true);  // a negative duration on the host harms no total
    if (last_thread_.pid != event.pid || last_thread_.tid != event.tid) {
      last_thread_ = {std::string(event.pid), std::string(event.tid), id_of(fmt::format("{} {}", event.pid, event.tid)),
                      id_of(event.pid)};
    }
    return {start, end, last_thread_.thread, last_thread_.process};
  }

  TextPool::Id id_of(std::string_view text) { return events_.id_of(text); }

  std::uint32_t collective_of(const RawEvent& e) {
    if (e.collective.empty()) return 0;
    const auto number = [](std::string_view text) { return whole_number(text).value_or(0); };
    const std::optional<Op> op =
        collective_op(e.collective, number(e.ranks), e.dtype, std::max(number(e.elements_in), number(e.elements_out)));
    if (!op) return 0;
    const auto [found, is_new] = collective_positions_.try_emplace(*op, events_.collectives.size());
    if (is_new) events_.collectives.push_back(op);
    return found->second;
  }

  void keep(const RawEvent& e) {
    const std::int64_t correlation = whole_number(e.correlation).value_or(-1);
    const bool is_kernel = e.is_any_of({"kernel", "Kernel"});
    if (e.is_any_of({"cpu_op", "Operator"})) {
      events_.ops.push_back(
          {on_host(e),
           {id_of(e.name), id_of(e.dims), id_of(e.types), id_of(e.strides), id_of(e.values), collective_of(e)},
           static_cast<std::int32_t>(whole_number(e.sequence).value_or(-1))});
      // In old traces, PyTorch's own ranges are ops.
      if (e.name.find('#') != std::string_view::npos) events_.ranges.push_back({on_host(e), id_of(e.name)});
    } else if (e.category == "user_annotation") {
      events_.ranges.push_back({on_host(e), id_of(e.name)});
    } else if (e.category.ends_with("_runtime") || e.category.ends_with("_driver") || e.category == "Runtime") {
      events_.launches.push_back({on_host(e), correlation, id_of(e.name),
                                  e.name.find("GraphLaunch") != std::string_view::npos, id_of(e.kernel),
                                  product_of_sizes(e.grid), product_of_sizes(e.block)});
    } else if (is_kernel || e.is_any_of({"gpu_memcpy", "gpu_memset", "Memcpy", "Memset"})) {
      const auto [start, end] = interval_of(e);
      events_.on_gpu.push_back({.start = start,
                                .end = end,
                                .correlation = correlation,
                                .bytes = real(whole_number(e.bytes).value_or(-1)),
                                .name = id_of(e.name),
                                .collective = collective_of(e),
                                .device = static_cast<std::int32_t>(whole_number(e.device).value_or(0)),
                                .is_kernel = is_kernel,
                                .stream = id_of(e.stream),
                                .grid = product_of_sizes(e.grid),
                                .graph_node = whole_number(e.graph_node).value_or(0)});
    } else if (e.category == "cuda_profiler_range") {
      events_.has_counter_ranges = true;
    }
  }

  std::string name_;
  ReadAhead source_;
  const TraceReadOptions& options_;
  std::string window_;
  Scanner json_;
  bool is_at_end_ = false;
  std::size_t line_ends_read_ = line_ends_in(window_);
  std::size_t bytes_before_ = 0;
  std::size_t repaired_line_ = 0;
  struct {
    std::string pid, tid;
    TextPool::Id thread = 0, process = 0;
  } last_thread_;
  std::unordered_map<Op, std::uint32_t> collective_positions_;
  Events events_;
};

}  // namespace

Events read_kineto(ByteSource& source, std::string start, const std::string& file, const TraceReadOptions& options) {
  return EventReader(source, std::move(start), file, options).read();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
