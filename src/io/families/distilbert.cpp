#include "families/family.h"

namespace clearhead {

Blueprint read_distilbert(const Json& config) {
  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 30522);
  spec.width = read_width(config["hidden_size"].otherwise(config["dim"]), 768);
  spec.context = read_count(config["max_position_embeddings"], 512);
  const bool sinusoidal = config["sinusoidal_pos_embds"].truthy();
  spec.positions = {.kind = sinusoidal ? PositionKind::sinusoidal : PositionKind::learned,
                    .pairing = Pairing::interleaved};
  spec.embedding_norm = true;
  spec.norm.epsilon = 1e-12F;

  StackSpec& stack = spec.stack;
  stack.shape =
      split_heads(spec.width, config["num_attention_heads"].otherwise(config["n_heads"]), 12);
  const MlpSpec mlp{read_width(config["hidden_dim"], 3072),
                    read_activation(config["activation"], "gelu")};
  set_layers(stack, read_depth(config["num_hidden_layers"].otherwise(config["n_layers"]), 6), mlp,
             NormPlacement::after);

  spec.head = read_encoder_head(config);
  const bool classifies = spec.head.kind == HeadKind::labels;
  spec.head.activation = classifies ? Activation::relu : mlp.activation;
  const Bindings classifier = {{Role::head_hidden, "pre_classifier", true},
                               {Role::head, "classifier", true}};
  const Bindings mask_filler = {{Role::head_hidden, "vocab_transform", true},
                                {Role::head_norm, "vocab_layer_norm", true},
                                {Role::head, "vocab_projector", true}};

  return {.spec = spec,
          .prefix = "distilbert.",
          .stack = {{Role::tokens, "embeddings.word_embeddings"},
                    {Role::positions, "embeddings.position_embeddings"},
                    {Role::embedding_norm, "embeddings.LayerNorm", true},
                    {Role::query, "transformer.layer.{}.attention.q_lin", true},
                    {Role::key, "transformer.layer.{}.attention.k_lin", true},
                    {Role::value, "transformer.layer.{}.attention.v_lin", true},
                    {Role::attention_output, "transformer.layer.{}.attention.out_lin", true},
                    {Role::attention_norm, "transformer.layer.{}.sa_layer_norm", true},
                    {Role::mlp_up, "transformer.layer.{}.ffn.lin1", true},
                    {Role::mlp_down, "transformer.layer.{}.ffn.lin2", true},
                    {Role::mlp_norm, "transformer.layer.{}.output_layer_norm", true}},
          .head = classifies ? classifier : mask_filler,
          .tied = config["tie_word_embeddings"].bool_or(true)};
}

}  // namespace clearhead
