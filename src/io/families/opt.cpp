// OPT. Its 350M model is post-norm, and has tokens' vectors that are narrower than its stream.
#include "families/family.h"

namespace clearhead {

Blueprint read_opt(const Json& config) {
  const bool predicts =
      read_architecture(config, {"OPTForCausalLM", "OPTModel"}) == "OPTForCausalLM";
  const Json affine = config["layer_norm_elementwise_affine"];
  if (!affine.bool_or(true)) affine.unsupported("true");

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 50272);
  spec.width = read_width(config["hidden_size"], 768);
  spec.context = read_count(config["max_position_embeddings"], 2048);
  spec.positions = {.kind = PositionKind::learned, .offset = 2};
  spec.head.kind = predicts ? HeadKind::next_token : HeadKind::none;

  StackSpec& stack = spec.stack;
  stack.causal = true;
  stack.shape = split_heads(spec.width, config["num_attention_heads"], 12);
  set_layers(
      stack, read_depth(config["num_hidden_layers"], 12),
      {read_width(config["ffn_dim"], 3072), read_activation(config["activation_function"], "relu")},
      config["do_layer_norm_before"].bool_or(true) ? NormPlacement::before : NormPlacement::after);
  if (config["_remove_final_layer_norm"].truthy()) stack.final_norm = false;

  Bindings head = {{Role::head, "lm_head"}};
  if (const int narrow = read_width(config["word_embed_proj_dim"], spec.width);
      narrow != spec.width) {
    spec.embedding_width = narrow;
    head.push_back({Role::head_hidden, "decoder.project_out"});
  }
  const bool bias = config["enable_bias"].bool_or(true);
  const std::string layer = "decoder.layers.{}.";
  return {.spec = spec,
          .prefix = "model.",
          .stack = {{Role::tokens, "decoder.embed_tokens"},
                    {Role::token_projection, "decoder.project_in"},
                    {Role::positions, "decoder.embed_positions"},
                    {Role::attention_norm, layer + "self_attn_layer_norm", true},
                    {Role::query, layer + "self_attn.q_proj", bias},
                    {Role::key, layer + "self_attn.k_proj", bias},
                    {Role::value, layer + "self_attn.v_proj", bias},
                    {Role::attention_output, layer + "self_attn.out_proj", bias},
                    {Role::mlp_norm, layer + "final_layer_norm", true},
                    {Role::mlp_up, layer + "fc1", bias},
                    {Role::mlp_down, layer + "fc2", bias},
                    {Role::final_norm, "decoder.final_layer_norm", true}},
          .head = head,
          .tied = config["tie_word_embeddings"].bool_or(true)};
}

}  // namespace clearhead
