// The words that stand for the public enums' values in flags, Python and JSON.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "clearhead/clearhead.hpp"

namespace clearhead {

/// In the order of the enum's values.
using EnumNames = std::vector<std::string>;

inline EnumNames enum_names(Ablation) { return {"zero", "mean", "mean-by-position", "resample"}; }
inline EnumNames enum_names(AttentionKind) { return {"encoder", "decoder", "cross"}; }
inline EnumNames enum_names(AttributionMethod) { return {"gradient", "integrated"}; }
inline EnumNames enum_names(Composition) { return {"q", "k", "v"}; }
inline EnumNames enum_names(Edit::Kind) {
  return {"replace", "add", "scale", "apply", "project_out", "splice"};
}
inline EnumNames enum_names(EdgeMethod) { return {"eap", "eap-ig"}; }
inline EnumNames enum_names(FinishReason) { return {"stop", "length"}; }
inline EnumNames enum_names(Logits) { return {"all", "last", "none"}; }
inline EnumNames enum_names(Measure) { return {"logit", "logprob", "loss"}; }
inline EnumNames enum_names(Metric::Kind) {
  return {"logit-diff", "prob-diff", "logprob", "kl", "function"};
}
inline EnumNames enum_names(PatchAxis) {
  return {"head", "position", "head-and-position", "neuron"};
}
inline EnumNames enum_names(ErrorKind) {
  return {"invalid_argument", "not_found", "bad_file", "unsupported", "too_large", "io", "network"};
}

template <typename Type>
concept AnyEnum = std::is_enum_v<Type>;

std::string name_of(AnyEnum auto value) { return enum_names(value).at(static_cast<size_t>(value)); }

template <AnyEnum Enum>
std::optional<Enum> enum_named(std::string_view name) {
  const EnumNames names = enum_names(Enum());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace clearhead
