#include "families/family.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr int kMostCount = 1 << 24;

void refuse_quantized(const Json& config) {
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    if (!config[key].truthy()) continue;
    config[key].reject(
        "clearhead reads quantized weights only from GGUF files; use one, or the model that they "
        "were made from, with `dtype=int8` to save memory",
        ErrorKind::unsupported);
  }
}

void refuse_recurrent(const Json& type) {
  constexpr std::array kRecurrent = {"bamba",       "falcon_h1", "falcon_mamba", "granitemoehybrid",
                                     "jamba",       "lfm2",      "mamba",        "nemotron_h",
                                     "olmo_hybrid", "qwen3_5",   "qwen3_next",   "recurrent_gemma",
                                     "rwkv",        "xlstm",     "zamba"};
  for (const char* name : kRecurrent) {
    if (!type.as_string().starts_with(name)) continue;
    type.reject(
        "that architecture has recurrent or convolutional layers in place of attention, and "
        "clearhead runs only transformers; try a model such as HuggingFaceTB/SmolLM2-1.7B-Instruct",
        ErrorKind::unsupported);
  }
}

/// Phi-3's checkpoints carry a copy of the code that transformers has for them.
void refuse_custom_code(const Json& config) {
  const bool is_phi = config["model_type"].as_string() == "phi3";
  if (!is_phi ||
      !config["auto_map"]["AutoConfig"].string_or("").ends_with("configuration_phi3.Phi3Config"))
    refuse(config, {"auto_map"});
}

/// People stretch RoPE and leave max_position_embeddings as it was. A window as wide as the context
/// is none.
void settle_lengths(Spec& spec) {
  for (const LayerSpec& layer : spec.stack.layers) {
    spec.context = static_cast<int>(
        std::clamp<double>(std::round(layer.attention.rotary.reach), spec.context, kMostCount));
  }
  for (LayerSpec& layer : spec.stack.layers) {
    if (layer.attention.window >= spec.context) layer.attention.window = 0;
  }
}

}  // namespace

Blueprint read_blueprint(const Json& config, Names names) {
  static const std::map<std::string, Blueprint (*)(const Json&)> families = {
      {"bart", read_bart},
      {"bert", read_bert},
      {"distilbert", read_distilbert},
      {"gemma2", read_gemma2},
      {"gemma3", read_gemma3},
      {"gemma3_text", read_gemma3_text},
      {"gpt2", read_gpt2},
      {"gpt_neo", read_gpt_neo},
      {"gpt_neox", read_gpt_neox},
      {"granite", read_granite},
      {"granitemoe", read_granite_moe},
      {"llama", read_llama},
      {"marian", read_marian},
      {"mistral", read_mistral},
      {"mixtral", read_mixtral},
      {"modernbert", read_modernbert},
      {"mpnet", read_mpnet},
      {"olmo2", read_olmo2},
      {"olmo3", read_olmo3},
      {"olmoe", read_olmoe},
      {"opt", read_opt},
      {"phi3", read_phi3},
      {"qwen2", read_qwen2},
      {"qwen3", read_qwen3},
      {"qwen3_moe", read_qwen3_moe},
      {"roberta", read_roberta},
      {"smollm3", read_smollm3},
      {"t5", read_t5},
      {"xlm-roberta", read_roberta},
  };
  const bool varied = config["model_type"].as_string() == kVariedModelType;
  const Json type = config[varied ? "based_on" : "model_type"];
  const auto family = families.find(type.as_string());
  if (family == families.end()) {
    refuse_recurrent(type);
    std::vector<std::string> known;
    known.reserve(families.size());
    for (const auto& entry : families) known.push_back(entry.first);
    type.unsupported("these architectures: " + join(known, ", "));
  }
  refuse_quantized(config);
  refuse_custom_code(config);
  for (const Json& settings : {config, config["text_config"]}) {
    refuse(settings, {"add_cross_attention", "attention_chunk_size", "configuration_files",
                      "kv_sharing_modes", "per_layer_config", "pruned_heads"});
  }
  Blueprint blueprint = family->second(config);
  settle_lengths(blueprint.spec);
  read_task_head(config, blueprint);
  blueprint.spec.family = family->first;
  if (config["gguf_tensors"].present() && names == Names::as_stored)
    bind_gguf_names(config, blueprint);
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
  return blueprint.fixed_padding ? text_setting(config, "pad_token_id").int_or(-1, -1) : -1;
}

int read_width(const Json& json, int fallback) { return json.int_or(fallback, 1, 1 << 18); }
int read_depth(const Json& json, int fallback) { return json.int_or(fallback, 1, 1024); }
int read_count(const Json& json, int fallback) { return json.int_or(fallback, 1, kMostCount); }

double read_positive(const Json& json, std::optional<double> fallback) {
  if (fallback && !json.present()) return *fallback;
  const double value = json.as_number();
  if (value < 1e-6 || value > 1e15) json.reject("a positive number is expected");
  return value;
}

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

std::vector<bool> read_sliding_layers(const Json& config, int depth,
                                      FunctionRef<bool(int)> usually) {
  const std::vector<Json> types = config["layer_types"].items();
  if (!types.empty() && std::ssize(types) != depth)
    config["layer_types"].reject("it must have an entry for each layer");
  for (const Json& type : types) {
    if (type.as_string() != "sliding_attention" && type.as_string() != "full_attention")
      type.unsupported();
  }
  std::vector<bool> sliding(depth);
  for (int i = 0; i < depth; ++i)
    sliding[i] = types.empty() ? usually(i) : types[i].as_string() == "sliding_attention";
  return sliding;
}

void set_windows(StackSpec& stack, const std::vector<bool>& sliding, int window) {
  for (int i = 0; i < stack.depth(); ++i)
    stack.layers[i].attention.window = sliding[i] ? window : 0;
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
