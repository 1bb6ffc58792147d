#include "trace/op_labels.hpp"

#include <fmt/format.h>

#include "entries/entry_columns.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

std::string_view short_name(std::string_view name) {
  for (const std::string_view prefix : {"aten::", "void ", "at::native::"})
    name.remove_prefix(name.starts_with(prefix) ? prefix.size() : 0);
  return name;
}

std::string compile_advice(std::vector<std::string> fused) {
  constexpr std::size_t most_named = 4;
  const std::size_t others = fused.size() - std::min(fused.size(), most_named);
  fused.resize(fused.size() - others);
  return fmt::format("use torch.compile{}{}{}", fused.empty() ? "" : " to fuse ", fmt::join(fused, "; "),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

std::string label_of(const TracedOp& op) {
  const bool is_collective_with_sizes = op.basis == Basis::communication && op.op;
  return fmt::format("{} {}", Text<40>(short_name(op.name)).view(),
                     Text<40>(is_collective_with_sizes ? describe_shape(*op.op) : op.shapes).view());
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
