#pragma once

#include <roofline/detail/prologue.hpp>

#include <roofline/graph/hint.hpp>

ROOFLINE_BEGIN_NAMESPACE
ROOFLINE_BEGIN_FORM

/// What to change in a list of ops, most time saved first. It depends on its arguments alone, so every
/// rank of a job gets the same. docs/hints.md gives the rules.
Result<std::vector<Hint>> hints(const Device& device, const std::vector<ListedOp>& ops,
                                const HintOptions& options = {});
Result<std::vector<Hint>> hints(const Device& device, const std::vector<Op>& ops, const HintOptions& options = {});

ROOFLINE_END_FORM
ROOFLINE_END_NAMESPACE

#if ROOFLINE_WITH_DEFINITIONS
#include <roofline/hints/rules.hpp>

ROOFLINE_BEGIN_NAMESPACE
ROOFLINE_BEGIN_DEFINITIONS(Hints)

ROOFLINE_DEFINITION Result<std::vector<Hint>> hints(const Device& device, const std::vector<ListedOp>& ops,
                                                    const HintOptions& options) {
  return detail::apply_all_rules(device, ops, options);
}

ROOFLINE_DEFINITION Result<std::vector<Hint>> hints(const Device& device, const std::vector<Op>& ops,
                                                    const HintOptions& options) {
  return detail::apply_all_rules(device, detail::listed(ops), options);
}

ROOFLINE_END_DEFINITIONS(Hints)
ROOFLINE_END_NAMESPACE
#endif

#include <roofline/detail/epilogue.hpp>
