// Ops whose work grows faster than their tensors, or that pass over them several times. No timings stand behind their
// predictions. The rules need a call's results, so in a trace these ops count by their bytes.

#include <algorithm>
#include <cmath>

#include "base/strings.hpp"
#include "torch/rules.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail::rules {
namespace {

/// The longest row that one block sorts or transforms in its shared memory. For sorting it is PyTorch's limit.
constexpr double longest_row_in_a_block = 4096;

/// No cache holds a table of this size, so each row that is picked comes from DRAM.
constexpr double uncached_table_bytes = 128 << 20;

Rule untimed(Rule rule) {
  return [rule = std::move(rule)](CallReader& call) {
    if (call.op.results.empty()) throw NotRecorded();
    call.is_untimed = true;
    return rule(call);
  };
}

const TorchArgument& result_of(const CallReader& call, std::size_t i = 0) {
  if (i >= call.op.results.size()) throw NotRecorded();
  return call.op.results[i];
}

/// A batch of matrices of m rows and n columns.
struct Matrices {
  explicit Matrices(const Shape& shape)
      : m(real(shape.at(shape.size() - 2))),
        n(real(shape.back())),
        count(elements_of({shape.begin(), shape.end() - 2})),
        small(std::min(m, n)),
        large(std::max(m, n)) {}

  double m, n, count, small, large;
};

// The leading terms of LAPACK Working Note 41.
double lu_flops(const Matrices& a) { return a.small * a.small * (a.large - a.small / 3); }
double qr_flops(const Matrices& a) { return 2 * lu_flops(a); }
/// To form an m x n matrix from k reflectors.
double q_flops(double m, double n, double k) { return 4 * m * n * k - 2 * (m + n) * k * k + 4 * k * k * k / 3; }

/// Blocked algorithms spend nearly all their arithmetic in matrix products.
Op products(CallReader& call, std::size_t matrix, double flops) {
  return Custom{flops, call.listed_bytes(), true, call.dtype(matrix)};
}

/// `flops` are for one matrix, from its sizes and the call.
template <class Flops>
Rule factorises(Flops flops) {
  return [=](CallReader& call) {
    const Matrices a(call.shape(0, 2));
    return products(call, 0, a.count * flops(a, call));
  };
}

/// Each triangular solve takes n multiplications and additions together for each element of the solution.
Rule solves(std::size_t matrix, double triangles, bool factorises_first = false) {
  return [=](CallReader& call) {
    const Matrices a(call.shape(matrix, 2));
    const double substituting = triangles * a.n * elements_of(result_of(call).shape);
    return products(call, matrix, substituting + (factorises_first ? a.count * lu_flops(a) : 0));
  };
}

/// The sizes of the result at `i`, or nothing if it was not asked for.
std::optional<Matrices> optional_result(CallReader& call, std::size_t i) {
  const Shape& shape = result_of(call, i).shape;
  return shape.size() >= 2 && elements_of(shape) > 0 ? std::optional(Matrices(shape)) : std::nullopt;
}

double qr_with_q(const Matrices& a, CallReader& call) {
  const std::optional<Matrices> q = optional_result(call, 0);
  return qr_flops(a) + (q ? q_flops(q->m, q->n, a.small) : 0);
}

/// These count the reduction to a condensed form and the products that carry the vectors back from it.
double symmetric_eigenvalues(const Matrices& a, CallReader& call) {
  call.lacks = "the iterations that it takes";
  return (4.0 / 3 + (optional_result(call, 1) ? 2 : 0)) * std::pow(a.n, 3);
}

double general_eigenvalues(const Matrices& a, CallReader& call) {
  call.lacks = "the iterations that it takes";
  return 10.0 / 3 * std::pow(a.n, 3);
}

double singular_values(const Matrices& a, CallReader& call) {
  call.lacks = "the iterations that it takes";
  const std::optional<Matrices> u = optional_result(call, 0);
  const std::optional<Matrices> v = optional_result(call, 2);
  return 2 * qr_flops(a) + (u ? q_flops(u->m, u->n, a.small) : 0) + (v ? q_flops(v->n, v->m, a.small) : 0);
}

Op least_squares(CallReader& call) {
  const Matrices a(call.shape(0, 2));
  const double columns = elements_of(result_of(call).shape) / std::max(a.n, 1.0);
  return products(call, 0, a.count * qr_flops(a) + columns * a.small * (4 * a.large - a.small));
}

Op applies_reflectors(CallReader& call) {
  const Matrices a(call.shape(0, 2));
  const double k = real(call.shape(1).back());
  return products(call, 0, elements_of(result_of(call).shape) / std::max(a.m, 1.0) * k * (4 * a.m - 2 * k));
}

/// 5 n log2 n FLOPs for n complex points, as FFTW counts them, and half of that for real ones. Each axis takes a pass,
/// and a long one takes two.
Op fourier_transform(CallReader& call) {
  const Shape& signal = call.op.name.ends_with("c2r") ? result_of(call).shape : call.shape(0);
  double points = 1;
  double passes = 0;
  for (const std::int64_t axis : call.numbers(1).value_or(Shape())) {
    if (axis < 0 || axis >= std::ssize(signal)) throw NotRecorded();
    const double length = real(signal[static_cast<std::size_t>(axis)]);
    points *= std::max(length, 1.0);
    passes += length > longest_row_in_a_block ? 2 : 1;
  }
  const double flops = (call.op.name.ends_with("c2c") ? 5 : 2.5) * elements_of(signal) * std::log2(points);
  call.serial = {streaming(call.listed_bytes()), passes};
  return Custom{flops, call.listed_bytes(), false, floating_dtype(real_type(call[0].type)).value_or(DType::fp32)};
}

/// A radix pass takes 8 bits of the keys. To sort, it moves each key and its index; to select, it reads the keys.
Rule orders(std::size_t axis, bool moves_keys) {
  return [=](CallReader& call) {
    const bool has_axis = call.number(axis).has_value();
    const double row = has_axis ? real(along_axis(call, axis)) : call.elements(0);
    const double key_bytes = call.element_bytes(0);
    const double pass_bytes = call.elements(0) * (moves_keys ? 2 * (key_bytes + 8) : key_bytes);
    if (row > longest_row_in_a_block) call.serial = {streaming(pass_bytes), moves_keys ? key_bytes : key_bytes + 1};
    return streaming(call.listed_bytes(), call.elements(0) * (moves_keys ? std::log2(std::max(row, 2.0)) : key_bytes));
  };
}

/// The stable overload has its flag before the axis.
Op sort(CallReader& call) { return orders(call.op.arguments.size() > 3 ? 2 : 1, true)(call); }

/// The floor reads each row of the table at most once, and L2 serves the other picks.
Op embedding_bag(CallReader& call) {
  const double width = elements_of(result_of(call).shape, 1);
  const double picked = call.elements(1) * width * call.element_bytes(0);
  const double others = call.listed_bytes() - call.stored_bytes(0);
  if (call.stored_bytes(0) >= uncached_table_bytes) call.serial = {streaming(picked + others), 1};
  const double bytes = std::min(picked, call.stored_bytes(0)) + others;
  return Custom{.flops = call.elements(1) * width,
                .bytes = bytes,
                .matmul = false,
                .dtype = DType::fp32,
                .l2_bytes = picked + others};
}

/// It clears a dense gradient of the whole table, and writes the rows that were picked. A sparse one has only those.
Op embedding_bag_gradient(CallReader& call) {
  const double width = elements_of(call.shape(0, 2), 1);
  const double picked = call.elements(1) * width * call.element_bytes(0);
  const double table = call.result_bytes();
  call.serial = {streaming(call.listed_bytes() + (table > 0 ? std::min(picked, table) : picked)), 1};
  return streaming(call.listed_bytes() + (table > 0 ? 0 : picked), call.elements(1) * width);
}

Op sample_weights_gradient(CallReader& call) {
  const double products = call.elements(2) * elements_of(call.shape(1, 2), 1);
  const double picked = std::min(products * call.element_bytes(1), call.stored_bytes(1));
  return streaming(call.listed_bytes() - call.stored_bytes(1) + picked, 2 * products);
}

/// A difference, a power and a sum for each coordinate of each pair; a Euclidean distance is a matrix product.
Op distances(CallReader& call) {
  const double coordinates = elements_of(result_of(call).shape) * real(call.shape(0).back());
  if (call.op.name == "aten::_euclidean_dist") return products(call, 0, 2 * coordinates);
  return streaming(call.listed_bytes(), 3 * coordinates);
}

}  // namespace

