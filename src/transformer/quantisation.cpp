#include "transformer/quantisation.hpp"

#include <algorithm>
#include <roofline/plan/layers.hpp>

#include "base/failure.hpp"
#include "base/strings.hpp"
#include "transformer/module_list.hpp"
#include "transformer/weight_formats.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {
namespace {

bool is_of_experts(Projection projection) {
  return Projection::experts_gate <= projection && projection <= Projection::experts_down;
}

bool has_weight(const Transformer& m, const Layer& layer, Projection projection) {
  if (projection <= Projection::attention_output) return layer.mixer == Mixer::attention;
  if (projection <= Projection::recurrence_output) return layer.mixer == Mixer::recurrence;
  if (projection == Projection::indexer) return layer.has_indexer;
  if (projection <= Projection::mlp_down) return layer.has_mlp;
  return layer.has_experts && (is_of_experts(projection) || m.experts.shared_width > 0);
}

class FormatChooser {
 public:
  explicit FormatChooser(const std::vector<FormatRule>& rules) : rules_(rules) {
    for (const FormatRule& rule : rules) lists_.emplace_back(rule.modules.value_or(std::vector<std::string>()));
  }

  /// The first that holds for a weight; absent if that leaves it wide. A list of what is left out may name weights that
  /// the model lacks.
  std::optional<std::size_t> rule_for(Projection projection, const std::vector<std::string>& names, bool exists) {
    std::optional<std::size_t> first;
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      const FormatRule& rule = rules_[i];
      if (!exists && rule.format) continue;
      const bool is_named = !rule.modules || lists_[i].matches(names);
      if (is_named && reaches(rule, projection) && !first) first = i;
    }
    return first && rules_[*first].format ? first : std::nullopt;
  }

  /// `numbered_formats` sets `place`.
  void assign(std::uint8_t& place, std::optional<std::size_t> rule) {
    if (rule) places_[*rule].push_back(&place);
  }

  /// The last expert stands for all. Returns false if the first has another rule.
  bool choose_for(Layer& layer, const std::vector<std::string>& paths, const ModuleNames& names, const Transformer& m) {
    bool are_experts_alike = true;
    for (std::size_t i = 0; i < layer.formats.size(); ++i) {
      const auto projection = static_cast<Projection>(i);
      const bool exists = has_weight(m, layer, projection);
      const auto rule_of = [&](std::int64_t expert) {
        return rule_for(projection, weight_names(names, paths, projection, expert), exists);
      };
      const std::optional<std::size_t> rule = rule_of(std::max<std::int64_t>(m.experts.count - 1, 0));
      if (is_of_experts(projection) && rule_of(0) != rule) are_experts_alike = false;
      assign(layer.formats[i], rule);
    }
    return are_experts_alike;
  }

  /// Those that some weight has. That of the most general rule comes first.
  [[nodiscard]] std::vector<WeightFormat> numbered_formats() const {
    std::vector<WeightFormat> formats;
    for (const auto& [rule, places] : places_) {
      const WeightFormat& format = *rules_[rule].format;
      const auto is_it = [&](const WeightFormat& other) { return are_alike(format, other); };
      if (std::ranges::none_of(formats, is_it)) formats.push_back(format);
      if (formats.size() > UINT8_MAX) refuse("it has over {} formats of weights", UINT8_MAX);
      for (std::uint8_t* place : places)
        *place = static_cast<std::uint8_t>(std::ranges::find_if(formats, is_it) - formats.begin() + 1);
    }
    return formats;
  }

  [[nodiscard]] std::optional<std::string> stray_pattern(const Transformer& model) const {
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      if (std::optional<std::string> stray = lists_[i].stray_pattern(model, rules_[i].format.has_value())) return stray;
    }
    return {};
  }

 private:
  static bool reaches(const FormatRule& rule, Projection projection) {
    if (rule.reach == FormatRule::Reach::experts) return is_of_experts(projection);
    return projection != Projection::head || rule.reach == FormatRule::Reach::layers_and_head;
  }

  const std::vector<FormatRule>& rules_;
  std::vector<ModuleList> lists_;
  std::map<std::size_t, std::vector<std::uint8_t*>, std::greater<>> places_;  ///< by rule
};

}  // namespace

void apply_formats(const FormatRules& formats, const ModuleNames& names, Transformer& model) {
  Design& design = model.design;
  Quantisation& quantisation = design.quantisation;
  design.layers = layers_of(model);
  FormatChooser chooser(formats.rules);
  std::size_t index = 0;
  bool are_experts_alike = true;
  for (std::vector<Layer>* layers : {&design.layers, &design.prediction_layers}) {
    for (Layer& layer : *layers)
      are_experts_alike &= chooser.choose_for(layer, layer_paths(names, index++, design.layers.size()), names, model);
  }
  chooser.assign(quantisation.head,
                 chooser.rule_for(Projection::head, weight_names(names, {}, Projection::head), true));
  quantisation.formats = chooser.numbered_formats();
  quantisation.cache = formats.cache;
  const auto quantises = [](const FormatRule& rule) { return rule.format.has_value(); };
  if (!formats.unknown.empty()) {
    quantisation.doubt =
        fmt::format("this form of {} quantisation is not known, so its weights are counted as unquantised",
                    in_quotes(formats.unknown));
  } else if (!are_experts_alike) {
    quantisation.doubt = "the experts of a layer differ in format, and all count as the last one";
  } else if (const std::optional<std::string> stray = chooser.stray_pattern(model)) {
    quantisation.doubt =
        fmt::format("the quantisation's rule {} matches none of the weights as we count them", in_quotes(*stray));
  } else if (quantisation.formats.empty() && std::ranges::any_of(formats.rules, quantises)) {
    quantisation.doubt = "the quantisation reaches none of the weights that we count";
  }
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
