#include <fstream>
#include <roofline/devices/device_name.hpp>
#include <roofline/model_report.hpp>
#include <roofline/plan/layers.hpp>
#include <sstream>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "transformer/families.hpp"
#include "transformer/preset_configs.hpp"
#include "transformer/quantisation.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

std::string class_of(const Config& config) {
  const std::vector<std::string> classes = config.list("architectures");
  return classes.empty() ? "" : classes.front();
}

/// A known class decides where `model_type` is unknown, or is absent as in old configs.
std::string model_type_of(const Config& config) {
  std::string type = canonical(config.text("model_type"));
  if (find_family(type) != nullptr) return type;
  std::string name = class_of(config);
  name = canonical(name.substr(0, std::min({name.find("For"), name.find("LMHead"), name.find("Model")})));
  for (const ModelFamily& family : model_families()) {
    for (const std::string_view known : family.types) {
      if (squeeze(known) == squeeze(name).view()) return std::string(known);
    }
  }
  return type.empty() ? name : type;
}

Transformer read_known_family(const Config& config, const std::string& type, const Warn& warn) {
  if (type.empty()) config.refuse_key("model_type", "is missing, so this is no Hugging Face config");
  if (const ModelFamily* family = find_family(type)) return read_family(*family, config, warn);
  config.refuse_key("model_type", fmt::format(R"({} is not an architecture that we can count. Analyse it in Python:
  import roofline.torch, torch
  from transformers import AutoConfig, AutoModelForCausalLM
  with torch.device("meta"):
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(FOLDER), dtype="bfloat16")
    tokens = torch.zeros(1, 4096, dtype=torch.long)
  print(roofline.torch.analyze(model, tokens, device="h100-sxm", backward=True)))",
                                              in_quotes(type)));
}

/// Reads the head from the name of the class in `architectures`.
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
  Transformer model = read_known_family(inner, type.empty() ? outer_type + "_text" : type, warn);
  const bool tied_by_default =
      outer_type == "mistral3" || (type.starts_with("gemma") || outer_type.starts_with("gemma"));
  const bool inner_says = inner.flag("tie_word_embeddings", tied_by_default);
  model.tied_embeddings =
      outer.flag("tie_word_embeddings", inner_says) || (inner_says && outer_type.starts_with("qwen2"));
  emit_warning(warn, "{}: only the language model in text_config is counted; the rest of {} is left out",
               lines.file_name(), in_quotes(outer_type));
  return model;
}

Json only_object_in(Lines& lines) {
  std::vector<Json> values = read_json(lines);
  if (values.size() != 1 || values[0].type != Json::Type::object)
    refuse("{}: a config holds one JSON object", lines.where(values.back().line));
  return std::move(values[0]);
}

/// Model Optimizer writes its own file beside the config, and that says the most.
void read_formats(const Input& input, const Config& config, Transformer& model, const Warn& warn) {
  const Config language = config.object("text_config").value_or(config);
  const std::filesystem::path beside = input.path.parent_path() / "hf_quant_config.json";
  std::error_code ignored;
  if (input.stream == nullptr && input.path.filename() == "config.json" && exists(beside, ignored)) {
    Lines lines(beside, warn);
    const Json object = only_object_in(lines);
    const Config file(lines, object);
    return read_quantisation(file.object("quantization").value_or(file), language, model, warn);
  }
  for (const Config* each : {&config, &language}) {
    if (const std::optional<Config> settings = each->object("quantization_config"))
      return read_quantisation(*settings, language, model, warn);
  }
}

Transformer read_config(const Input& input, const Warn& warn) {
  Lines lines(input, warn);
  const Json object = only_object_in(lines);
  const Config config(lines, object);
  const Json* nested = config.find("text_config");
  Transformer model = nested != nullptr ? read_language_model(lines, config, *nested, warn)
                                        : read_known_family(config, model_type_of(config), warn);
  read_head(config, model);
  if (nested == nullptr && config.find("vision_config") != nullptr)
    emit_warning(warn, "{}: only the language model is counted; the rest is left out", lines.file_name());
  const std::filesystem::path folder =
      input.stream == nullptr ? absolute(input.path).lexically_normal().parent_path().filename() : "";
  model.name = (input.path.stem() == "config" && !folder.empty() ? folder : input.path.stem()).string();
  model = with_context(lines.file_name(), [&] { return unwrap(completed(model)); });
  read_formats(input, config, model, warn);
  // Where the counts say it all, a caller can change them.
  if (model.design.layers == layers_from_counts(model)) model.design.layers.clear();
  return model;
}

/// Where huggingface_hub keeps what it downloads.
std::filesystem::path hub_cache() {
  for (const auto& [variable, below] : {std::pair("HF_HUB_CACHE", ""),
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HOME", ".cache/huggingface/hub"}}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != 0)
      return std::filesystem::path(folder) / below;
  }
  return {};
}

/// An id such as "Qwen/Qwen3-8B", at the revision that `main` had, or at the only one that is there.
Transformer read_from_hub_cache(std::string_view id, const Warn& warn) {
  const std::filesystem::path folder = hub_cache() / fmt::format("models--{}", fmt::join(split(id, '/'), "--"));
  std::string revision;
  std::error_code absent;
  if (!(std::ifstream(folder / "refs/main") >> revision)) {
    const std::vector<std::filesystem::path> all(std::filesystem::directory_iterator(folder / "snapshots", absent), {});
    if (all.size() == 1) revision = all[0].filename().string();
  }
  if (revision.empty() && id.find('/') == std::string_view::npos)
    refuse("unknown model {}; give a config.json, its folder, or one of {}", in_quotes(id), preset_names());
  if (revision.empty()) {
    throw Failure(ErrorCode::file_not_found, fmt::format("{}: cannot be opened: it is no file, and no model in the "
                                                         "cache at {}; `hf download ID config.json` puts one there",
                                                         id, hub_cache().string()));
  }
  Transformer model = read_config(folder / "snapshots" / revision / "config.json", warn);
  model.name = id;
  return model;
}

}  // namespace
}  // namespace detail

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
  if (const auto config = detail::find_preset_config(name_or_path); config && !is_file) {
    std::istringstream text(config->json);
    return read_model({text, config->name + ".json"}, warn);
  }
  if (is_directory(path, ignored)) return read_model(path / "config.json", warn);
  if (is_file || path.extension() == ".json" || path.is_absolute()) return read_model(path, warn);
  return detail::as_result([&] { return detail::read_from_hub_cache(name_or_path, warn); });
}

ROOFLINE_END_NAMESPACE
