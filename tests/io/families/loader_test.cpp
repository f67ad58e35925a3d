#include "families/loader.h"
#include "base/string_util.h"
#include "base/system.h"
#include "formats/file.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

::testing::AssertionResult refused(const std::string& settings, std::string_view words) {
  const std::string config = R"({"model_type": "gpt2", )" + settings + "}";
  return fails_with([&] { read_blueprint(Json::parse(config, "config.json")); }, words);
}

TEST(Config, WhatIsNotUnderstoodIsRefusedByName) {
  EXPECT_TRUE(refused(R"("model_type": "mamba")", R"(model_type is "mamba")"));
  EXPECT_TRUE(refused(R"("activation_function": "mish")", "mish"));
  EXPECT_TRUE(refused(R"("add_cross_attention": true)", "add_cross_attention"));
  EXPECT_TRUE(refused(R"("quantization_config": {"bits": 4})", "quantization_config"));
  EXPECT_TRUE(refused(R"("architectures": ["GPT2BidirectionalModel"])", "Bidirectional"));
}

TEST(Config, EachFamilyRefusesWhatItCannotComputeExactly) {
  EXPECT_TRUE(refused(R"("is_causal": false)", "is_causal"));
  EXPECT_TRUE(refused(R"("model_type": "llama", "rope_scaling": {"type": "proportional"})",
                      "proportional"));
  EXPECT_TRUE(
      refused(R"("model_type": "qwen3", "rope_parameters": {"full_attention": {"rope_theta": 9}})",
              "full_attention"));
  EXPECT_TRUE(refused(R"("model_type": "qwen3_5_text")", "recurrent"));
  EXPECT_TRUE(refused(R"("model_type": "olmoe", "clip_qkv": 8)", "clip_qkv"));
  EXPECT_TRUE(refused(R"("model_type": "mixtral", "num_experts_per_tok": 9)", "fewer experts"));
  EXPECT_TRUE(
      refused(R"("model_type": "gemma3_text", "attn_logit_softcapping": 50)", "softcapping"));
  EXPECT_TRUE(refused(R"("model_type": "phi3", "rope_scaling": {"type": "su", "long_factor": [1]})",
                      "48 numbers"));
  EXPECT_TRUE(
      refused(R"("model_type": "phi3", "auto_map": {"AutoConfig": "mine.Config"})", "auto_map"));
  EXPECT_TRUE(refused(R"("model_type": "gpt_neo", "num_layers": 3)", "attention_types"));
  EXPECT_TRUE(refused(R"("model_type": "llama", "num_key_value_heads": 5)", "must divide"));
  EXPECT_TRUE(refused(R"("model_type": "llama", "head_dim": 7)", "rotate pairs"));
  EXPECT_TRUE(refused(R"("model_type": "bert", "position_embedding_type": "relative_key")",
                      "relative_key"));
  EXPECT_TRUE(refused(R"("model_type": "bert", "is_decoder": true)", "is_decoder"));
  EXPECT_TRUE(refused(R"("model_type": "t5", "feed_forward_proj": "gated-mish")", "gated-mish"));
  EXPECT_TRUE(
      refused(R"("model_type": "marian", "share_encoder_decoder_embeddings": false)", "share_"));
}

TEST(Config, YarnStretchesTheContext) {
  const Json config = Json::parse(R"({"model_type": "qwen3", "max_position_embeddings": 40960,
    "rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}})",
                                  "");
  EXPECT_EQ(read_blueprint(config).spec.context, 131072);
}

TEST(Loader, AModelThatDoesNotFitIsRefusedWithTheDtypeThatWould) {
  const auto refusal = [](double weights, std::string_view words) {
    return fails_with([&] { require_room(weights, Dtype::f32, "the model"); }, words);
  };
  EXPECT_TRUE(refusal(free_memory() / 3, "`dtype=bf16`"));
  EXPECT_TRUE(refusal(free_memory() / 1.45, "`dtype=int8`"));
  EXPECT_TRUE(refusal(free_memory() * 2, "a smaller model"));
}

TEST(Config, AbsurdSizesAreRefused) {
  EXPECT_TRUE(refused(R"("n_layer": 1000000000)", "n_layer is 1000000000"));
  EXPECT_TRUE(refused(R"("n_embd": -768)", "n_embd is -768"));
  EXPECT_TRUE(refused(R"("n_head": 0)", "n_head is 0"));
  EXPECT_TRUE(refused(R"("n_head": 7)", "must divide"));
  EXPECT_TRUE(refused(R"("vocab_size": 1e30)", "vocab_size"));
}

/// The tiny GPT-2, with one piece of its config rewritten.
void load_altered(std::string_view from, std::string_view to) {
  const std::string source = fixture("gpt2");
  scratch_file("altered/model.safetensors", read_file(source + "/model.safetensors", 1 << 20));
  const std::string config = scratch_file(
      "altered/config.json", replace_all(read_file(source + "/config.json", 1 << 20), from, to));
  load(config.substr(0, config.rfind('/')));
}

TEST(Loader, NamesTheTensorThatDoesNotFit) {
  EXPECT_TRUE(fails_with([] { load_altered(R"("n_layer": 2)", R"("n_layer": 3)"); },
                         "lacks the tensor h.2.ln_1.weight, of shape [21]"));
  EXPECT_TRUE(fails_with([] { load_altered(R"("n_inner": 37)", R"("n_inner": 200000)"); },
                         "c_fc.weight has shape [21, 37], but config.json implies [21, 200000]"));
}

}  // namespace
}  // namespace clearhead::test
