#include <cmath>

#include "families/family.h"

namespace clearhead {
namespace {

/// Gives each stack a tensor for the role, unless its family has a name for one: the first counts.
void add_binding(Blueprint& blueprint, Role role, const std::string& name, bool bias = false) {
  blueprint.stack.push_back({role, (blueprint.spec.encoder ? "decoder." : "") + name, bias});
  blueprint.encoder.push_back({role, "encoder." + name, bias});
}

std::vector<StackSpec*> stacks_of(Spec& spec) {
  if (spec.encoder) return {&*spec.encoder, &spec.stack};
  return {&spec.stack};
}

void vary_norm(const Json& choice, Blueprint& blueprint) {
  Spec& spec = blueprint.spec;
  const std::string& name = choice.as_string();
  for (StackSpec* stack : stacks_of(spec)) {
    place_norms(*stack, name == "after" ? NormPlacement::after : NormPlacement::before);
  }
  if (name == "before") {
    add_binding(blueprint, Role::final_norm, "final_norm", spec.norm.kind == NormKind::layer);
  } else if (name == "none") {
    spec.norm.kind = NormKind::none;
    spec.embedding_norm = false;
    spec.head.norm = false;
  } else if (name != "after") {
    choice.unsupported("before, after and none");
  }
}

void vary_positions(const Json& choice, Blueprint& blueprint) {
  Spec& spec = blueprint.spec;
  const std::string& name = choice.as_string();
  spec.positions = {};
  RotarySpec rotary;
  if (name == "learned") {
    spec.positions.kind = PositionKind::learned;
  } else if (name == "sinusoidal") {
    spec.positions.kind = PositionKind::sinusoidal;
    // As in the 2017 paper, or the sinusoids would drown the tokens.
    spec.embedding_scale = static_cast<float>(std::sqrt(spec.width));
  } else if (name == "rotary") {
    const int dim = spec.stack.shape.dim;
    if (spec.reader().shape.dim != dim) choice.reject("the two stacks' heads differ in width");
    rotary = read_rotary(Json::empty(choice.source()), 1e4, dim, spec.context);
  } else if (name == "relative") {
    spec.positions = {.buckets = 32, .reach = 128};
    add_binding(blueprint, Role::distance_bias, "relative_attention_bias");
  } else if (name != "none") {
    choice.unsupported("learned, sinusoidal, rotary, relative and none");
  }
  for (StackSpec* stack : stacks_of(spec)) set_rotary(*stack, rotary);
  add_binding(blueprint, Role::positions, "embed_positions");
}

}  // namespace

void apply_variation(const Json& variation, Blueprint& blueprint) {
  Spec& spec = blueprint.spec;
  spec.family += "-variant";
  variation.for_each_member([&](const std::string& key, const Json& choice) {
    if (key == "norm") {
      vary_norm(choice, blueprint);
    } else if (key == "positions") {
      vary_positions(choice, blueprint);
    } else if (key == "mask") {
      spec.stack.causal = spec.stack.causal && choice.as_bool();
    } else if (key == "residuals" && !spec.stack.layers[0].sublayers.back().parallel) {
      spec.residuals = choice.as_bool();
    } else {
      choice.unsupported();
    }
  });
}

}  // namespace clearhead
