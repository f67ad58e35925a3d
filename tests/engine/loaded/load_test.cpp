#include "loaded/load.h"

#include <cmath>

#include "families/loader.h"
#include "ops/reference.h"
#include "support/support.h"
#include "train/fresh_weights.h"

namespace clearhead::test {
namespace {

/// A checkpoint with no files: a one-layer GPT-2 whose only weights that matter are set by hand.
class InMemoryCheckpoint final : public clearhead::Checkpoint {
 public:
  [[nodiscard]] Origin origin() const override { return {"in memory"}; }
  std::optional<Json> find_settings(const std::string& name) override {
    return name == "config.json" ? std::optional(config_) : std::nullopt;
  }
  Json settings(const std::string& name) override { return find_settings(name).value(); }
  TensorIndex tensors(const std::string& /*module*/) override {
    TensorIndex tensors = fresh_weights(read_blueprint(config_), RandomKey(1));
    tensors["transformer.ln_f.weight"].invent = [](uint64_t) { return 0.0F; };
    tensors["transformer.ln_f.bias"].invent = [](uint64_t) { return 1.0F; };
    tensors["transformer.wte.weight"].invent = [](uint64_t i) { return static_cast<float>(i); };
    return tensors;
  }
  std::variant<TokenizerFiles, Error> tokenizer(const Json& /*config*/) override {
    return Error(ErrorKind::not_found, "it has no tokenizer");
  }
  std::optional<std::string> chat_template() override { return std::nullopt; }

 private:
  Json config_ = Json::parse(
      R"({"model_type": "gpt2", "vocab_size": 3, "n_embd": 2, "n_head": 1, "n_layer": 1})",
      "config");
};

TEST(Loading, ACheckpointNeedsNoFiles) {
  InMemoryCheckpoint checkpoint;
  const Model model = load_model(checkpoint, {}, make_reference_backend());
  // The final vector is (1, 1), so each logit is the sum of that token's row.
  EXPECT_EQ(values(model.run(std::vector{0}).logits), (std::vector<float>{0 + 1, 2 + 3, 4 + 5}));
  EXPECT_TRUE(fails_with([&] { (void)model.run("text"); }, "it has no tokenizer"));
}

TEST(Loading, AHeartbeatCancelsOnlyTheCallsOfItsOwnCopy) {
  int beats = 0;
  const Model model = load(fixture("gpt2"), {.heartbeat = [&] { ++beats; }});
  const Model cancelled = model.with_heartbeat([] { throw Error(ErrorKind::io, "enough"); });
  const Input ids = random_ids(4, 1);
  beats = 0;
  EXPECT_TRUE(fails_with([&] { (void)cancelled.run(ids); }, "enough"));
  EXPECT_TRUE(fails_with([&] { cancelled.generate(ids); }, "enough"));
  EXPECT_EQ(beats, 2);
  EXPECT_EQ(model.generate(ids, {.max_tokens = 2, .ignore_eos = true}).ids.size(), 2U);
}

TEST(Loading, EachMatrixMayHaveAFormatOfItsOwn) {
  std::vector<float> weights(size_t{8} * 64);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(static_cast<float>(i));
  const auto product = [&](const std::string& dtype, std::optional<Dtype> format) {
    const auto backend = backend_for(levels().front() + dtype, 1);
    Arena arena = backend->make_arena();
    const auto read = [&](int first, int count, float* into) {
      std::copy_n(&weights[first * 64], count * 64, into);
    };
    const Matrix matrix =
        backend->pack({.outputs = 8, .inputs = 64, .read = read, .format = format}, arena);
    const Tensor y =
        Operations(*backend, arena).linear(Tensor::dense(weights.data(), 1, 64), {matrix});
    return to_host(*backend, y.data, y.cols);
  };
  EXPECT_TRUE(same_bits(product("", Dtype::int8), product(" int8", {})));
  EXPECT_TRUE(same_bits(product(" int8", Dtype::f32), product("", {})));
  EXPECT_FALSE(same_bits(product("", Dtype::int8), product("", {})));
}

}  // namespace
}  // namespace clearhead::test
