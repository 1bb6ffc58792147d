#pragma once

#include <roofline/op.hpp>
#include <roofline/value.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "base/numbers.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The ops' field tables, with their types erased for the readers and writers.
struct KindField {
  enum class Type { whole, real, flag, dtype, choice, extent };

  std::string_view name;
  std::string_view help;
  Type type = Type::whole;
  bool required = false;
  bool is_lenient = false;      ///< see `Field::lenient`
  std::string_view fallback{};  ///< the field whose value it takes when left out
  void (*parse)(Op&, std::string_view text, const NumberReader&) = nullptr;
  Value (*get)(const Op&) = nullptr;
};

struct Kind {
  std::string_view name;
  std::string_view summary;
  Op blank;
  std::span<const KindField> fields;

  [[nodiscard]] const KindField* field(std::string_view field_name) const;
  [[nodiscard]] std::vector<std::string_view> field_names() const;
};

const std::vector<Kind>& kinds();

/// Takes common synonyms, such as "matmul" and "LayerNorm". Refuses an unknown name.
const Kind& find_kind(std::string_view name);

/// The op as files show it: with its fallbacks filled in, and a Work turned into a `custom` op.
Op as_written(const Op& op);
const Kind& kind_of(const Op& written);

bool parse_flag(std::string_view text);

/// Takes the spellings of PyTorch and NumPy too. Refuses an unknown name.
DType parse_dtype(std::string_view text);

/// A name that stands for a dtype together with its scales.
struct BlockFormat {
  DType dtype;
  Scaling scaling;
  std::int64_t block;  ///< elements that share a one-byte scale
};

/// Knows nvfp4, mxfp4 and mxfp8.
std::optional<BlockFormat> block_format(std::string_view text);

}  // namespace detail
ROOFLINE_END_NAMESPACE
