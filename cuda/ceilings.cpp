#include <array>
#include <cmath>

#include "base/strings.hpp"
#include "cublas.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using kernels::block_size;
using kernels::FmaArguments;

constexpr Bytes read_chunk(kernels::ReadArguments::chunk_bytes);

/// Measures one figure after another, and puts each into a copy of the device.
class Bench {
 public:
  explicit Bench(const GpuOptions& options) : gpu_(options), rated_(gpu_.device), result_{gpu_.device} {}

  Ceilings run() {
    measure_memory();
    measure_links();
    for (const DType dtype : {DType::fp64, DType::fp32, DType::fp16}) measure_pipe(Pipe::vector, dtype);
    for (const DType dtype : all<DType>()) measure_pipe(Pipe::tensor, dtype);
    measure("launch_us", 0,
            [&] { return in_us(gpu_.best_time([&] { gpu_.launch("empty", 1, 1, kernels::NoArguments()); })); });

    Device& device = result_.device;
    const std::string id(rated_.id.view());
    device.id = (id.ends_with("-auto") ? id.substr(0, id.size() - 5) : id) + "-measured";
    device.source = fmt::format("roofline measure; the other figures are those of {}", rated_.id.view());
    return result_;
  }

 private:
  /// A figure that cannot be had gets a note. The run goes on unless the GPU itself has failed.
  std::optional<double> measure(const std::string& key, double datasheet, const std::function<double()>& job) {
    emit_warning(gpu_.options.progress, "{}: {}", result_.figures.size() + 1, key);
    Ceiling& ceiling = result_.figures.emplace_back(Ceiling{key});
    if (datasheet > 0) ceiling.datasheet = datasheet;
    try {
      ceiling.telemetry = gpu_.nvml.watch(key, [&] { ceiling.measured = job(); });
    } catch (const Failure& failure) {
      gpu_.synchronise();
      ceiling.note = failure.what();
    }
    return ceiling.measured;
  }

  /// Replaces a figure of the device, which then is no estimate any more.
  void record(const std::string& device_key, double& figure, std::optional<double> value) {
    if (!value) return;
    figure = *value;
    std::vector<std::string_view> keys = split(result_.device.estimated, ' ');
    std::erase(keys, device_key);
    result_.device.estimated = fmt::format("{}", fmt::join(keys, " "));
  }

  [[nodiscard]] double full_grid() const { return 8.0 * rated_.sms; }

  void measure_memory() {
    Device& device = result_.device;
    const auto dram = measure("dram_gb_per_s", in_gb_per_s(bandwidth(rated_, Level::dram)),
                              [&] { return in_gb_per_s(gpu_.dram_bandwidth()); });
    if (!dram) gpu_failure("the DRAM bandwidth could not be measured: {}", result_.figures.back().note);
    device.rated.dram = gb_per_s(result_.figures.back().datasheet.value_or(*dram));
    device.dram.pin_gbit_per_s = 0;
    device.dram.stated_bandwidth = gb_per_s(*dram);
    record("dram_latency_cycles", device.dram.latency_cycles,
           measure("dram_latency_cycles", rated_.dram.latency_cycles,
                   [&] { return latency(Level::dram, 2 * rated_.l2.size); }));

    // A quarter of L2, as the chips that have it in two halves keep a copy in each.
    measure_cache(Level::l2, device.l2, std::max(std::floor(rated_.l2.size / 4 / read_chunk), 1.0) * read_chunk);
    measure_cache(Level::l1, device.l1, read_chunk);
  }

  void measure_cache(Level level, CacheLevel& cache, Bytes size) {
    const std::string name(to_string(level));
    const auto rate = measure(name + "_gb_per_s", in_gb_per_s(bandwidth(rated_, level)), [&] {
      const Buffer buffer = gpu_.random(size / size_of(DType::fp32), DType::fp32);
      const auto steps = static_cast<std::uint32_t>(std::ceil(64 * rated_.l2.size / read_chunk / full_grid()) *
                                                    (level == Level::l1 ? 8 : 1));
      Bytes moved;
      const Seconds time = gpu_.best_time([&] { moved = gpu_.read(buffer, full_grid(), steps, level == Level::l1); });
      return in_gb_per_s(moved / time);
    });
    if (rate)
      record(name + "_bytes_per_cycle", cache.bytes_per_cycle,
             gb_per_s(*rate) / (Bytes(rated_.sms) * rated_.boost_clock));
    record(name + "_latency_cycles", cache.latency_cycles,
           measure(name + "_latency_cycles", cache.latency_cycles, [&] { return latency(level, size); }));
  }

  /// One lap of a ring of addresses: after a warm lap for a cache, and after clearing L2 for DRAM.
  double latency(Level level, Bytes size) {
    const std::size_t stride = level == Level::l1 ? 128 : 1024;
    const Buffer ring = gpu_.allocate(size);
    const std::size_t links = ring.bytes / stride;
    std::vector<std::uint64_t> words(links * stride / 8);
    for (std::size_t i = 0; i < links; ++i) words[i * stride / 8] = ring.address + (i + 1) % links * stride;
    gpu_.driver.cuMemcpy(ring.address, reinterpret_cast<CUdeviceptr>(words.data()), links * stride);

    const Buffer counter = gpu_.allocate(Bytes(16));
    const int lap = static_cast<int>(links);
    const int timed = level == Level::l1 ? 64 * lap : lap;
    gpu_.clear_l2();
    gpu_.launch("chase", 1, 1,
                kernels::ChaseArguments{ring.data(), level == Level::dram ? 0 : lap, timed, level == Level::l1,
                                        counter.data<std::int64_t>()});
    std::array<std::int64_t, 1> cycles{};
    gpu_.download(counter, 0, std::as_writable_bytes(std::span(cycles)));
    return real(cycles[0]) / timed;
  }

