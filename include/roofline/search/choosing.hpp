#pragma once

// The answers to the questions of decisions.hpp.

#include <roofline/graph/binding.hpp>
#include <roofline/graph/choice.hpp>
#include <roofline/graph/links.hpp>
#include <roofline/graph/predictor.hpp>
#include <roofline/search/fitting.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// All of a forward op's weights and tables, of which it may read only some.
ROOFLINE_LAZY Bytes parameters_of(const Op& valid_op) {
  Bytes size;
  for (const Port& port : ports_of(valid_op).operands) size += is_own(port) ? port.size : Bytes();
  return size;
}

/// All weights stay in memory beside the largest op. In a training step a count stands for layers, each with its own
/// weights and their gradients. Elsewhere it may stand for tokens, so each op's weights count once.
ROOFLINE_LAZY Bytes least_memory(const std::vector<ListedOp>& ops) {
  const bool trains =
      std::any_of(ops.begin(), ops.end(), [](const ListedOp& listed) { return is_backward(listed.op); });
  Graph graph;
  for (const ListedOp& listed : ops) {
    const Tensors t = tensors_of(listed.op);
    const bool has_weights = t.sort == Sort::product || t.sort == Sort::convolution || t.sort == Sort::experts;
    const Gemm* gemm = listed.op.get_if<Gemm>();
    const bool is_of_activations = gemm != nullptr && gemm->batch > 1;
    const Bytes own = is_of_activations         ? Bytes()
                      : !is_backward(listed.op) ? parameters_of(listed.op)
                      : has_weights             ? t.other_outputs
                                                : Bytes();
    graph.resident({}, (trains ? listed.count : 1) * own);
    // What a recomputing node writes is no result of the step, and so is freed at once.
    graph.nodes.push_back(marker({}, Graph::Pass::recompute, 0));
    graph.add_result({}, footprint(listed.op) - std::min(own, t.weights + t.other_outputs));
  }
  return HeldMemory<>(flow_of(graph)).peak();
}

ROOFLINE_LAZY Result<DeviceChoice> run_on(const std::vector<Device>& devices, std::size_t index,
                                          const std::vector<ListedOp>& ops, const Transfers& transfers,
                                          const PredictOptions& options) {
  const Device& device = devices[index];
  const Result<Cost> cost = Predictor(device, options).cost(ops);
  if (!cost) return cost.error();
  const Bytes needed = std::max({transfers.in, transfers.out, least_memory(ops)});
  if (device.dram.size > Bytes() && needed > device.dram.size)
    return fail(ErrorCode::unsupported, device.id, " has too little memory");

  const Bytes moved = transfers.home == index ? Bytes() : transfers.in + transfers.out;
  const Bandwidth rate = copy_rate(device, transfers.home ? &devices[*transfers.home] : nullptr);
  if (moved > Bytes() && !is_known(rate))
    return fail(ErrorCode::unsupported, "the PCIe generation for ", device.id, " is not known");
  return DeviceChoice{index, cost->time + time_at(moved, rate), time_at(moved, rate), cost->calibrated};
}

ROOFLINE_LAZY Result<Seconds> time_to_recompute(const Predictor<>& predictor, const Activation& activation) {
  if (!is_amount(activation.size.value()) || !is_amount(activation.slack.value()))
    return fail(ErrorCode::invalid_op, "size and slack", amount_range);
  const Result<Cost> cost = predictor.cost(listed(activation.producers));
  return cost ? Result<Seconds>(cost->time) : cost.error();
}

ROOFLINE_LAZY Result<std::vector<DeviceChoice>> rank_devices(const std::vector<Device>& devices,
                                                             const std::vector<ListedOp>& ops,
                                                             const Transfers& transfers,
                                                             const PredictOptions& options) {
  if (!is_amount(transfers.in.value()) || !is_amount(transfers.out.value()))
    return fail(ErrorCode::invalid_op, "transfers", amount_range);
  if (transfers.home.value_or(0) >= devices.size())
    return fail(ErrorCode::bad_input, "there are no devices, or home is not among them");
  std::vector<DeviceChoice> choices;
  Error refusal;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Result<DeviceChoice> choice = run_on(devices, i, ops, transfers, options);
    if (choice) {
      choices.push_back(*choice);
      continue;
    }
    refusal = choice.error();
    if (refusal.code != ErrorCode::unsupported) return refusal;
  }
  if (choices.empty()) return refusal;
  std::stable_sort(choices.begin(), choices.end(),
                   [](const DeviceChoice& a, const DeviceChoice& b) { return a.time < b.time; });
  return choices;
}

