#include "families/family.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

void refuse_quantized(const Json& config) {
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    if (!config[key].truthy()) continue;
    config[key].reject(
        "clearhead does not read quantized weights; use the model that they were made from, with "
        "`dtype=int8` to save memory",
        ErrorKind::unsupported);
  }
}

}  // namespace

Blueprint read_blueprint(const Json& config) {
  static const std::map<std::string, Blueprint (*)(const Json&)> families = {
      {"bart", read_bart},     {"bert", read_bert},           {"distilbert", read_distilbert},
      {"gpt2", read_gpt2},     {"gpt_neox", read_gpt_neox},   {"llama", read_llama},
      {"marian", read_marian}, {"mistral", read_mistral},     {"mpnet", read_mpnet},
      {"qwen2", read_qwen2},   {"qwen3", read_qwen3},         {"roberta", read_roberta},
      {"t5", read_t5},         {"xlm-roberta", read_roberta}, {"gemma2", read_gemma2},
  };
  const bool varied = config["model_type"].as_string() == kVariedModelType;
  const Json type = config[varied ? "based_on" : "model_type"];
  const auto family = families.find(type.as_string());
  if (family == families.end()) {
    std::vector<std::string> known;
    known.reserve(families.size());
    for (const auto& entry : families) known.push_back(entry.first);
    type.unsupported("these architectures: " + join(known, ", "));
  }
  refuse_quantized(config);
  refuse(config, {"add_cross_attention", "attention_chunk_size", "auto_map", "configuration_files",
                  "kv_sharing_modes", "per_layer_config", "pruned_heads"});
  Blueprint blueprint = family->second(config);
  read_task_head(config, blueprint);
  blueprint.spec.family = family->first;
  HeadSpec& head = blueprint.spec.head;
  const auto head_has = [&](Role role) {
    return head.kind != HeadKind::none &&
           std::ranges::count(blueprint.head, role, &Binding::role) > 0;
  };
  head.hidden_layer = head_has(Role::head_hidden);
  head.norm = head_has(Role::head_norm);
  if (varied) apply_variation(config["variation"], blueprint);
  const Json causal = config["is_causal"];
  if (causal.bool_or(blueprint.spec.stack.causal) != blueprint.spec.stack.causal)
    causal.unsupported();
  return blueprint;
}

int fixed_token(const Blueprint& blueprint, const Json& config) {
  return blueprint.fixed_padding ? config["pad_token_id"].int_or(-1, -1) : -1;
}

int read_width(const Json& json, int fallback) { return json.int_or(fallback, 1, 1 << 18); }
int read_depth(const Json& json, int fallback) { return json.int_or(fallback, 1, 1024); }
int read_count(const Json& json, int fallback) { return json.int_or(fallback, 1, 1 << 24); }

float read_epsilon(const Json& json, double fallback) {
  const double epsilon = json.number_or(fallback);
  if (epsilon < 0 || epsilon > 1) json.reject("a small positive number is expected");
  return static_cast<float>(epsilon);
}

HeadShape split_heads(int width, const Json& heads, int fallback) {
  const int count = heads.int_or(fallback, 1, 1024);
  if (width % count != 0) heads.reject(fmt::format("it must divide the width, {}", width));
  if (width / count > kMaxHeadDim)
    heads.unsupported(fmt::format("heads up to {} wide", kMaxHeadDim));
  return {count, count, width / count};
}

void set_layers(StackSpec& stack, int depth, MlpSpec mlp, NormPlacement norm) {
  LayerSpec layer{.sublayers = {{Mixer::attention}},
                  .attention = {.scale = static_cast<float>(1 / std::sqrt(stack.shape.dim))},
                  .mlp = mlp};
  if (stack.has_cross_attention()) layer.sublayers.push_back({Mixer::cross_attention});
  layer.sublayers.push_back({Mixer::mlp});
  stack.layers.assign(depth, layer);
  place_norms(stack, norm);
}

void place_norms(StackSpec& stack, NormPlacement norm) {
  for (LayerSpec& layer : stack.layers) {
    for (SublayerSpec& sublayer : layer.sublayers) sublayer.norm = norm;
  }
  stack.final_norm = norm == NormPlacement::before;
}

void set_rotary(StackSpec& stack, const RotarySpec& rotary) {
  for (LayerSpec& layer : stack.layers) layer.attention.rotary = rotary;
}

std::optional<Activation> find_activation(std::string_view name) {
  if (name == "gelu" || name == "gelu_python") return Activation::gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") {
    return Activation::gelu_tanh;
  }
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "relu") return Activation::relu;
  if (name == "tanh") return Activation::tanh;
  return std::nullopt;
}

Activation read_activation(const Json& json, std::string_view fallback) {
  if (const auto known = find_activation(json.string_or(fallback))) return *known;
  json.unsupported("gelu, gelu_new, relu, silu and tanh");
}

Aliases shared_embedding_aliases() {
  return {{"encoder.embed_tokens", "shared"},
          {"decoder.embed_tokens", "shared"},
          {"encoder.embed_tokens", "decoder.embed_tokens"},
          {"decoder.embed_tokens", "encoder.embed_tokens"}};
}

void refuse(const Json& config, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (config[key].truthy()) config[key].unsupported();
  }
}

}  // namespace clearhead
