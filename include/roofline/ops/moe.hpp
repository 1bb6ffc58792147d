#pragma once

#include <roofline/ops/routing.hpp>
#include <roofline/ops/rowwise.hpp>
#include <roofline/ops/scaling.hpp>

ROOFLINE_BEGIN_NAMESPACE

/// `layer` is everything after the router's logits. `products` is the experts' products with their activation.
enum class MoePart { layer, products };

template <>
struct detail::Names<MoePart> {
  static constexpr auto list = name_list("layer", "products");
};

/// One GPU's part of a layer of experts, without communication and without a shared expert.
struct Moe {
  std::int64_t tokens = detail::required;
  std::int64_t hidden = detail::required;
  std::int64_t intermediate = detail::required;
  std::int64_t experts = detail::required;
  std::int64_t top_k = detail::required;
  bool gated = true;
  std::int64_t tensor_parallel = 1;
  std::int64_t expert_parallel = 1;
  Routing distribution = Routing::random;
  std::optional<std::int64_t> active_experts{};
  MoePart covers = MoePart::layer;
  std::optional<DType> weight_dtype{};
  Scaling scaling = Scaling::none;
  DType dtype = DType::bf16;
  bool backward = false;
  bool input_grad = true;
  bool weight_grad = true;
};

template <>
struct detail::Describe<Moe> {
  static constexpr std::string_view kind = "moe";
  static constexpr std::string_view summary = "one GPU's share of a mixture-of-experts layer";
  static constexpr auto fields = field_table(
      field("tokens", &Moe::tokens, "tokens that are routed, over all GPUs"),
      field("hidden", &Moe::hidden, "elements of a token"),
      field("intermediate", &Moe::intermediate, "an expert's whole width"),
      field("experts", &Moe::experts, "experts on all GPUs"), field("top_k", &Moe::top_k, "experts for each token"),
      field("gated", &Moe::gated, "an expert has three weights; if not, two"),
      field("tensor_parallel", &Moe::tensor_parallel, "GPUs that share each expert's width").at_least(1),
      field("expert_parallel", &Moe::expert_parallel, "GPUs that share the experts").at_least(1),
      field("distribution", &Moe::distribution, "token routing: balanced, random or skewed"),
      field("active_experts", &Moe::active_experts, "this GPU's experts that get any token, if that is known")
          .at_least(1),
      field("covers", &Moe::covers, "layer, or products without the routing and the sum"),
      field("weight_dtype", &Moe::weight_dtype, "how the weights are stored").or_else(&Moe::dtype), scaling_field<Moe>,
      dtype_field<Moe>, backward_field<Moe>,
      field("input_grad", &Moe::input_grad, "backward: compute the input's gradient"),
      field("weight_grad", &Moe::weight_grad, "backward: compute the weights' gradients"));

  static constexpr Text<119> conflict(const Moe& op) {
    if (op.top_k > op.experts) return reason("top_k (", op.top_k, ") exceeds experts (", op.experts, ")");
    if (op.active_experts > local_experts(op))
      return reason("active_experts (", *op.active_experts, ") exceeds experts / expert_parallel");
    return op.experts > 0 && op.expert_parallel > op.experts ? "expert_parallel exceeds experts" : "";
  }

  static constexpr std::int64_t local_experts(const Moe& op) { return ceil_div(op.experts, op.expert_parallel); }
  static constexpr std::int64_t width(const Moe& op) { return ceil_div(op.intermediate, op.tensor_parallel); }
  static constexpr double expert_weights(const Moe& op) {
    return (op.gated ? 3 : 2) * real(op.hidden) * real(width(op));
  }

  /// This GPU's even share of the tokens' choices. It is not rounded.
  static constexpr double rows(const Moe& op) { return real(op.tokens) * real(op.top_k) / real(op.expert_parallel); }

  static constexpr double active(const Moe& op) {
    if (op.active_experts) return real(*op.active_experts);
    return experts_reached(op.distribution, op.tokens, op.experts, op.top_k) / real(op.expert_parallel);
  }

  static constexpr Bytes stored_expert(const Moe& op) {
    const DType dtype = op.weight_dtype.value_or(op.dtype);
    return (op.gated ? 2 : 1) * scaled_bytes(op.scaling, Operand::weight, dtype, real(width(op)), op.hidden) +
           scaled_bytes(op.scaling, Operand::weight, dtype, real(op.hidden), width(op));
  }

  /// Tokens come and go in 16 bits or more. What lies between the products need not leave the chip.
  static constexpr Tensors tensors(const Moe& op) {
    const Bytes element = std::max(size_of(op.dtype), Bytes(2));
    const Bytes tokens = std::min(real(op.tokens), rows(op)) * real(op.hidden) * element;
    const Bytes logits = op.covers == MoePart::layer ? real(op.tokens) * real(op.experts) * element : Bytes();
    Tensors t{Sort::experts, tokens, tokens, active(op) * stored_expert(op), logits};
    if (op.backward) {
      t.other_inputs += rows(op) * (op.gated ? 2 : 1) * real(width(op)) * element;  // the activation's input
      t.other_outputs = logits;
      if (!op.input_grad) t.output = Bytes();
      if (op.weight_grad) {
        t.other_inputs += tokens;
        t.other_outputs += real(local_experts(op)) * expert_weights(op) * element;
      }
    }
    return t;
  }

  /// `router` is the router's logits. The backward pass keeps what goes into the experts' activation.
  static constexpr Ports ports(const Moe& op) {
    const DType wide = bits(op.dtype) < 16 ? DType::bf16 : op.dtype;
    const double tokens = std::min(real(op.tokens), rows(op));
    const double experts = real(local_experts(op));
    const Port weight = port("weight", experts, expert_weights(op), op.weight_dtype.value_or(op.dtype));
    const Port router = port("router", real(op.tokens), real(op.experts), wide).with(Match::indices);
    return {{port("input", tokens, real(op.hidden), wide).with(Kept::for_partner),
             weight.with(experts * stored_expert(op)).with(Supply::parameter).with(Kept::always),
             router.with(Supply::optional).with(Kept::always)},
            port("result", tokens, real(op.hidden), wide),
            port("activations", rows(op), (op.gated ? 2 : 1) * real(width(op)), wide)};
  }

  /// An expert's matrices that each row meets. Every backward pass goes through the down projection, only one for the
  /// input goes on through the others, and the weights' gradients take one more product each.
  static constexpr double matrices_met(const Moe& op) {
    const double up = op.gated ? 2 : 1;
    return op.backward ? 1 + (op.input_grad ? up : 0) + (op.weight_grad ? up + 1 : 0) : up + 1;
  }

  /// The activation is counted as swiglu or silu, and the weighted sum as a multiply-add.
  static constexpr Work count(const Moe& op) {
    const Flops products(2 * rows(op) * matrices_met(op) * real(op.hidden) * real(width(op)));
    if (products == Flops()) return no_work(op.dtype);
    const Flops activations(rows(op) * real(width(op)));
    const RowFormula& activation = op.gated ? formulas::swiglu : formulas::silu;
    const RowFlops& each = op.backward ? activation.backward : activation.forward;
    const Flops sum(op.covers == MoePart::layer ? (op.backward ? 3 : 2) * rows(op) * real(op.hidden) : 0);
    return work_of(op.dtype, {products, each.vector * activations + sum, each.sfu * activations}, tensors(op));
  }
};

ROOFLINE_END_NAMESPACE
