#include "adapters/model_tensors.h"

#include <algorithm>
#include <array>

#include "base/string_util.h"
#include "families/plan.h"

namespace clearhead {
namespace {

/// A multimodal model's text half has moved between versions of transformers, and the classes that
/// answer questions keep an older name for a decoder.
std::array<std::string_view, 7> prefixes_of(const Blueprint& blueprint) {
  return {blueprint.prefix,
          "",
          "model.",
          "model.language_model.",
          "language_model.model.",
          "language_model.",
          "transformer."};
}

}  // namespace

ModelTensors::ModelTensors(const Json& config) : blueprint_(read_blueprint(config)) {
  Weights weights;
  const std::vector<Slot> slots = plan_weights(blueprint_, weights);
  for (const Slot& slot : slots) {
    for (const Wanted& part : slot.parts) {
      if (!places_.try_emplace(part.name, tensors_.size()).second) continue;
      tensors_.push_back({.name = part.name,
                          .shape = part.shape,
                          .role = slot.role,
                          .is_table = slot.lookup_only,
                          .transposed = slot.lookup_only || slot.layout == Layout::in_out,
                          .tied = slot.role == Role::tokens || is_tied_head(blueprint_, slot)});
    }
  }
  // Afterwards, since one tensor's alias may be another's name.
  for (size_t i = 0; i < tensors_.size(); ++i) {
    for (const std::string& alias : with_aliases(tensors_[i].name)) places_.try_emplace(alias, i);
  }
  if (!blueprint_.from_gguf) return;

  // An adapter has transformers' names. They serve where the file's tensors are cut up alike.
  const Blueprint original = read_blueprint(config, Names::as_transformers);
  for (const Slot& named : plan_weights(original, weights)) {
    const auto stored = std::ranges::find(slots, named.matrix, &Slot::matrix);
    if (named.matrix == nullptr || stored == slots.end() || named.layout == Layout::by_head ||
        stored->parts.size() != named.parts.size())
      continue;
    for (size_t i = 0; i < named.parts.size(); ++i)
      places_.try_emplace(original.prefix + named.parts[i].name, places_.at(stored->parts[i].name));
  }
}

std::vector<std::string> ModelTensors::with_aliases(const std::string& name) const {
  std::vector<std::string> names = {name};
  for (const auto& [from, to] : blueprint_.aliases) names.push_back(replace_all(name, from, to));
  return names;
}

const ModelTensors::Tensor* ModelTensors::find(const std::string& name) const {
  for (const std::string_view prefix : prefixes_of(blueprint_)) {
    if (!name.starts_with(prefix)) continue;
    const auto found = places_.find(name.substr(prefix.size()));
    if (found != places_.end()) return &tensors_[found->second];
  }
  return nullptr;
}

const StoredTensor* ModelTensors::stored(const Tensor& tensor, const TensorIndex& index) const {
  for (const std::string& bare : with_aliases(tensor.name)) {
    for (const std::string_view prefix : prefixes_of(blueprint_)) {
      const auto found = index.find(std::string(prefix) + bare);
      if (found != index.end()) return &found->second;
    }
  }
  return nullptr;
}

void ModelTensors::store(const Tensor& tensor, StoredTensor value, TensorIndex& index) const {
  const std::string prefixed = blueprint_.prefix + tensor.name;
  value.name = index.contains(tensor.name) && !index.contains(prefixed) ? tensor.name : prefixed;
  index[value.name] = value;
}

}  // namespace clearhead
