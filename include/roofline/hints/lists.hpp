#pragma once

// A list of ops as a graph. Where the list does not give its edges, they are guessed.

#include <roofline/graph/building.hpp>
#include <roofline/hints/joining.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// Appends a valid op that reads the results of these earlier rows. Each row writes the tensor at its own position.
ROOFLINE_LAZY void append_row(Graph& graph, const ListedOp& listed, const std::vector<Id>& inputs) {
  Graph::Node node{listed, inputs, {graph.tensors.size()}};
  node.operands.assign(inputs.size(), "other");  // a list has no slices or views
  const bool is_forward = !is_backward(listed.op) && listed.name.find("backward") == std::string::npos;
  if (!is_forward) node.pass = Graph::Pass::backward;
  Graph::Tensor result{listed.name, result_bytes(listed.op)};
  if (is_torch_stream(listed)) {  // it writes the bytes that it does not read
    result.size = work(listed.op)->bytes[Level::dram];
    for (const Id input : inputs)
      result.size -= graph.tensors[input].size < result.size ? graph.tensors[input].size : Bytes();
    if (inputs.empty()) result.size = result.size / 2;
  } else if (is_forward) {
    result = tensor_for(ports_of(listed.op).result, listed.name);
  }
  graph.tensors.push_back(std::move(result));
  graph.nodes.push_back(std::move(node));
}

/// The part that an op plays in a chain.
enum class ChainRole { none, product, bias, sum, scale, multiply, activation, gated, dropout, norm, softmax, cast };

ROOFLINE_LAZY ChainRole chain_role(const Op& op) {
  const Sort sort = tensors_of(op).sort;
  const std::string_view kind = op.kind();
  if (kind == "add") return sort == Sort::broadcast ? ChainRole::bias : ChainRole::sum;
  if (kind == "mul") return sort == Sort::broadcast ? ChainRole::scale : ChainRole::multiply;
  if (sort == Sort::activation || kind == "relu" || kind == "tanh" || kind == "sigmoid") return ChainRole::activation;
  if (sort == Sort::product || sort == Sort::convolution) return ChainRole::product;
  if (sort == Sort::layernorm || sort == Sort::rmsnorm) return ChainRole::norm;
  if (sort == Sort::gated) return ChainRole::gated;
  if (sort == Sort::dropout) return ChainRole::dropout;
  return sort == Sort::softmax ? ChainRole::softmax : sort == Sort::cast ? ChainRole::cast : ChainRole::none;
}

/// Whether models have the second straight after the first, in a forward pass.
constexpr bool is_usual_chain(ChainRole first, ChainRole second) {
  using R = ChainRole;
  const auto is = [second](auto... roles) { return ((second == roles) || ...); };
  switch (first) {
    case R::product: return is(R::bias, R::sum, R::scale, R::activation, R::gated, R::dropout);
    case R::bias: return is(R::sum, R::activation, R::gated, R::dropout, R::norm, R::softmax);
    case R::sum: return is(R::activation, R::dropout, R::norm, R::softmax);
    case R::scale: return is(R::bias, R::sum, R::scale, R::activation, R::softmax);
    case R::multiply: return is(R::sum, R::activation, R::dropout, R::cast);
    case R::activation: return is(R::multiply, R::dropout, R::cast);
    case R::norm: return is(R::activation, R::dropout, R::scale, R::cast);
    case R::gated:
    case R::softmax: return is(R::dropout, R::cast);
    case R::dropout: return is(R::sum);
    case R::cast:
    case R::none: break;
  }
  return false;
}

/// `usual` admits only the chains that models have. In a trace most functions count as `mul` or `add`, so there any of
/// those may follow a row-wise op.
enum class Chains { usual, traced };

ROOFLINE_LAZY bool seems_to_feed(const ListedOp& first, const ListedOp& second, Chains chains) {
  const Tensors from = tensors_of(first.op);
  const Tensors to = tensors_of(second.op);
  const bool backward = is_backward(first.op);
  const Gemm* gemm = first.op.get_if<Gemm>();
  const DType written = gemm != nullptr && !backward ? gemm->out_dtype.value_or(gemm->dtype) : work(first.op)->dtype;
  if (from.output != to.input || to.input == Bytes() || is_backward(second.op) != backward ||
      bits(written) != bits(work(second.op)->dtype))
    return false;
  const auto is_binary = [](const Op& op) { return op.kind() == "add" || op.kind() == "mul"; };
  if (chains == Chains::traced && is_row_wise(from.sort) && !collapses_rows(from.sort) &&
      (is_binary(first.op) || is_binary(second.op)))
    return true;
  return backward ? is_usual_chain(chain_role(second.op), chain_role(first.op))
                  : is_usual_chain(chain_role(first.op), chain_role(second.op));
}

/// The edges that a list seems to have. This is the only place that guesses them.
ROOFLINE_LAZY Graph guessed_graph(const PricedList<>& list, Chains chains) {
  const std::vector<ListedOp>& ops = list.ops;
  const auto has_role = [&](Id i, ChainRole role) { return i < ops.size() && chain_role(ops[i].op) == role; };
  const auto runs_backward = [](const ListedOp& listed) { return is_backward(listed.op); };
  const bool trains = list.keep_intermediates || std::any_of(ops.begin(), ops.end(), runs_backward);
  Graph graph;
  for (Id i = 0; i < ops.size(); ++i) {
    graph.tensors.push_back({{}, tensors_of(ops[i].op).output, trains && !is_backward(ops[i].op)});
    graph.nodes.push_back({ops[i], {}, {i}, is_backward(ops[i].op) ? Graph::Pass::backward : Graph::Pass::forward});
    if (i == 0 || !seems_to_feed(ops[i - 1], ops[i], chains)) continue;
    // After two like products, as in a gated MLP, an op could read either.
    const bool has_twin = i > 1 && has_role(i - 1, ChainRole::product) && has_role(i - 2, ChainRole::product) &&
                          ops[i - 1].op == ops[i - 2].op;
    if (has_twin) continue;
    graph.nodes.back().reads = {i - 1};
    // No gradient needs the inputs of a sum. A sum that goes into a norm is a residual, which is read again.
    const bool is_linear = has_role(i, ChainRole::sum) || has_role(i, ChainRole::bias);
    if (is_linear && !has_role(i - 1, ChainRole::activation) && !has_role(i - 1, ChainRole::softmax))
      graph.tensors[i - 1].resident = false;
    if (has_role(i - 1, ChainRole::sum) && has_role(i, ChainRole::norm)) graph.tensors[i - 1].resident = true;
  }
  return graph;
}

/// The best fusions that share no op, in a list.
ROOFLINE_LAZY std::vector<Hint> fusions(const PricedList<>& list, Chains chains = Chains::usual) {
  const Graph graph = guessed_graph(list, chains);
  std::vector<Hint> found = joinings_in(graph, Edges<>(graph), list).best();
  for (Hint& hint : found) {
    hint.is_guess = true;
    hint.reason = "a guess from the order of the ops: " + hint.reason;
  }
  return found;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
