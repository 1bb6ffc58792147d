#pragma once

// Tensors that travel in one collective.

#include <roofline/graph/graph.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

struct Bucket {
  std::vector<Id> weights{};
  Bytes size{};
  DType dtype = DType::bf16;
  std::size_t device = 0;
  Id first_node = 0;  ///< at which its first weight is needed, or its first gradient is ready
  Id last_node = 0;
};

/// Fills buckets in the order of the nodes, as PyTorch's DDP does: one for each dtype at a time, closed once it has
/// reached its size.
ROOFLINE_LAZY class BucketFiller {
 public:
  BucketFiller(Bytes first_size, Bytes later_size) : first_size_(first_size), later_size_(later_size) {}

  /// `sent` is the weight itself, or its gradient.
  void add(Id weight, const Graph::Tensor& sent, Id node, std::size_t device) {
    const DType dtype = sent.dtype.value_or(DType::bf16);
    auto open = std::find_if(open_.begin(), open_.end(), [&](Id bucket) {
      return buckets[bucket].dtype == dtype && buckets[bucket].device == device;
    });
    if (open == open_.end()) {
      open = open_.insert(open, buckets.size());
      Bucket& opened = buckets.emplace_back();
      opened.dtype = dtype;
      opened.device = device;
      opened.first_node = node;
    }
    Bucket& bucket = buckets[*open];
    bucket.weights.push_back(weight);
    bucket.size += sent.size;
    bucket.last_node = node;
    largest = std::max(largest, bucket.size);
    if (bucket.size >= (*open == 0 ? first_size_ : later_size_)) open_.erase(open);
  }

  void close_all() { open_.clear(); }

  std::vector<Bucket> buckets;  ///< in the order of their first nodes
  Bytes largest;

 private:
  Bytes first_size_;
  Bytes later_size_;
  std::vector<Id> open_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
