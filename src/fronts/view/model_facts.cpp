#include "view/model_facts.h"

#include <array>

#include "base/error.h"
#include "view/experiments.h"

namespace clearhead::viewer {
namespace {

// In the order of their enums.
constexpr std::array kPositionNames = {"none", "learned", "sinusoidal"};
constexpr std::array kNormNames = {"none", "LayerNorm", "RMSNorm"};
constexpr std::array kActivationNames = {"identity", "ReLU", "GELU", "GELU", "SiLU", "tanh"};
constexpr std::array kMixerNames = {"attention", "cross", "mlp"};
constexpr std::array kLabelScoreNames = {"softmax", "sigmoid", "raw"};
constexpr std::array kPoolingNames = {"first", "mean", "last", "last"};

void describe_stack(Answer& out, const StackSpec& stack) {
  const LayerSpec& first = stack.layers.front();
  std::vector<std::string> mixers;
  for (const SublayerSpec& sublayer : first.sublayers)
    mixers.emplace_back(kMixerNames[static_cast<size_t>(sublayer.mixer)]);
  out.open('{');
  out.field("layers", stack.depth());
  out.field("heads", stack.shape.heads);
  out.field("kv_heads", stack.shape.kv_heads);
  out.field("head_dim", stack.shape.dim);
  out.field("mixers", mixers);
  out.field("qk_norm", first.attention.qk_norm != QkNorm::none);
  out.field("activation", kActivationNames[static_cast<size_t>(first.mlp.activation)]);
  out.field("final_norm", stack.final_norm);
  out.close('}');
}

}  // namespace

void describe_model(Answer& out, const Model& model) {
  const LoadedModel& engine = loaded(model);
  const Spec& spec = engine.spec();
  const LayerSpec& first = spec.stack.layers.front();
  // The page learns from each block's own trace whether it goes without a norm.
  const auto drawn = [](const LayerSpec& layer) {
    std::vector<SublayerSpec> sublayers = layer.sublayers;
    for (SublayerSpec& each : sublayers) {
      if (each.norm == NormPlacement::none) each.norm = NormPlacement::before;
    }
    return std::pair(sublayers, layer.mlp.gated);
  };
  for (const LayerSpec& layer : spec.stack.layers) {
    if (drawn(layer) == drawn(first)) continue;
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
  out.field("width", spec.width);
  out.field("vocab", spec.vocab);
  out.field("outputs", spec.outputs());
  out.field("head_hidden_layer", spec.head.hidden_layer);
  out.field("label_scores", kLabelScoreNames[static_cast<size_t>(spec.head.label_scores)]);
  out.field("pooling", kPoolingNames[static_cast<size_t>(spec.head.pooling)]);
  out.key("stacks").open('[');
  if (spec.encoder) describe_stack(out, *spec.encoder);
  describe_stack(out, spec.stack);
  out.close(']');
  out.field("norm", kNormNames[static_cast<size_t>(spec.norm.kind)]);
  out.field("residuals", spec.residuals);
  out.field("embedding_scale", spec.embedding_scale);
  out.field("positions", positions);
  out.field("token_types", spec.token_types > 0);
  out.field("embedding_norm", spec.embedding_norm);
  out.field("norm_before", first.sublayers.back().norm == NormPlacement::before);
  out.field("norm_after", first.sublayers[0].norm == NormPlacement::after);
  out.field("output_norm", first.sublayers[0].output_norm);
  out.field("output_scale", spec.output_scale);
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
