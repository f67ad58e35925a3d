// GPT-Neo, which the TinyStories models are: GPT-2 with unscaled scores and some local layers.
#include "families/family.h"

namespace clearhead {
namespace {

/// `attention_types` is a list of [pattern, how often it repeats].
std::vector<bool> read_local_layers(const Json& types, int depth) {
  std::vector<bool> local;
  for (int i = 0; i < 24 && !types.present(); ++i) local.push_back(i % 2 == 1);
  for (const Json& entry : types.items()) {
    if (entry.size() != 2) entry.reject("a list of types and a count are expected");
    for (int round = entry.items()[1].as_int(0, depth); round > 0 && std::ssize(local) <= depth;
         --round) {
      for (const Json& type : entry.first().items()) {
        if (type.as_string() != "global" && type.as_string() != "local")
          type.unsupported("global and local");
        local.push_back(type.as_string() == "local");
      }
    }
  }
  if (std::ssize(local) != depth) types.reject("it must give a type for each layer");
  return local;
}

}  // namespace

Blueprint read_gpt_neo(const Json& config) {
  const bool predicts =
      read_architecture(config, {"GPTNeoForCausalLM", "GPTNeoModel"}) == "GPTNeoForCausalLM";

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 50257);
  spec.width = read_width(config["hidden_size"], 2048);
  spec.context = read_count(config["max_position_embeddings"], 2048);
  spec.norm.epsilon = read_epsilon(config["layer_norm_epsilon"], 1e-5);
  spec.positions.kind = PositionKind::learned;
  spec.head.kind = predicts ? HeadKind::next_token : HeadKind::none;

  StackSpec& stack = spec.stack;
  stack.causal = true;
  stack.shape =
      split_heads(spec.width, config["num_attention_heads"].otherwise(config["num_heads"]), 16);
  set_layers(stack, read_depth(config["num_hidden_layers"].otherwise(config["num_layers"]), 24),
             {read_width(config["intermediate_size"], 4 * spec.width),
              read_activation(config["activation_function"], "gelu_new")});
  for (LayerSpec& layer : stack.layers) layer.attention.scale = 1;
  set_windows(stack, read_local_layers(config["attention_types"], stack.depth()),
              config["window_size"].int_or(256, 1));

  return {.spec = spec,
          .prefix = "transformer.",
          .stack = {{Role::tokens, "wte"},
                    {Role::positions, "wpe"},
                    {Role::attention_norm, "h.{}.ln_1", true},
                    {Role::query, "h.{}.attn.attention.q_proj"},
                    {Role::key, "h.{}.attn.attention.k_proj"},
                    {Role::value, "h.{}.attn.attention.v_proj"},
                    {Role::attention_output, "h.{}.attn.attention.out_proj", true},
                    {Role::mlp_norm, "h.{}.ln_2", true},
                    {Role::mlp_up, "h.{}.mlp.c_fc", true},
                    {Role::mlp_down, "h.{}.mlp.c_proj", true},
                    {Role::final_norm, "ln_f", true}},
          .head = {{Role::head, "lm_head"}},
          .tied = config["tie_word_embeddings"].bool_or(true),
          .fixed_padding = false};
}

}  // namespace clearhead
