#pragma once

#include <roofline/predict/tiling.hpp>
#include <roofline/predict/traffic.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The operands that come from DRAM again. The blocks that run together cover a patch of the output, which is a square
/// unless they run down its columns. Patches follow each other along a strip. Each reads the strip's part of one
/// operand again, and each further strip reads all of the other, unless L2 has kept them. A library lays the strips
/// the better way.
inline double reread_bytes(const Machine& m, const Product& p) {
  const double a = p.m * p.k * p.a_bytes * p.a_stored_share;
  const double b = p.k * p.n * p.b_bytes;
  const double c = p.m * p.n * p.c_bytes;
  if (a + b + c < m.l2_bytes / 8) return 0;
  const double patch = 128 * 256 * m.sms;  // of one large tile on each SM, or of several small ones
  const double width = std::max(p.runs_down_columns ? 128 : std::sqrt(patch), patch / p.m);
  const double across = std::max(1.0, p.n / width);
  const double down = std::max(1.0, p.m * p.n / (across * patch));
  const double between_patches = evicted_share(m, a / down + b / across + c / (down * across));
  const double by_columns =
      (across - 1) * a * evicted_share(m, a + (b + c) / across) + (down - 1) * b * between_patches;
  const double by_rows = (down - 1) * b * evicted_share(m, b + (a + c) / down) + (across - 1) * a * between_patches;
  return p.batch * (p.runs_down_columns ? by_columns : std::min(by_columns, by_rows));
}

/// The rate of one kernel's traffic to DRAM.
inline double streaming_rate(const Machine& m, const GemmConstants<>& c, const LibraryFactors<>& library) {
  return m.dram_rate * std::min(c.dram_share * (m.is_card ? c.card_dram_gain : 1) / library.memory, 0.98);
}

/// A kernel of its own reads the input in bf16 and writes it narrow. It gives each row to one block.
inline double input_cast_us(const Machine& m, const GemmConstants<>& c, const Product& p) {
  const double bytes = p.batch * p.m * p.k * (2 + p.a_bytes);
  return c.cast_us + overlapped(2, c.cast_passes * bytes / m.dram_rate, p.k * c.cast_cycles / m.mhz);
}

/// A product with a few rows or columns can do without tiles: a warp streams over each of the other operand's rows, on
/// the vector units. They are assumed to reach a quarter of their roof, and to lose their edge beyond eight rows.
inline void try_without_tiles(const Machine& m, const GemmConstants<>& c, const Product& p, KernelTime& tiled) {
  const double crowding = 1 + squared(squared(std::min(p.m, p.n) / 8));
  const double results = p.batch * p.m * p.n;
  const double vector_us = results * c.thin_result_cycles / (m.sms * m.mhz) +
                           4 * 2 * results * p.k / Machine::per_us(vector_peak(m.device, DType::fp32));
  const double dram_us =
      tiled.wait_us[Limiter::dram] / (std::min(p.m, p.n) > 1 ? c.thin_dram_share : c.gemv_dram_share);
  const double l2_us = p.bytes / (m.l2_rate * c.l2_share);
  const double busy_us = crowding * well_overlapped(vector_us, dram_us, l2_us);
  if (busy_us >= tiled.busy_us) return;
  tiled = {busy_us, tiled.launch_us, {}, {p.bytes, p.bytes, tiled.bytes[Level::dram]}};
  tiled.wait_us[Limiter::vector] = vector_us;
  tiled.wait_us[Limiter::l2] = l2_us;
  tiled.wait_us[Limiter::dram] = dram_us;
}

inline KernelTime product_time(const Machine& m, const Tuning& tuning, const GemmConstants<>& c, const Product& p) {
  const LibraryFactors<>& library = tuning.library;
  const auto [tiled, tiling] = best_tiling(m, c, library, p);
  const double misses = miss_share(m, c, p.bytes);
  const double written = p.batch * p.m * p.n * p.c_bytes + tiled.partial_bytes;

  KernelTime kernel;
  kernel.tiling = tiling;
  kernel.bytes[Level::dram] = misses * p.bytes + reread_bytes(m, p);
  kernel.bytes[Level::l2] = std::max(
      {tiled.loaded_bytes / (m.architecture.shares_loads ? 2 : 1) + written, p.bytes, kernel.bytes[Level::dram]});
  kernel.bytes[Level::l1] = std::max(tiled.loaded_bytes + written, kernel.bytes[Level::l2]);

  const double dram_us = kernel.bytes[Level::dram] / streaming_rate(m, c, library);
  const double cool_us = overlapped(c.overlap, tiled.time_us, dram_us);
  // Narrow loads take more instructions, and so more power, for the same arithmetic.
  const double effort = library.main_loop / (p.misalignment > 0 ? c.unaligned_share : 1);
  kernel.busy_us =
      throttled(m, tuning.fitted, c, cool_us, effort * tiled.padded_flops / (m.matmul_rate * p.speedup * m.sms));
  // The batched call's shorter path on the host is eased in, so that doubling a batch is never much faster.
  const double dispatch_share = p.batch > 1 ? std::max(c.batched_dispatch_share, std::pow(p.batch, -0.15)) : 1;
  kernel.launch_us = launch_us(m, c, library, dispatch_share) + misses * c.first_miss_us;
  // Without tensor cores, loads and multiply-adds take turns in the same instruction stream.
  kernel.wait_us[m.matmul_limiter()] =
      std::max(tiled.arithmetic_us, m.on_tensor ? 0 : tiled.loading_us) + (kernel.busy_us - cool_us);
  kernel.wait_us[Limiter::l2] = std::max(tiled.l2_us, m.on_tensor ? tiled.loading_us : 0);
  kernel.wait_us[Limiter::dram] = dram_us;
  if (std::min(p.m, p.n) <= 32 && p.a_bytes >= 2 && !p.widens && p.c_bytes < 8) try_without_tiles(m, c, p, kernel);
  if (m.conditions.quantise) kernel.busy_us += library.helpers * input_cast_us(m, c, p);
  return kernel;
}

/// Matrix products of which only the totals are known. They are taken to be well shaped.
struct ShapelessProduct {
  Work work;
  Seconds arithmetic;  ///< at the roof
};

inline KernelTime shapeless_product_time(const Machine& m, const Tuning& tuning, const ShapelessProduct& p) {
  const Work& work = p.work;
  const auto c = constants_in<GemmConstants>(tuning.fitted.constants);
  const LibraryFactors<>& library = tuning.library;
  const double bytes = work.bytes[Level::dram].value();
  const double misses = miss_share(m, c, bytes);
  const double arithmetic_us = in_us(p.arithmetic);
  const double compute_us = arithmetic_us / share_with(library.main_loop, m.attained(c.peak_share));

  KernelTime kernel;
  kernel.bytes = {work.bytes[Level::l1].value(), std::max(work.bytes[Level::l2].value(), bytes), misses * bytes};
  kernel.wait_us[Limiter::l2] = kernel.bytes[Level::l2] / (m.l2_rate * c.l2_share);
  kernel.wait_us[Limiter::dram] = misses * bytes / streaming_rate(m, c, library);
  const double cool_us =
      overlapped(c.overlap, std::max(compute_us, kernel.wait_us[Limiter::l2]), kernel.wait_us[Limiter::dram]);
  kernel.busy_us = throttled(m, tuning.fitted, c, cool_us, arithmetic_us);
  kernel.launch_us = launch_us(m, c, library) + misses * c.first_miss_us;
  kernel.wait_us[m.matmul_limiter()] = compute_us + (kernel.busy_us - cool_us);
  return kernel;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
