#pragma once

#include <limits>
#include <roofline/predict/kernel.hpp>

namespace roofline::detail {

/// Any matrix product: a GEMM, one of its gradients, or a convolution as an implicit GEMM.
struct Product {
  double batch = 1;
  double m = 0;
  double n = 0;
  double k = 0;
  double a_bytes = 0;  ///< of one element of each matrix
  double b_bytes = 0;
  double c_bytes = 0;
  double bytes = 0;    ///< unavoidable traffic
  double speedup = 1;  ///< of the arithmetic, against a dense GEMM
  bool unaligned = false;
};

struct Tile {
  double m;
  double n;
};

/// The output tiles that a BLAS library chooses among.
inline constexpr std::array<Tile, 12> tiles{{{256, 128},
                                             {128, 256},
                                             {128, 128},
                                             {128, 64},
                                             {64, 128},
                                             {64, 64},
                                             {32, 128},
                                             {128, 32},
                                             {32, 32},
                                             {16, 64},
                                             {16, 128},
                                             {64, 16}}};

/// A product run with one tile and one split of k.
struct Tiling {
  double time_us = std::numeric_limits<double>::infinity();
  double padded_flops = 0;
  double arithmetic_us = 0;
  double transfer_us = 0;  ///< between the SMs and L2
  double loaded_bytes = 0;
  double partial_bytes = 0;
};

/// Tries every tile, whole and with k split over the idle SMs, and keeps the fastest.
inline Tiling best_tiling(const Machine& m, const Constants& c, const Product& p) {
  const double rate = m.matmul_rate * p.speedup * m.attained(c.peak_share) * (p.unaligned ? c.unaligned_share : 1);
  const double load_rate = c.load_bytes_per_cycle * m.mhz;
  const double l2_rate = m.l2_rate * c.l2_share * (m.architecture.shares_loads ? 2 : 1);
  const double k_step = m.on_tensor ? 32 : 8;
  const double most_splits =
      p.batch > 1 && !m.on_tensor ? 1 : std::clamp(std::floor(p.k / 256), 1.0, std::max(32.0, p.k / 4096));

  Tiling best;
  for (const Tile& tile : tiles) {
    const double count = p.batch * rounded_up(p.m / tile.m) * rounded_up(p.n / tile.n);
    // Batched kernels come in fewer sizes, so a small tile may be run as part of a 128 x 128 one.
    const double area =
        tile.m * tile.n + (p.batch > 1 ? c.batched_padding * std::max(0.0, 128 * 128 - tile.m * tile.n) : 0);
    const double step_bytes = tile.m * p.a_bytes + tile.n * p.b_bytes;
    const double arithmetic = 2 * area / rate;
    const double load = step_bytes / load_rate;
    const double step = well_overlapped(arithmetic, load, c.step_cycles / m.mhz);
    const double store = tile.m * tile.n * p.c_bytes / (c.store_bytes_per_cycle * m.mhz);
    const double loaded = count * step_bytes * p.k;

    const auto consider = [&](double splits) {
      const double steps = rounded_up(p.k / splits / k_step) * k_step;
      const double rounds = waves(m, c, count * splits);
      const double partial = splits > 1 ? splits * p.batch * p.m * p.n * 8 : 0;  // fp32, written and read
      const double time = std::max(rounds * (steps * step + store + c.block_cycles / m.mhz), loaded / l2_rate) +
                          (splits > 1 ? c.split_us + partial / m.l2_rate : 0);
      if (time >= best.time_us) return;
      best = {time,
              2 * count * area * p.k,
              rounds * steps * arithmetic,
              std::max(rounds * (steps * load + store), loaded / l2_rate),
              loaded,
              partial};
    };
    consider(1);
    if (2 * count <= m.sms && most_splits > 1) consider(std::min(std::floor(m.sms / count), most_splits));
  }
  return best;
}

/// One wave covers a square of the output. If not even the smaller operand stays in L2, each further
/// row and column of squares reads its operand from DRAM again.
inline double reread_bytes(const Machine& m, const Constants& c, const Product& p) {
  const double a = p.m * p.k * p.a_bytes;
  const double b = p.k * p.n * p.b_bytes;
  const double side = 128 * std::sqrt(m.sms);
  const double evicted = std::max(0.0, 1 - c.l2_fit_share * m.l2_bytes / std::min(a, b));
  return evicted * p.batch * (a * std::max(0.0, p.n / side - 1) + b * std::max(0.0, p.m / side - 1));
}

inline Kernel product_kernel(const Machine& m, const Fitted& fitted, const Product& p) {
  const Constants& c = fitted.constants;
  const Tiling tiling = best_tiling(m, c, p);
  const double misses = miss_share(m, c, p.bytes);
  const double written = p.batch * p.m * p.n * p.c_bytes + tiling.partial_bytes;

  Kernel kernel;
  kernel.bytes[Level::dram] = misses * p.bytes + reread_bytes(m, c, p);
  kernel.bytes[Level::l2] = std::max(
      {tiling.loaded_bytes / (m.architecture.shares_loads ? 2 : 1) + written, p.bytes, kernel.bytes[Level::dram]});
  kernel.bytes[Level::l1] = std::max(tiling.loaded_bytes + written, kernel.bytes[Level::l2]);

  const double dram_us = kernel.bytes[Level::dram] / (m.dram_rate * c.dram_share);
  const double cool_us = overlapped(c.overlap, tiling.time_us, dram_us);
  kernel.busy_us = throttled(m, fitted, cool_us, tiling.padded_flops / (m.matmul_rate * p.speedup * m.sms));
  kernel.launch_us = launch_us(m, c, p.batch > 1 ? c.batched_dispatch_share : 1) + misses * c.first_miss_us;
  kernel.wait_us[m.matmul_limiter()] = tiling.arithmetic_us + (kernel.busy_us - cool_us);
  kernel.wait_us[Limiter::l2] = tiling.transfer_us;
  kernel.wait_us[Limiter::dram] = dram_us;
  return kernel;
}

/// Matrix products of which only the totals are known, so taken to be well shaped.
inline Kernel shapeless_product_kernel(const Machine& m, const Fitted& fitted, const Work& work,
                                       const Placement& floor) {
  const Constants& c = fitted.constants;
  const double bytes = work.bytes[Level::dram].value();
  const double misses = miss_share(m, c, bytes);
  const double arithmetic_us = in_us(floor.pipe_time[m.on_tensor ? Pipe::tensor : Pipe::vector]);
  const double compute_us = arithmetic_us / m.attained(c.peak_share);

  Kernel kernel;
  kernel.bytes = {work.bytes[Level::l1].value(), std::max(work.bytes[Level::l2].value(), bytes), misses * bytes};
  kernel.wait_us[Limiter::l2] = kernel.bytes[Level::l2] / (m.l2_rate * c.l2_share);
  kernel.wait_us[Limiter::dram] = misses * bytes / (m.dram_rate * c.dram_share);
  const double cool_us =
      overlapped(c.overlap, std::max(compute_us, kernel.wait_us[Limiter::l2]), kernel.wait_us[Limiter::dram]);
  kernel.busy_us = throttled(m, fitted, cool_us, arithmetic_us);
  kernel.launch_us = launch_us(m, c) + misses * c.first_miss_us;
  kernel.wait_us[m.matmul_limiter()] = compute_us + (kernel.busy_us - cool_us);
  return kernel;
}

}  // namespace roofline::detail
