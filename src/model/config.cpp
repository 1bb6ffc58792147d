#include "model/config.hpp"

#include <roofline/model_report.hpp>

#include "failure.hpp"
#include "input/kinds.hpp"
#include "input/numbers.hpp"
#include "text/strings.hpp"

namespace roofline::detail {

const Json* Config::find(std::string_view key) const {
  const Json* value = object_.find(key);
  return value != nullptr && value->type != Json::Type::null ? value : nullptr;
}

void Config::refuse_key(std::string_view key, std::string_view problem) const {
  const Json* value = object_.find(key);
  refuse("{}: {}: {}", lines_.where(value != nullptr ? value->line : object_.line), key, problem);
}

std::int64_t Config::size(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    const Json* value = find(key);
    if (value == nullptr) continue;
    if (value->type != Json::Type::number && value->type != Json::Type::string)
      refuse_key(key, in_quotes(value->dump()) + " is not a whole number");
    return at(fmt::format("{}: {}", lines_.where(value->line), key),
              [&] { return NumberReader(DecimalMark::point).whole(value->text); });
  }
  const auto usual = defaults.find(*keys.begin());
  return usual == defaults.end() || object_.find(*keys.begin()) != nullptr ? 0 : usual->second;
}

bool Config::flag(std::string_view key, bool otherwise) const {
  const Json* value = find(key);
  if (value == nullptr) return otherwise;
  return at(fmt::format("{}: {}", lines_.where(value->line), key), [&] { return parse_flag(value->text); });
}

std::string Config::text(std::string_view key) const {
  const Json* value = find(key);
  if (value != nullptr && value->type != Json::Type::string)
    refuse_key(key, in_quotes(value->dump()) + " is not a string");
  return value != nullptr ? value->text : "";
}

std::vector<std::string> Config::list(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (value->type != Json::Type::array) refuse_key(key, in_quotes(value->dump()) + " is not a list");
  std::vector<std::string> items;
  for (const Json& item : value->items) items.push_back(item.text);
  return items;
}

namespace {

std::string class_of(const Config& config) {
  const std::vector<std::string> classes = config.list("architectures");
  return classes.empty() ? "" : classes.front();
}

/// Old configs have only the name of their class, such as GPTNeoXForCausalLM.
std::string model_type_of(const Config& config) {
  if (const std::string type = config.text("model_type"); !type.empty()) return canonical(type);
  std::string name = class_of(config);
  name = canonical(name.substr(0, std::min({name.find("For"), name.find("LMHead"), name.find("Model")})));
  for (const std::string_view family : known_families()) {
    if (squeeze(family) == squeeze(name).view()) return std::string(family);
  }
  return name;
}

Transformer read_known_family(const Config& config, const std::string& type) {
  if (type.empty()) config.refuse_key("model_type", "is missing, so this is no Hugging Face config");
  const std::optional<Transformer> model = read_family(type, config);
  if (!model) {
    config.refuse_key("model_type", fmt::format("{} is not an architecture that we can count; those are {}",
                                                in_quotes(type), fmt::join(known_families(), ", ")));
  }
  return *model;
}

/// The class says what follows the last layer.
void read_head(const Config& config, Transformer& model) {
  const std::string name = class_of(config);
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  const bool is_bert = model.pooler;
  if (has("Classification") || has("QuestionAnswering")) {
    model.head = Head::classifier;
    model.pooler = is_bert && has("Sequence");
    model.label_bias = is_bert || !has("Sequence");
    const Json* labels = config.find("id2label");
    if (!has("QuestionAnswering"))
      model.labels = labels != nullptr                      ? std::ssize(labels->items)
                     : config.find("num_labels") != nullptr ? config.size("num_labels")
                                                            : 2;
  } else if (is_bert && (has("MaskedLM") || has("PreTraining"))) {
    model.head = Head::masked_language;
    model.pooler = model.label_bias = has("PreTraining");
  } else if (name.ends_with("Model") && !mentions(name, {"Head", "For"})) {
    model.head = Head::none;
  } else if (!name.empty() && (is_bert || !(has("CausalLM") || has("LMHead") || has("ConditionalGeneration")))) {
    config.refuse_key("architectures", fmt::format("{} has a head that we cannot count", in_quotes(name)));
  }
}

/// The outer config decides whether the embeddings are tied, except that Qwen2-VL saves a false one there.
Transformer read_language_model(const Lines& lines, const Config& outer, const Json& inner_object, const Warn& warn) {
  const Config inner(lines, inner_object);
  const std::string outer_type = model_type_of(outer);
  const std::string type = model_type_of(inner);
  Transformer model = read_known_family(inner, type.empty() ? outer_type + "_text" : type);
  const bool tied_by_default =
      outer_type == "mistral3" || (type.starts_with("gemma") || outer_type.starts_with("gemma"));
  const bool inner_says = inner.flag("tie_word_embeddings", tied_by_default);
  model.tied_embeddings =
      outer.flag("tie_word_embeddings", inner_says) || (inner_says && outer_type.starts_with("qwen2"));
  tell(warn, "{}: only the language model in text_config is counted; the rest of {} is left out", lines.file_name(),
       in_quotes(outer_type));
  return model;
}

Transformer read_config(const Input& input, const Warn& warn) {
  Lines lines(input, warn);
  const std::vector<Json> values = read_json(lines);
  if (values.size() != 1 || values[0].type != Json::Type::object)
    refuse("{}: a config holds one JSON object", lines.where(values.back().line));
  const Config config(lines, values[0]);
  const Json* nested = config.find("text_config");
  Transformer model = nested != nullptr ? read_language_model(lines, config, *nested, warn)
                                        : read_known_family(config, model_type_of(config));
  read_head(config, model);
  if (nested == nullptr && config.find("vision_config") != nullptr)
    tell(warn, "{}: only the language model is counted; the rest is left out", lines.file_name());
  if (config.find("quantization_config") != nullptr) {
    tell(warn, "{}: quantization_config is not applied; for prefill and decode, pass --weight-dtype",
         lines.file_name());
  }
  const std::filesystem::path folder =
      input.stream == nullptr ? absolute(input.path).lexically_normal().parent_path().filename() : "";
  model.name = (input.path.stem() == "config" && !folder.empty() ? folder : input.path.stem()).string();
  return at(lines.file_name(), [&] { return unwrap(completed(model)); });
}

}  // namespace
}  // namespace roofline::detail

namespace roofline {

Result<Transformer> read_model(const Input& input, const Warn& warn) {
  return detail::as_result([&] { return detail::read_config(input, warn); });
}

Result<Transformer> load_model(std::string_view name_or_path, const Warn& warn) {
  const std::filesystem::path path(name_or_path);
  std::error_code ignored;
  if (exists(path / "config.json", ignored)) return read_model(path / "config.json", warn);
  Result<Transformer> preset = find_model(name_or_path);
  const bool is_file = exists(path, ignored) && !is_directory(path, ignored);
  if (preset && !is_file) return preset;
  if (is_directory(path, ignored)) return read_model(path / "config.json", warn);
  return is_file || path.extension() == ".json" ? read_model(path, warn) : preset;
}

}  // namespace roofline