void add_algorithms(Table& table) {
  const auto cubic = [](double factor) {
    return factorises([=](const Matrices& a, CallReader&) { return factor * std::pow(a.n, 3); });
  };
  const auto forms_q = [](const Matrices& a, CallReader& call) {
    return q_flops(a.m, a.n, real(call.shape(1).back()));
  };
  Table algorithms;
  // clang-format off
  add_rules(algorithms, {
      {"linalg_cholesky_ex cholesky linalg_ldl_factor_ex", cubic(1.0 / 3)},
      {"cholesky_inverse", cubic(2.0 / 3)},
      {"linalg_inv_ex", cubic(2)},
      {"linalg_lu_factor_ex linalg_lu _linalg_det _linalg_slogdet",
       factorises([](const Matrices& a, CallReader&) { return lu_flops(a); })},
      {"geqrf", factorises([](const Matrices& a, CallReader&) { return qr_flops(a); })},
      {"linalg_qr", factorises(qr_with_q)},
      {"linalg_householder_product", factorises(forms_q)},
      {"ormqr", applies_reflectors},
      {"_linalg_eigh", factorises(symmetric_eigenvalues)},
      {"linalg_eig _linalg_eigvals", factorises(general_eigenvalues)},
      {"_linalg_svd", factorises(singular_values)},
      {"linalg_solve_triangular", solves(0, 1)},
      {"triangular_solve", solves(1, 1)},
      {"linalg_lu_solve linalg_ldl_solve", solves(0, 2)},
      {"cholesky_solve _cholesky_solve_helper", solves(1, 2)},
      {"_linalg_solve_ex", solves(0, 2, true)},
      {"linalg_lstsq", least_squares},

      {"_fft_c2c _fft_r2c _fft_c2r", fourier_transform},

      {"sort", sort},
      {"mode", orders(1, true)},
      {"_unique _unique2", orders(absent, true)},
      {"topk kthvalue", orders(2, false)},
      {"median nanmedian", orders(1, false)},

      {"_embedding_bag _embedding_bag_forward_only", embedding_bag},
      {"_embedding_bag_backward _embedding_bag_dense_backward", embedding_bag_gradient},
      {"_embedding_bag_per_sample_weights_backward", sample_weights_gradient},
      {"_cdist_forward _pdist_forward _euclidean_dist", distances},
  });
  // clang-format on
  for (auto& [name, rule] : algorithms) table.emplace(name, untimed(std::move(rule)));
}

}  // namespace detail::rules
ROOFLINE_END_NAMESPACE
