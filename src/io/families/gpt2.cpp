#include "families/family.h"

namespace clearhead {

Blueprint read_gpt2(const Json& config) {
  read_architecture(config, {"GPT2LMHeadModel", "GPT2Model", "GPT2DoubleHeadsModel"});
  // transformers takes the generic name of each size too, and lets it win.
  const auto size = [&](const char* generic, const char* own) {
    return config[generic].otherwise(config[own]);
  };

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 50257);
  spec.width = read_width(size("hidden_size", "n_embd"), 768);
  spec.context = read_count(size("max_position_embeddings", "n_positions"), 1024);
  spec.norm.epsilon = read_epsilon(config["layer_norm_epsilon"], 1e-5);
  spec.positions.kind = PositionKind::learned;
  spec.head.kind = HeadKind::next_token;

  StackSpec& stack = spec.stack;
  stack.causal = true;
  stack.shape = split_heads(spec.width, size("num_attention_heads", "n_head"), 12);
  set_layers(stack, read_depth(size("num_hidden_layers", "n_layer"), 12),
             {read_width(config["n_inner"], 4 * spec.width),
              read_activation(config["activation_function"], "gelu_new")});
  for (int i = 0; i < stack.depth(); ++i) {
    float& scale = stack.layers[i].attention.scale;
    if (!config["scale_attn_weights"].bool_or(true)) scale = 1;
    if (config["scale_attn_by_inverse_layer_idx"].truthy()) scale /= static_cast<float>(i + 1);
  }

  return {.spec = spec,
          .prefix = "transformer.",
          .stack = {{Role::tokens, "wte"},
                    {Role::positions, "wpe"},
                    {Role::attention_norm, "h.{}.ln_1", true},
                    {Role::qkv, "h.{}.attn.c_attn", true, Layout::in_out},
                    {Role::attention_output, "h.{}.attn.c_proj", true, Layout::in_out},
                    {Role::mlp_norm, "h.{}.ln_2", true},
                    {Role::mlp_up, "h.{}.mlp.c_fc", true, Layout::in_out},
                    {Role::mlp_down, "h.{}.mlp.c_proj", true, Layout::in_out},
                    {Role::final_norm, "ln_f", true}},
          .head = {{Role::head, "lm_head"}},
          .tied = config["tie_word_embeddings"].bool_or(true),
          .fixed_padding = false};
}

}  // namespace clearhead
