#pragma once

#include <algorithm>
#include <roofline/io.hpp>
#include <roofline/listed_op.hpp>
#include <set>

#include "schema/condition_fields.hpp"
#include "schema/kinds.hpp"
#include "schema/network.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// What every report says of one op on one device. Whatever is not known is absent, and is written as null.
/// It refers to its name, its device and its other columns.
struct Entry {
  std::string_view name{};
  double count = 1;
  Conditions conditions{};
  const Device* device = nullptr;
  const std::vector<std::pair<std::string, Value>>* other_columns = nullptr;

  std::optional<Op> op{};  ///< as files show it
  std::optional<Work> work{};
  std::optional<Placement> placement{};
  // An op without a formula can still have these three, from the sizes of its tensors.
  std::optional<Bytes> bytes{};
  std::optional<Seconds> floor{};
  std::optional<Prediction> prediction{};
  Wiring wiring{};  ///< of a collective

  /// Takes a valid op. Without `has_formula`, it only stands for its bytes.
  Entry& set_op(const Op& given, bool has_formula = true) {
    const Work counts = *roofline::work(given);
    bytes = counts.bytes[Level::dram];
    if (has_formula) std::tie(op, work) = std::pair(as_written(given), counts);
    return *this;
  }

  /// Call `set_op` first.
  Entry& set_results(const Placement& placed, const Prediction& predicted) {
    if (work) placement = placed;
    floor = placed.floor;
    prediction = predicted;
    return *this;
  }

  /// The floor over the measured time.
  [[nodiscard]] std::optional<double> roof_share() const {
    return floor && conditions.measured > Seconds() ? std::optional(*floor / *conditions.measured) : std::nullopt;
  }
};

inline Entry entry_of(const ListedOp& listed, const Device& device) {
  return Entry{listed.name, listed.count, listed.conditions, &device}.set_op(listed.op);
}

inline Entry entry_of(const OpRow& row, const Device& device) {
  return Entry{row.name, row.count, row.conditions, &device, &row.other_columns}.set_op(row.op);
}

/// What the entries of a list can hold, so that output can start before the last one is made.
struct ListContents {
  /// An op that is not known has the fields of `custom`, all null.
  void add(const std::optional<Op>& op) { kinds.insert(&kind_of(as_written(op.value_or(Work())))); }

  void add(const OpRow& row) {
    add(row.op);
    for (const auto& column : row.other_columns) add_column(column.first);
    add(row.conditions);
    if (row.inputs) add_column("inputs");
  }

  void add(const Conditions& conditions) {
    for (const ConditionField& field : condition_fields()) {
      if (!std::holds_alternative<std::nullptr_t>(field.get(conditions))) add_column(field.name);
    }
  }

  void add(const Wiring& wiring) {
    for (const WiringField& field : wiring_fields()) {
      if (!std::holds_alternative<std::nullptr_t>(field.get(wiring))) add_column(field.name);
    }
  }
  [[nodiscard]] bool has_collectives() const {
    const auto is_one = [](const auto& op) { return is_collective<std::decay_t<decltype(op)>>; };
    return std::ranges::any_of(kinds, [&](const Kind* kind) { return visit_op(kind->blank, is_one); });
  }
  void add_column(std::string_view key) {
    if (std::ranges::count(other_columns, key) == 0) other_columns.emplace_back(key);
  }

  std::set<const Kind*> kinds;
  std::vector<std::string> other_columns;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
