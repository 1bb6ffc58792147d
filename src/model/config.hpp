#pragma once

#include <map>
#include <roofline/transformer.hpp>

#include "input/json.hpp"

namespace roofline::detail {

/// One object of a config.json, with its family's defaults behind it.
class Config {
 public:
  using Defaults = std::map<std::string_view, std::int64_t>;

  Config(const Lines& lines, const Json& object) : lines_(lines), object_(object) {}

  /// Null if the key is absent or null.
  [[nodiscard]] const Json* find(std::string_view key) const;

  /// The first of the keys that is there, else the default of the first key, else 0. A null is 0 too.
  [[nodiscard]] std::int64_t size(std::initializer_list<std::string_view> keys) const;
  [[nodiscard]] std::int64_t size(std::string_view key) const { return size({key}); }
  [[nodiscard]] bool flag(std::string_view key, bool otherwise) const;
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view key) const;

  [[noreturn]] void refuse_key(std::string_view key, std::string_view problem) const;

  Defaults defaults;

 private:
  const Lines& lines_;
  const Json& object_;
};

/// The model that a config of this `model_type` describes; nothing if the type is not known.
std::optional<Transformer> read_family(std::string_view model_type, Config config);
std::vector<std::string_view> known_families();

}  // namespace roofline::detail
