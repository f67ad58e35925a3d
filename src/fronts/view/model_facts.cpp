#include "view/model_facts.h"

#include <array>

#include "base/error.h"
#include "view/experiments.h"

namespace clearhead::viewer {

void describe_model(Answer& out, const Model& model) {
  const LoadedModel& engine = loaded(model);
  const Spec& spec = engine.spec();
  constexpr std::array kPositionNames = {"none", "learned", "sinusoidal"};
  const LayerSpec& first = spec.stack.layers.front();
  for (const LayerSpec& layer : spec.stack.layers) {
    if (layer.sublayers == first.sublayers && layer.mlp.gated == first.mlp.gated) continue;
    fail(ErrorKind::unsupported, "the viewer cannot draw a model whose blocks differ in structure");
  }
  std::vector<std::string> positions = {kPositionNames[static_cast<size_t>(spec.positions.kind)]};
  if (first.attention.rotary) positions = {"rotary"};
  if (spec.positions.buckets > 0) positions.emplace_back("relative");
  const LoadedTokenizer* tokenizer = engine.tokenizer.get();
  const std::optional<int> mask = tokenizer != nullptr && spec.head.kind == HeadKind::masked_token
                                      ? tokenizer->special("mask_token")
                                      : std::nullopt;
  out.key("model").open('{');
  out.field("kind", model.config().kind);
  out.field("output", model.config().output);
  out.field("tokenizer", tokenizer != nullptr);
  out.field("mask", mask ? engine.label(*mask) : "");
  out.field("positions", positions);
  out.field("token_types", spec.token_types > 0);
  out.field("embedding_norm", spec.embedding_norm);
  out.field("norm_before", first.sublayers[0].norm == NormPlacement::before);
  out.field("norm_after", first.sublayers[0].norm == NormPlacement::after);
  out.field("output_norm", first.sublayers[0].output_norm);
  out.field("logit_cap", spec.head.cap);
  std::vector<int> windows;
  for (const LayerSpec& layer : spec.stack.layers) windows.push_back(layer.attention.window);
  out.field("windows", windows);
  out.field("parallel", first.sublayers.back().parallel);
  out.field("gated", first.mlp.gated);
  out.field("sites", patch_sites(spec));
  out.close('}');
}

}  // namespace clearhead::viewer
