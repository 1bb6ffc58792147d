#include "activity.hpp"

#include <algorithm>
#include <cmath>

#include "fake_gpu.hpp"
#include "kernels/arguments.hpp"

namespace fake {
namespace {

namespace ours = roofline::detail::kernels;

double in_tiles(double size, double tile) { return tile * std::ceil(size / tile); }

Activity stream(double read, double written, double flops) { return {read, written, read, 0, flops}; }

/// A block passes over the whole tiles of keys that any of its rows can see.
Activity attention(const ours::AttentionArguments& a, double blocks) {
  constexpr int tile_rows = ours::AttentionArguments::tile_rows;
  const int rows = a.q_len * a.group;
  const double heads = blocks / a.splits / (in_tiles(rows, tile_rows) / tile_rows);
  double keys = 0;
  for (int row = 0; row < rows; row += tile_rows) {
    const auto position = [&](int of_row) { return a.kv_len - a.q_len + std::min(of_row, rows - 1) / a.group; };
    const int seen =
        std::min(position(row + tile_rows - 1) + a.ahead + 1, a.kv_len) - std::max(position(row) - a.back, 0);
    keys += heads * in_tiles(std::max(seen, 0), ours::AttentionArguments::tile_keys);
  }
  const double queries = heads * rows * a.head_dim * 2;
  const double partial = heads * rows * a.splits * (a.head_dim + 1) * 4;
  return {queries + heads * a.kv_len * a.head_dim * 4, a.splits > 1 ? partial : queries,
          queries * a.splits + keys * a.head_dim * 4, 4 * keys * tile_rows * a.head_dim, 6 * keys * tile_rows};
}

}  // namespace

Activity activity_of(std::string_view kernel, double blocks, const void* arguments) {
  const double element = kernel.ends_with("fp32") ? 4 : 2;
  if (kernel.starts_with("roofline_elementwise")) {
    const auto& a = *static_cast<const ours::ElementwiseArguments*>(arguments);
    const auto count = static_cast<double>(a.count);
    return stream((a.y != nullptr ? 2 : 1) * count * element, count * element, 4 * count);
  }
  if (kernel.starts_with("roofline_normalise")) {
    const double cols = static_cast<const ours::RowArguments*>(arguments)->cols;
    Activity rows = stream((blocks + 2) * cols * element, blocks * cols * element, 8 * blocks * cols);
    rows.loaded = 3 * blocks * cols * element;  // each row loads the weight and the bias
    return rows;
  }
  const auto* a = static_cast<const ours::AttentionArguments*>(arguments);
  if (kernel.starts_with("roofline_attention")) return attention(*a, blocks);
  if (kernel != "roofline_join_splits") return {};
  return stream(blocks * a->splits * (a->head_dim + 1) * 4, blocks * a->head_dim * 2,
                2 * blocks * a->splits * a->head_dim);
}

Activity activity_of_product(double m, double n, double k, double element_bytes) {
  const Script& gpu = state().script;
  const double tiles = in_tiles(m, 128) / 128 * in_tiles(n, 256) / 256;
  const double operands = (m + n) * k * element_bytes;
  // Once the operands outgrow one half of L2, each wave reads its own rows and columns again.
  const double rows = std::min(m, std::sqrt(128.0 * 256 * gpu.sms));
  const double by_waves = tiles * 128 * 256 / in_tiles(rows, 128) / in_tiles(rows, 256) * 2 * rows * k * element_bytes;
  const double flops = 2 * tiles * 128 * 256 * in_tiles(k, 64);
  return {operands > gpu.l2_bytes / 2.0 && m > rows ? std::max(operands, by_waves) : operands, m * n * element_bytes,
          tiles * (std::min(m, 128.0) + 256) * k * element_bytes, element_bytes < 4 ? flops : 0,
          element_bytes < 4 ? 0 : flops};
}

std::map<std::string, double> counters_of(const Activity& a) {
  constexpr double unwritten_share_of_l2 = 0.47;  // as on an A100 and an RTX 5070
  constexpr double crossing_share = 0.5;          // as on an H800
  constexpr double code_bytes = 130e3;            // through L2
  constexpr double cold_code_bytes = 30e3;        // from DRAM, as on an RTX 5090
  const double writes = std::max(0.0, a.written - unwritten_share_of_l2 * state().script.l2_bytes);
  return {{"dram__bytes.sum", a.read + cold_code_bytes + writes},
          {"dram__bytes_read.sum", a.read + cold_code_bytes},
          {"dram__bytes_write.sum", writes},
          {"lts__t_bytes.sum", a.loaded + a.written + crossing_share * (a.read + a.written) + code_bytes},
          {"l1tex__t_bytes.sum", a.loaded + a.written},
          {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", a.fp32_flops / 2},
          {"sm__ops_path_tensor_src_bf16_dst_fp32.sum", a.tensor_flops}};
}

double nanoseconds_of(const Activity& a) {
  constexpr double launch_ns = 3000;
  return launch_ns +
         std::max({(a.read + a.written) / (0.9 * 3352), a.tensor_flops / (0.7 * 989e3), a.fp32_flops / (0.7 * 67e3)});
}

}  // namespace fake