ROOFLINE_LAZY Result<ActivationChoice> cheapest_treatment(const Device& device, const Activation& activation,
                                                          Bytes free_memory, const PredictOptions& options) {
  const Result<Seconds> again = time_to_recompute(Predictor(device, options), activation);
  if (!again) return again.error();
  ActivationChoice choice;
  if (!activation.producers.empty()) choice.recompute_time = *again;
  if (const Bandwidth rate = copy_rate(device, nullptr); is_known(rate)) {
    choice.offload_time = std::max(2 * activation.size / rate - activation.slack, Seconds());
  }
  if (activation.size <= free_memory) return choice;
  if (!choice.recompute_time && !choice.offload_time) {
    return fail(ErrorCode::unsupported, "the activation does not fit, has no producers, and ", device.id,
                " has no known PCIe");
  }
  const bool offload = choice.offload_time && (!choice.recompute_time || *choice.offload_time < *choice.recompute_time);
  choice.treatment = offload ? Treatment::offload : Treatment::recompute;
  return choice;
}

/// An activation that is made on its own and then used on its own.
struct LoneActivation {
  Bytes size{};
  std::optional<Seconds> time{};  ///< to make it again, if that can be done
};

/// Tensor i is activation i. Between the passes the step briefly holds `filler` too, so that its peak is there, at all
/// that is kept and the filler.
ROOFLINE_LAZY Graph step_of_activations(const std::vector<LoneActivation>& activations, Bytes filler) {
  Graph step;
  const auto add = [&](Graph::Pass pass) -> Graph::Node& { return step.nodes.emplace_back(marker({}, pass, 0)); };
  for (Id i = 0; i < activations.size(); ++i) {
    step.input({}, activations[i].size);
    if (!activations[i].time) continue;
    add(Graph::Pass::forward).writes = {i};
    step.nodes.back().listed.conditions.measured = activations[i].time;
  }
  const Id between = step.input({}, filler);
  add(Graph::Pass::backward).writes = {between};
  add(Graph::Pass::backward).reads = {between};
  for (Id i = 0; i < activations.size(); ++i) add(Graph::Pass::backward).reads = {i};
  return step;
}

/// The fastest treatments that keep no more than `budget`.
ROOFLINE_LAZY Result<Treatments> treatments_within(const Device& device, const std::vector<LoneActivation>& activations,
                                                   Bytes budget) {
  Bytes largest;
  for (const LoneActivation& activation : activations) largest = std::max(largest, activation.size);
  const Result<MemoryPlan> plan = plan_for_budget(device, step_of_activations(activations, largest),
                                                  std::min(budget + largest, unlimited_memory), {{}, false});
  if (!plan) return plan.error();
  return plan->treatments;
}

ROOFLINE_LAZY Result<Recomputation> cheapest_recomputation(const Device& device,
                                                           const std::vector<Activation>& activations, Bytes budget,
                                                           const PredictOptions& options) {
  std::vector<LoneActivation> priced;
  Bytes fixed;
  for (const Activation& activation : activations) {
    const Result<Seconds> time = time_to_recompute(Predictor(device, options), activation);
    if (!time)
      return fail(time.error().code, "activation ", static_cast<std::int64_t>(priced.size()), ": ",
                  time.error().message);
    priced.push_back({activation.size, activation.producers.empty() ? std::nullopt : std::optional(*time)});
    if (activation.producers.empty()) fixed += activation.size;
  }
  if (!(budget >= fixed))
    return fail(ErrorCode::unsupported, "the budget is below the ", nearest_integer(fixed.value()),
                " bytes that cannot be recomputed");
  const Result<Treatments> treatments = treatments_within(device, priced, budget);
  if (!treatments) return treatments.error();
  Recomputation result;
  for (std::size_t i = 0; i < activations.size(); ++i) {
    if ((*treatments)[i] == Treatment::keep) {
      result.kept += activations[i].size;
      continue;
    }
    result.recompute.push_back(i);
    result.time += *priced[i].time;
  }
  return result;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
