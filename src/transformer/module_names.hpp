#pragma once

#include <regex>
#include <roofline/transformer.hpp>
#include <set>
#include <string>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The names that checkpoints give to one projection of a layer.
std::vector<std::string> module_names(std::size_t layer, Projection projection);

/// A list of modules, as quantisers write them: a name or a part of one between dots, a wildcard, or "re:" and a regex.
class ModuleList {
 public:
  explicit ModuleList(const std::vector<std::string>& patterns);

  [[nodiscard]] bool has_any(const std::vector<std::string>& names) const;

 private:
  [[nodiscard]] bool has(const std::string& name) const;

  std::set<std::string, std::less<>> parts_;
  std::vector<std::string> wildcards_;
  std::vector<std::regex> expressions_;
};

}  // namespace detail
ROOFLINE_END_NAMESPACE
