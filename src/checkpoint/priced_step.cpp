#include "checkpoint/priced_step.hpp"

#include <algorithm>
#include <numeric>
#include <roofline/graph/memory.hpp>
#include <roofline/search/treated.hpp>
#include <span>

#include "base/failure.hpp"
#include "torch/torch_op.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

using Call = RecordedStep::Call;
using Save = RecordedStep::Save;

std::span<const Save> saves_of(const RecordedStep& step, const Call& call) {
  return std::span(step.saves).subspan(call.first_save, call.end_save - call.first_save);
}

bool is_made_in(const RecordedStep& step, const Call& call, Id storage) {
  return step.storages[storage].made_by >= call.first_op;
}

/// Its first tensors are the step's storages. Each is read by the last node during which something holds it.
class CheckpointedFlow {
 public:
  CheckpointedFlow(const PricedStep& priced, const std::vector<Checkpoint>& checkpoints)
      : priced_(priced), step_(priced.step), ends_(step_.ops.size() + 1, 1), is_given_up_(step_.saves.size()) {
    ends_.front() = 0;
    for (const Checkpoint& checkpoint : checkpoints) {
      if (const std::optional<Id> moment = priced.moment_of_repeats(*checkpoint.call))
        ends_[*moment + 1] += priced.end_of_repeats(*checkpoint.call) - checkpoint.call->first_op;
    }
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    next_repeats_ = ends_;
    for (const RecordedStep::Storage& storage : step_.storages) {
      const Id tensor = add_tensor(storage.size, storage.made_by ? ends_[*storage.made_by + 1] - 1 : no_id);
      hold(tensor, ends_[storage.dropped_at]);
    }
    for (const Checkpoint& checkpoint : checkpoints) end_cached_casts(*checkpoint.call);
    for (const Checkpoint& checkpoint : checkpoints) add(checkpoint);
    for (Id save = 0; save < step_.saves.size(); ++save) {
      if (!is_given_up_[save]) hold(step_.saves[save].storage, ends_[step_.saves[save].released_at]);
    }
  }

  [[nodiscard]] MemoryProfile profile() && {
    const HeldMemory<> memory(std::move(*this).finished());
    MemoryProfile profile{std::vector<Bytes>(step_.ops.size()), memory.peak()};
    for (Id op = 0; op < step_.ops.size(); ++op) {
      for (Id node = ends_[op]; node < ends_[op + 1]; ++node)
        profile.held[op] = std::max(profile.held[op], memory.held[node]);
    }
    return profile;
  }

 private:
  Id add_tensor(Bytes size, Id writer) {
    const Id tensor = flow_.copy_of(no_id, size);
    if (writer == no_id) flow_.tensors.back().lifetime = Flow<>::Lifetime::outside;
    writers_.push_back(writer);
    last_readers_.push_back(writer == no_id ? 0 : writer);
    return tensor;
  }

  void hold(Id tensor, Id end_node) {
    if (end_node > 0) last_readers_[tensor] = std::max(last_readers_[tensor], end_node - 1);
  }

  void end_cached_casts(const Call& call) {
    for (Id op = call.first_op; op < call.end_op; ++op) {
      for (const Id storage : priced_.results[op]) {
        if (step_.storages[storage].is_cached_cast) last_readers_[storage] = ends_[call.end_op] - 1;
      }
    }
  }

  /// A checkpoint lasts as long as autograd holds any of its tensors.
  void add(const Checkpoint& checkpoint) {
    const Call& call = *checkpoint.call;
    Id end_node = 0;
    for (Id save = call.first_save; save < call.end_save; ++save) {
      end_node = std::max(end_node, ends_[step_.saves[save].released_at]);
      is_given_up_[save] = is_made_in(step_, call, step_.saves[save].storage);
    }
    for (const Id input : call.inputs) hold(input, end_node);
    if (const std::optional<Id> moment = priced_.moment_of_repeats(call)) return repeat(checkpoint, *moment);
    for (const Id op : *checkpoint.kept) {
      for (const Id storage : priced_.results[call.first_op + op]) hold(storage, end_node);
    }
  }

  /// The program drops each tensor of a repeat where it dropped the original, or else where the repeat stops.
  void repeat(const Checkpoint& checkpoint, Id moment) {
    const Call& call = *checkpoint.call;
    const Id end = priced_.end_of_repeats(call);
    const Id first_node = std::exchange(next_repeats_[moment], next_repeats_[moment] + end - call.first_op);
    stand_ins_.resize(step_.storages.size());
    for (Id op = call.first_op; op < end; ++op) {
      const bool is_kept = std::ranges::binary_search(*checkpoint.kept, op - call.first_op);
      for (const Id id : priced_.results[op]) {
        const RecordedStep::Storage& storage = step_.storages[id];
        stand_ins_[id] = is_kept ? id : add_tensor(storage.size, first_node + op - call.first_op);
        hold(stand_ins_[id], first_node + std::min(storage.dropped_at, end) - call.first_op);
      }
    }
    for (const Save& save : saves_of(step_, call)) {
      if (is_made_in(step_, call, save.storage))
        hold(stand_ins_[save.storage], ends_[save.used_until.value_or(save.released_at)]);
    }
  }

