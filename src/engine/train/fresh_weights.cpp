#include "train/fresh_weights.h"

#include <cmath>
#include <functional>
#include <numeric>

#include "families/plan.h"

namespace clearhead {
namespace {

/// As in GPT-2, what writes to the residual stream starts smaller, so its variance stays bounded.
float spread_of(const Spec& spec, Role role, Spreads spreads) {
  if (role == Role::tokens || role == Role::positions) return spreads.embeddings;
  const bool writes =
      role == Role::attention_output || role == Role::cross_output || role == Role::mlp_down;
  const bool piles_up = spec.residuals && spec.stack.final_norm;
  return writes && piles_up
             ? spreads.matrices / std::sqrt(2.0F * static_cast<float>(spec.stack.depth()))
             : spreads.matrices;
}

std::string full_name(const Blueprint& blueprint, const Slot& slot, const std::string& name) {
  if (slot.role == Role::tokens && blueprint.spec.encoder)
    return blueprint.prefix + "shared.weight";
  return slot.role >= Role::head_hidden ? name : blueprint.prefix + name;
}

}  // namespace

TensorIndex fresh_weights(const Blueprint& blueprint, RandomKey key, Spreads spreads) {
  const Spec& spec = blueprint.spec;
  Weights weights;
  TensorIndex tensors;
  for (const Slot& slot : plan_weights(blueprint, weights)) {
    const bool computed =
        slot.role == Role::positions && spec.positions.kind == PositionKind::sinusoidal;
    if (computed || is_tied_head(blueprint, slot)) continue;
    for (const Wanted& part : slot.parts) {
      const std::string name = full_name(blueprint, slot, part.name);
      StoredTensor& tensor = tensors[name] = {name, "F32", part.shape};
      tensor.elements =
          std::accumulate(part.shape.begin(), part.shape.end(), uint64_t{1}, std::multiplies());
      if (slot.matrix != nullptr) {
        tensor.invent = [own = key.named(name), spread = spread_of(spec, slot.role, spreads)](
                            uint64_t i) { return spread * own[i].normal(); };
      } else {
        tensor.invent = [value = name.ends_with(".weight") ? 1 - spec.norm.gain_offset
                                                           : 0](uint64_t) { return value; };
      }
    }
  }
  return tensors;
}

}  // namespace clearhead
