#include <fstream>
#include <regex>
#include <roofline/devices/device_name.hpp>
#include <roofline/model_report.hpp>
#include <roofline/plan/layers.hpp>
#include <sstream>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "transformer/families.hpp"
#include "transformer/preset_configs.hpp"
#include "transformer/quantisation.hpp"
#include "transformer/stored_size.hpp"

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

/// The config's path as Python reads it, or a word to replace if it has none that a message can hold.
std::string python_path(const Input& input) {
  constexpr std::size_t longest = 200;
  const std::string path = input.path.string();
  const bool is_plain = path.size() <= longest && printable(path) == path && !mentions(path, {"\"", "\\"});
  return input.stream == nullptr && is_plain ? fmt::format("\"{}\"", path) : "FOLDER";
}

/// `inner` is the language model's config, which is `outer` itself unless that has a `text_config`.
const ModelFamily& family_of(const Input& input, const Config& outer, const Config& inner) {
  std::string type = model_type_of(inner);
  if (type.empty() && &inner != &outer) type = model_type_of(outer) + "_text";
  if (type.empty()) inner.refuse_key("model_type", "is missing, so this is not a Hugging Face config");
  if (const ModelFamily* family = find_family(type)) return *family;
  inner.refuse_key("model_type", fmt::format(R"({} is not an architecture that we can count. Analyse it in Python:
  import roofline.torch
  model, inputs = roofline.torch.meta_model({})
  print(roofline.torch.analyze(model, (), inputs, device="h100-sxm", backward=True)))",
                                             in_quotes(type), python_path(input)));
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

/// The outer config decides, except that Qwen2-VL saves a false one there.
bool has_tied_embeddings(const Config& outer, const Config& inner, const Transformer& model) {
  const std::string type = model_type_of(outer);
  const bool by_default =
      type == "mistral3" || (model.tied_embeddings && type != "qwen3_vl_moe") || type.starts_with("gemma");
  const bool inner_says = inner.flag("tie_word_embeddings", by_default);
  return outer.flag("tie_word_embeddings", inner_says) || (inner_says && type.starts_with("qwen2"));
}

Json only_object_in(Lines& lines) {
  std::vector<Json> values = read_json(lines);
  if (values.size() != 1 || values[0].type != Json::Type::object)
    refuse("{}: a config holds one JSON object", lines.where(values.back().line));
  return std::move(values[0]);
}

/// Other files beside a config belong to it only if it has the usual name.
std::optional<std::filesystem::path> checkpoint_folder(const Input& input) {
  if (input.stream != nullptr || input.path.filename() != "config.json") return {};
  return input.path.parent_path();
}

/// Model Optimizer writes its own file beside the config, and that says the most.
std::optional<FormatRules> read_format_rules(const Input& input, const Config& config, const Config& language,
                                             const Warn& warn) {
  std::optional<Config> in_config;
  for (const char* key : {"quantization_config", "compression_config"}) {
    for (const Config* each : {&config, &language}) {
      if (!in_config) in_config = each->object(key);
    }
  }
  const std::optional<std::filesystem::path> folder = checkpoint_folder(input);
  if (std::error_code ignored; folder && exists(*folder / "hf_quant_config.json", ignored)) {
    Lines lines(*folder / "hf_quant_config.json", warn);
    const Json object = only_object_in(lines);
    const Config file(lines, object);
    return format_rules(file.object("quantization").value_or(file), language, in_config);
  }
  return in_config ? std::optional(format_rules(*in_config, language, in_config)) : std::nullopt;
}

Transformer read_config(const Input& input, const Warn& warn) {
  Lines lines(input, warn);
  const Json object = only_object_in(lines);
  const Config config(lines, object);
  const std::optional<Config> nested = config.object("text_config");
  const Config& language = nested ? *nested : config;
  const ModelFamily& family = family_of(input, config, language);
  Transformer model = read_family(family, language, warn);
  read_head(config, model);
  if (nested) {
    model.tied_embeddings = has_tied_embeddings(config, language, model);
    emit_warning(warn, "{}: only the language model in text_config is counted; the rest of {} is left out",
                 lines.file_name(), in_quotes(model_type_of(config)));
  } else if (config.find("vision_config") != nullptr) {
    emit_warning(warn, "{}: only the language model is counted; the rest is left out", lines.file_name());
  }
  const std::filesystem::path folder =
      input.stream == nullptr ? absolute(input.path).lexically_normal().parent_path().filename() : "";
  model.name = (input.path.stem() == "config" && !folder.empty() ? folder : input.path.stem()).string();
  model = with_context(lines.file_name(), [&] { return unwrap(completed(model)); });

  if (const std::optional<FormatRules> rules = read_format_rules(input, config, language, warn))
    with_context(lines.file_name(), [&] { apply_formats(*rules, family.modules, model); });
  std::string& doubt = model.design.quantisation.doubt;
  if (checkpoint_folder(input)) {
    const std::string of_index = doubt_from_index(*checkpoint_folder(input), config, model, warn);
    doubt += (doubt.empty() || of_index.empty() ? "" : ", and ") + of_index;
  }
  if (!doubt.empty()) emit_warning(warn, "{}: {}; --weight-dtype sets the layers' type", lines.file_name(), doubt);
  // Where the counts say it all, a caller can change them.
  if (model.design.layers == layers_from_counts(model)) model.design.layers.clear();
  return model;
}

/// With a leading "~" and each variable that is set replaced, as Python's os.path does it.
std::string expanded(std::string_view setting) {
  static const std::regex variable(R"(^~(?=/|$)|\$(\w+)|\$\{(\w+)\})");
  std::string text;
  const char* rest = setting.data();
  for (std::cregex_iterator each(rest, rest + setting.size(), variable); each != std::cregex_iterator(); ++each) {
    const char* value = std::getenv(each->str() == "~" ? "HOME" : (each->str(1) + each->str(2)).c_str());
    text += each->prefix().str() + (value != nullptr ? value : each->str());
    rest = (*each)[0].second;
  }
  return text.append(rest, setting.data() + setting.size());
}

/// Where huggingface_hub keeps what it downloads.
std::filesystem::path hub_cache() {
  for (const auto& [variable, below] : {std::pair("HF_HUB_CACHE", ""),
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HOME", ".cache/huggingface/hub"}}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != 0)
      return std::filesystem::path(expanded(folder)) / below;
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
    throw Failure(ErrorCode::file_not_found,
                  fmt::format("{}: cannot be opened: it is neither a file nor a model in the Hugging Face cache at {}; "
                              "`hf download ID config.json` puts one there",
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