  Flow<> finished() && {
    const std::size_t nodes = ends_.back();
    Agenda<> reads(nodes, writers_.size());
    Agenda<> writes(nodes, writers_.size());
    for (Id tensor = 0; tensor < writers_.size(); ++tensor) {
      reads.put_first(last_readers_[tensor], tensor);
      if (writers_[tensor] != no_id) writes.put_first(writers_[tensor], tensor);
    }
    flow_.nodes.reserve(nodes);
    for (Id node = 0; node < nodes; ++node) {
      flow_.add({});
      for (Id tensor = reads.first_at(node); tensor != no_id; tensor = reads.after(tensor)) flow_.read(tensor);
      for (Id tensor = writes.first_at(node); tensor != no_id; tensor = writes.after(tensor)) flow_.write(tensor);
    }
    return std::move(flow_);
  }

  const PricedStep& priced_;
  const RecordedStep& step_;
  Flow<> flow_;
  std::vector<Id> ends_;           ///< for each moment, the nodes that have run by then
  std::vector<Id> next_repeats_;   ///< for each moment, the first node that no checkpoint has taken
  std::vector<bool> is_given_up_;  ///< of each save
  std::vector<Id> stand_ins_;      ///< for each storage, the tensor that its repeat gives
  std::vector<Id> writers_;        ///< these two are nodes, for each tensor
  std::vector<Id> last_readers_;
};

}  // namespace

Bytes MemoryProfile::most_between(Id first_op, Id end_op) const {
  Bytes most;
  for (Id op = first_op; op < end_op; ++op) most = std::max(most, held[op]);
  return most;
}

PricedStep::PricedStep(const RecordedStep& recorded, const ReportOptions& options)
    : step(recorded), on(options), efforts(recorded.ops.size()), results(recorded.ops.size()) {
  for (Id op = 0; op < step.ops.size(); ++op) {
    const std::optional<TorchCall>& kernel = step.ops[op].kernel;
    if (!kernel) continue;
    const MappedOp mapped = least_cost_of({*kernel}, on.devices.front());
    efforts[op] = {with_context(kernel->name, [&] { return predict_call(mapped, on).time; }),
                   work(mapped.op)->matmul_flops()};
    if (const std::optional<TorchCall> bias = bias_call_of(*kernel))
      efforts[op].time += predict_call(least_cost_of({*bias}, on.devices.front()), on).time;
    if (mapped.is_lower_bound()) uncounted.insert(kernel->name);
    total += efforts[op];
  }
  for (Id storage = 0; storage < step.storages.size(); ++storage) {
    if (const std::optional<Id> op = step.storages[storage].made_by) results[*op].push_back(storage);
  }
}

Id PricedStep::end_of_repeats(const Call& call) const {
  return call.end_save > call.first_save ? step.saves[call.end_save - 1].packed_at : call.first_op;
}

std::optional<Id> PricedStep::moment_of_repeats(const Call& call) const {
  Id first = step.ops.size();
  for (const Save& save : saves_of(step, call)) first = std::min(first, save.unpacked_at.value_or(first));
  return first < step.ops.size() ? std::optional(first) : std::nullopt;
}

std::vector<Id> PricedStep::repeated_ops(const Checkpoint& checkpoint) const {
  const Call& call = *checkpoint.call;
  std::vector<Id> ops;
  for (Id op = call.first_op; op < end_of_repeats(call); ++op) {
    if (!std::ranges::binary_search(*checkpoint.kept, op - call.first_op)) ops.push_back(op);
  }
  return ops;
}

Effort PricedStep::effort_of(const Checkpoint& checkpoint) const {
  Effort effort;
  if (!moment_of_repeats(*checkpoint.call)) return effort;
  for (const Id op : repeated_ops(checkpoint)) effort += efforts[op];
  return effort;
}

std::vector<Id> PricedStep::own_saves(const Call& call) const {
  std::vector<Id> storages;
  for (const Save& save : saves_of(step, call)) {
    if (is_made_in(step, call, save.storage)) storages.push_back(save.storage);
  }
  std::ranges::sort(storages);
  storages.erase(std::unique(storages.begin(), storages.end()), storages.end());
  return storages;
}

Bytes PricedStep::size_of(const std::vector<Id>& storages) const {
  Bytes size;
  for (const Id storage : storages) size += step.storages[storage].size;
  return size;
}

MemoryProfile PricedStep::memory_with(const std::vector<Checkpoint>& checkpoints) const {
  return step.ops.empty() ? MemoryProfile() : CheckpointedFlow(*this, checkpoints).profile();
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
