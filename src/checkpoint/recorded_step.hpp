#pragma once

// A training step as PyTorch ran it. A moment is the number of ops that had run by then.

#include <roofline/graph/graph.hpp>
#include <roofline/pytorch.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct RecordedStep {
  /// Whatever made or changed a storage on the tensors' own device, where one kernel of a GPU may be several ops.
  struct Op {
    std::string name;
    std::optional<TorchCall> kernel;  ///< that the GPU runs at this point
    bool may_keep = false;            ///< a selective checkpoint can keep its results instead of running it again
  };

  struct Storage {
    Bytes size;
    std::optional<Id> made_by;     ///< absent if it was there from the start
    Id dropped_at = 0;             ///< by the program, whether or not autograd still holds it
    bool is_cached_cast = false;   ///< only autocast's cache held it until then, which a checkpoint empties
    bool is_common_input = false;  ///< of several layers, as a mask is
  };

  /// A tensor that autograd holds for the backward pass.
  struct Save {
    Id storage = 0;
    Id packed_at = 0;
    std::optional<Id> unpacked_at;
    Id released_at = 0;
    std::optional<Id> used_until;  ///< a checkpoint hands its tensor over, so that ends here, which may be earlier
  };

  struct Call {
    Id first_op = 0;
    Id end_op = 0;
    Id first_save = 0;
    Id end_save = 0;
    std::vector<Id> inputs;  ///< storages
  };

  /// What can be checkpointed: a module, or neighbours in a `Sequential`. All of its calls are treated alike.
  struct Region {
    std::string name;
    std::vector<Call> calls;
    bool is_within_block = false;  ///< it is only some children of a `Sequential` inside the model
  };

  std::vector<Op> ops;
  std::vector<Storage> storages;
  std::vector<Save> saves;
  std::vector<Region> regions;
  Id forward_ops = 0;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
