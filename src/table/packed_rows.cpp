#include <array>
#include <cstring>
#include <roofline/reports/section.hpp>
#include <string_view>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

namespace {

// Each cell is a byte with its value's index and these flags, then its value, then its remark if it has one.
constexpr unsigned index_bits = 7;
constexpr unsigned estimate_bit = 8;
constexpr unsigned remark_bit = 16;

template <class T>
void pack(std::string& bytes, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    pack(bytes, value.size());
    bytes += value;
  } else if constexpr (std::is_same_v<T, RawJson>) {
    pack(bytes, value.text);
  }
}

template <class T>
void unpack(std::string_view& bytes, T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    std::memcpy(&value, bytes.data(), sizeof(value));
    bytes.remove_prefix(sizeof(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    unpack(bytes, size);
    value = bytes.substr(0, size);
    bytes.remove_prefix(size);
  } else if constexpr (std::is_same_v<T, RawJson>) {
    unpack(bytes, value.text);
  }
}

template <class... Types>
Value blank_value(const std::variant<Types...>& /*list*/, std::size_t index) {
  static const std::array<Value, sizeof...(Types)> blanks{Types()...};
  return blanks.at(index);
}

}  // namespace

PackedRows::PackedRows(std::initializer_list<Row> rows) {
  for (const Row& cells : rows) push_back(cells);
}

void PackedRows::push_back(const Row& cells) {
  std::string bytes;
  for (const Cell& cell : cells) {
    bytes += static_cast<char>(cell.value.index() | (cell.estimate ? estimate_bit : 0) |
                               (cell.remark.empty() ? 0 : remark_bit));
    std::visit([&](const auto& value) { pack(bytes, value); }, cell.value);
    if (!cell.remark.empty()) pack(bytes, cell.remark);
  }
  rows_.push_back(bytes);  // a copy has no spare capacity
}

Row PackedRows::operator[](std::size_t index) const {
  Row cells;
  for (std::string_view bytes = rows_.at(index); !bytes.empty();) {
    unsigned char flags = 0;
    unpack(bytes, flags);
    Cell& cell = cells.emplace_back();
    cell.value = blank_value(cell.value, flags & index_bits);
    cell.estimate = (flags & estimate_bit) != 0;
    std::visit([&](auto& value) { unpack(bytes, value); }, cell.value);
    if ((flags & remark_bit) != 0) unpack(bytes, cell.remark);
  }
  return cells;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
