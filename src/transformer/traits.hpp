#pragma once

// The traits from which the families of uniform layers are made. A key's default is in its family's row.

#include "transformer/families.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail::traits {

/// The family always has it.
template <class Value>
FamilyTrait has(Value Transformer::*member, Value value = true) {
  return [=](const Config&, Transformer& m) { m.*member = value; };
}
FamilyTrait has(bool Quirks::*member, bool value = true);

/// The flag under the key says whether it has them.
FamilyTrait has_if(std::string_view key, std::vector<bool Transformer::*> members);
FamilyTrait has_if(std::string_view key, bool Quirks::*member);

FamilyTrait size_under(std::string_view key, std::int64_t Transformer::*member);

/// The trait holds only if the flag under the key has this value.
FamilyTrait when(std::string_view key, FamilyTrait trait, bool value = true);

/// The config is refused if it has the flag.
FamilyTrait never(std::string_view key, std::string_view reason);

// Attention
void qk_norm_over_all_heads(const Config& c, Transformer& m);
FamilyTrait partial_rotary(double usual_share);
void no_rotary(const Config& c, Transformer& m);
void rotary_in_listed_layers(const Config& c, Transformer& m);
void rotary_only_with_window(const Config& c, Transformer& m);
/// Its heads always share out `hidden`, and each has its own keys, whatever the config says.
void plain_heads(const Config& c, Transformer& m);

// Windows, where the config has a `sliding_window`
void window_everywhere(const Config& c, Transformer& m);
void window_in_even_layers(const Config& c, Transformer& m);
void window_in_early_even_layers(const Config& c, Transformer& m);
void window_in_late_layers(const Config& c, Transformer& m);
void window_by_pattern(const Config& c, Transformer& m);
void window_without_rotary(const Config& c, Transformer& m);

// Norms and the feed-forward block
void layer_norms(const Config& c, Transformer& m);
FamilyTrait norm_vectors(int count);
/// An MLP of two matrices, which is four times as wide as `hidden` unless the config says otherwise.
FamilyTrait ungated_mlp(std::string_view activation_key, std::string_view usual_activation);
/// Every layer has experts as wide as `intermediate_size`.
void plain_experts(const Config& c, Transformer& m);
FamilyTrait shared_expert(std::string_view width_key, bool has_gate = false);

FamilyTrait prediction_modules(std::string_view count_key);

}  // namespace detail::traits
ROOFLINE_END_NAMESPACE
