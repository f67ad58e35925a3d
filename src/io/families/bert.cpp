// BERT, and its descendants that keep its config: RoBERTa, XLM-R and MPNet.
#include "families/family.h"

namespace clearhead {
namespace {

Spec bert_spec(const Json& config, int vocab) {
  const Json positions = config["position_embedding_type"];
  if (positions.string_or("absolute") != "absolute") positions.unsupported("absolute");

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], vocab);
  spec.width = read_width(config["hidden_size"], 768);
  spec.context = read_count(config["max_position_embeddings"], 512);
  spec.positions.kind = PositionKind::learned;
  spec.token_types = config["type_vocab_size"].int_or(2, 1, 1024);
  spec.embedding_norm = true;
  spec.norm.epsilon = read_epsilon(config["layer_norm_eps"], 1e-12);
  spec.stack.shape = split_heads(spec.width, config["num_attention_heads"], 12);
  const MlpSpec mlp{read_width(config["intermediate_size"], 3072),
                    read_activation(config["hidden_act"], "gelu")};
  set_layers(spec.stack, read_depth(config["num_hidden_layers"], 12), mlp, NormPlacement::after);
  spec.head = read_encoder_head(config);
  spec.head.activation = spec.head.kind == HeadKind::labels ? Activation::tanh : mlp.activation;
  return spec;
}

Blueprint bert_blueprint(const Json& config, int vocab) {
  return {.spec = bert_spec(config, vocab),
          .stack = {{Role::tokens, "embeddings.word_embeddings"},
                    {Role::positions, "embeddings.position_embeddings"},
                    {Role::token_types, "embeddings.token_type_embeddings"},
                    {Role::embedding_norm, "embeddings.LayerNorm", true},
                    {Role::query, "encoder.layer.{}.attention.self.query", true},
                    {Role::key, "encoder.layer.{}.attention.self.key", true},
                    {Role::value, "encoder.layer.{}.attention.self.value", true},
                    {Role::attention_output, "encoder.layer.{}.attention.output.dense", true},
                    {Role::attention_norm, "encoder.layer.{}.attention.output.LayerNorm", true},
                    {Role::mlp_up, "encoder.layer.{}.intermediate.dense", true},
                    {Role::mlp_down, "encoder.layer.{}.output.dense", true},
                    {Role::mlp_norm, "encoder.layer.{}.output.LayerNorm", true}},
          .aliases = {{"LayerNorm.weight", "LayerNorm.gamma"},
                      {"LayerNorm.bias", "LayerNorm.beta"},
                      {"predictions.bias", "predictions.decoder.bias"},
                      {"lm_head.bias", "lm_head.decoder.bias"}},
          .tied = config["tie_word_embeddings"].bool_or(true)};
}

/// Positions count on from the padding token's id, so the table has rows that no token uses.
Blueprint roberta_blueprint(const Json& config, int vocab, int padding) {
  Blueprint blueprint = bert_blueprint(config, vocab);
  Spec& spec = blueprint.spec;
  spec.positions.padding_token = padding;
  spec.positions.offset = padding + 1;
  spec.context -= spec.positions.offset;
  if (spec.context < 1) config["max_position_embeddings"].reject("it must exceed pad_token_id + 1");

  if (spec.head.kind == HeadKind::labels) {
    blueprint.head = {{Role::head_hidden, "classifier.dense", true},
                      {Role::head, "classifier.out_proj", true}};
  } else {
    spec.head.activation = Activation::gelu;
    blueprint.head = {{Role::head_hidden, "lm_head.dense", true},
                      {Role::head_norm, "lm_head.layer_norm", true},
                      {Role::head, "lm_head.decoder"},
                      {Role::head_bias, blueprint.tied ? "lm_head.bias" : "lm_head.decoder.bias"}};
  }
  return blueprint;
}

}  // namespace

Blueprint read_bert(const Json& config) {
  Blueprint blueprint = bert_blueprint(config, 30522);
  blueprint.prefix = "bert.";
  if (blueprint.spec.head.kind == HeadKind::labels) {
    blueprint.head = {{Role::head_hidden, "pooler.dense", true}, {Role::head, "classifier", true}};
  } else {
    blueprint.head = {{Role::head_hidden, "cls.predictions.transform.dense", true},
                      {Role::head_norm, "cls.predictions.transform.LayerNorm", true},
                      {Role::head, "cls.predictions.decoder"},
                      {Role::head_bias,
                       blueprint.tied ? "cls.predictions.bias" : "cls.predictions.decoder.bias"}};
  }
  return blueprint;
}

Blueprint read_roberta(const Json& config) {
  Blueprint blueprint =
      roberta_blueprint(config, 50265, config["pad_token_id"].int_or(1, 0, 1 << 24));
  blueprint.prefix = "roberta.";
  return blueprint;
}

Blueprint read_mpnet(const Json& config) {
  Blueprint blueprint = roberta_blueprint(config, 30527, 1);
  blueprint.prefix = "mpnet.";
  blueprint.spec.token_types = 0;
  // transformers always sorts distances into 32 buckets, whatever the table's size.
  const Json buckets = config["relative_attention_num_buckets"];
  if (buckets.int_or(32) != 32) buckets.unsupported("32");
  blueprint.spec.positions.buckets = 32;
  blueprint.spec.positions.reach = 128;
  // The first binding of a role counts.
  blueprint.stack.insert(blueprint.stack.begin(),
                         {{Role::distance_bias, "encoder.relative_attention_bias"},
                          {Role::query, "encoder.layer.{}.attention.attn.q", true},
                          {Role::key, "encoder.layer.{}.attention.attn.k", true},
                          {Role::value, "encoder.layer.{}.attention.attn.v", true},
                          {Role::attention_output, "encoder.layer.{}.attention.attn.o", true},
                          {Role::attention_norm, "encoder.layer.{}.attention.LayerNorm", true}});
  return blueprint;
}

}  // namespace clearhead