  [[nodiscard]] Bytes copy_size() const { return std::min(mib(256), gpu_.free_memory() / 8); }

  [[nodiscard]] double copy_gb_per_s(const Buffer& to, const Buffer& from) const {
    const Seconds time =
        gpu_.best_time([&] { gpu_.driver.cuMemcpyAsync(to.address, from.address, to.bytes, nullptr); });
    return in_gb_per_s(Bytes(static_cast<double>(to.bytes)) / time);
  }

  void measure_links() {
    const Bytes size(std::floor(copy_size().value()));
    const double pcie = in_gb_per_s(pcie_bandwidth(rated_));
    measure("host_to_device_gb_per_s", pcie,
            [&] { return copy_gb_per_s(gpu_.allocate(size), gpu_.allocate_pinned(size)); });
    measure("device_to_host_gb_per_s", pcie,
            [&] { return copy_gb_per_s(gpu_.allocate_pinned(size), gpu_.allocate(size)); });
    measure("peer_gb_per_s", in_gb_per_s(peer_bandwidth(rated_)), [&] { return peer_gb_per_s(size); });
  }

  [[nodiscard]] CUdevice first_peer() const {
    int count = 0;
    gpu_.driver.cuDeviceGetCount(&count);
    for (int number = 0; number < count; ++number) {
      const CUdevice other = gpu_.driver.choose(number);
      int reachable = 0;
      if (other != gpu_.number) gpu_.driver.cuDeviceCanAccessPeer(&reachable, gpu_.number, other);
      if (reachable != 0) return other;
    }
    throw Failure(ErrorCode::unsupported, "no other GPU is in direct reach");
  }

  double peer_gb_per_s(Bytes size) {
    const Driver& driver = gpu_.driver;
    const CUdevice number = first_peer();
    Context peer(driver, number, gpu_.options.warn);
    const Buffer there = gpu_.allocate(size);
    peer.leave();
    const CUresult enabled = driver.cuCtxEnablePeerAccess.attempt(peer.handle(), 0);
    if (enabled != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) driver.cuCtxEnablePeerAccess.check(enabled);
    const Undo disable = gpu_.undo([&] {
      if (enabled == CUDA_SUCCESS) driver.cuCtxDisablePeerAccess(peer.handle());
    });
    return copy_gb_per_s(there, gpu_.allocate(size));
  }

  void measure_pipe(Pipe pipe, DType dtype) {
    const bool on_tensor = pipe == Pipe::tensor;
    double& rate = (on_tensor ? result_.device.sm.tensor : result_.device.sm.vector)[dtype];
    if (rate == 0) return;
    const Frequency clock = on_tensor ? tensor_clock(rated_, dtype) : rated_.boost_clock;
    const double per_op = in_tflop_per_s(chip_rate(rated_, 1, clock));
    const auto tflops = measure(fmt::format("{}_{}_tflops", to_string(pipe), to_string(dtype)), rate * per_op,
                                [&] { return in_tflop_per_s(on_tensor ? gemm_rate(dtype) : fma_rate(dtype)); });
    if (!tflops) return;
    (on_tensor ? result_.device.rated.tensor : result_.device.rated.vector)[dtype] = rate;
    record(fmt::format("{}_ops_per_cycle.{}", to_string(pipe), to_string(dtype)), rate, *tflops / per_op);
  }

  /// A launch takes a millisecond at the rated peak.
  FlopRate fma_rate(DType dtype) {
    const Flops per_round(full_grid() * block_size * FmaArguments::per_round * (dtype == DType::fp16 ? 4 : 2));
    const double rounds = std::ceil(chip_rate(rated_, rated_.sm.vector[dtype], rated_.boost_clock) * ms(1) / per_round);
    const Buffer sink = gpu_.allocate(Bytes(sizeof(float)));
    const FmaArguments arguments{dtype, static_cast<int>(rounds), 0.5F, sink.data<float>()};
    return rounds * per_round / gpu_.best_time([&] { gpu_.launch("fma", full_grid(), block_size, arguments); });
  }

  /// The best of cuBLASLt's kernels, on a square of 8192 where memory and a slow pipe allow it.
  FlopRate gemm_rate(DType dtype) {
    if (!cublas_) cublas_.emplace(gpu_);
    std::int64_t side = 8192;
    const auto flops = [&] { return Flops(2 * std::pow(real(side), 3)); };
    while (side > 16 && (Bytes(32 * real(side * side)) > gpu_.free_memory() || flops() / peak(rated_, dtype) > ms(20)))
      side /= 2;
    const DType out = dtype == DType::int8 ? DType::fp32 : bits(dtype) < 16 ? DType::bf16 : dtype;
    const Matmul matmul(*cublas_, gpu_, Gemm{.m = side, .n = side, .k = side, .out_dtype = out, .dtype = dtype}, true);
    FlopRate best;
    for (std::size_t choice = 0; choice < matmul.choices(); ++choice) {
      best = std::max(best, flops() / gpu_.best_time([&] { matmul.launch(choice); }));
    }
    return best;
  }

  Gpu gpu_;
  const Device& rated_;
  std::optional<Cublas> cublas_;
  Ceilings result_;
};

}  // namespace
}  // namespace detail

Result<Ceilings> measure_ceilings(const GpuOptions& options) {
  return detail::as_result([&] { return detail::Bench(options).run(); });
}

ROOFLINE_END_NAMESPACE
