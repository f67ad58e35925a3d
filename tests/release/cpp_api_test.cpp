// A program written against the released headers. It must go on compiling and passing unchanged.
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "clearhead/clearhead.hpp"

namespace released_api {

namespace ch = clearhead;
namespace fs = std::filesystem;
using Shape = std::vector<std::size_t>;
using Ids = std::vector<int>;

constexpr const char* kZ = "blocks.0.attn.hook_z";

std::string tiny(const std::string& name) { return TESTS_FOLDER "/fixtures/" + name; }

class ReleasedApi : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  const std::string folder =
      ::testing::TempDir() + "clearhead-released-" + std::to_string(std::random_device()());
  const ch::Model gpt2 = ch::load(tiny("gpt2"));
};

TEST(ReleasedValues, Enumerators) {
  const auto all = [](auto... /*enumerators*/) {};
  all(ch::Ablation::zero, ch::Ablation::mean, ch::PatchAxis::head, ch::PatchAxis::position);
  all(ch::AttentionKind::encoder, ch::AttentionKind::decoder, ch::AttentionKind::cross);
  all(ch::AttributionMethod::gradient_times_input, ch::AttributionMethod::integrated_gradients);
  all(ch::Edit::Kind::replace, ch::Edit::Kind::add, ch::Edit::Kind::scale, ch::Edit::Kind::apply);
  all(ch::ErrorKind::invalid_argument, ch::ErrorKind::not_found, ch::ErrorKind::bad_file,
      ch::ErrorKind::unsupported, ch::ErrorKind::too_large, ch::ErrorKind::io,
      ch::ErrorKind::network);
  all(ch::FinishReason::stop, ch::FinishReason::length);
  all(ch::Logits::all, ch::Logits::last, ch::Logits::none);
  all(ch::Measure::logit, ch::Measure::logprob, ch::Measure::loss);
}

TEST(ReleasedValues, ArraysInputsAndHooks) {
  ch::Array zeros(Shape{2, 3});
  zeros.data()[4] = 7;
  const ch::Array shared = zeros;
  const ch::Array copied(shared.shape(), std::span(shared.data(), shared.size()));
  EXPECT_EQ(copied.at({1, 1}), 7);
  EXPECT_EQ(shared.data(), zeros.data());
  EXPECT_EQ(ch::Array().size() + ch::Array::scalar(2).size(), 1U);

  const std::vector<ch::Input> texts = {"a", std::string("a"), std::string_view("a")};
  for (const ch::Input& input : texts) EXPECT_EQ(*input.text(), "a");
  const std::vector<ch::Input> ids = {{5, 6}, Ids{5, 6}};
  for (const ch::Input& input : ids) EXPECT_EQ(*input.ids(), (Ids{5, 6}));

  const std::vector<ch::Hook> hooks = {kZ, std::string(kZ), {kZ, {{1}, {2}}}, ch::at(kZ, {{1}})};
  for (const ch::Hook& hook : hooks) EXPECT_EQ(hook.name, kZ);
  EXPECT_EQ(hooks[2].where.positions, Ids{2});
  const ch::Layer second = 1;
  EXPECT_EQ(second.block(), 1);
  EXPECT_FALSE(ch::Layer::embed().block());
}

TEST(ReleasedValues, Errors) {
  const ch::Error made(ch::ErrorKind::io, "why");
  EXPECT_STREQ(static_cast<const std::runtime_error&>(made).what(), "why");
  try {
    ch::load_runs(tiny("gpt2/model.safetensors"));
    ADD_FAILURE() << "nothing was thrown";
  } catch (const ch::Error& error) {
    EXPECT_EQ(error.kind(), ch::ErrorKind::bad_file);
  }
}

TEST_F(ReleasedApi, Loading) {
  EXPECT_FALSE(ch::version().empty());
  const ch::LoadOptions options{.dtype = "bf16", .threads = 1, .offline = true};
  const std::string name = tiny("gpt2");
  for (const ch::Info& info :
       {ch::info(name), ch::info(name, options), ch::pull(name), ch::pull(name, options)})
    EXPECT_EQ(info.config.width, 21);
  ch::Model model = gpt2;
  model = ch::load(name, options);
  const ch::Origin& origin = model.origin();
  const ch::Config& config = model.config();
  const ch::Runtime& runtime = model.runtime();
  EXPECT_EQ(origin.model + config.family + runtime.dtype, name + "gpt2bf16");
  const std::vector<std::string> hooks = model.hook_names(), weights = model.weight_names();
  EXPECT_FALSE(hooks.empty() || weights.empty());
  EXPECT_EQ(model.weight("blocks.0.attn.W_O").shape(), (Shape{3, 7, 21}));
  EXPECT_EQ(model.unembed(ch::Array(Shape{2, 21})).shape(), (Shape{2, 301}));
}

TEST_F(ReleasedApi, Tokenizing) {
  ASSERT_TRUE(gpt2.has_tokenizer());
  const Ids ids = gpt2.tokenize("the dog");
  EXPECT_EQ(gpt2.detokenize(ids), "the dog");
  for (const ch::Tokenizer& tokenizer : {gpt2.tokenizer(), ch::load_tokenizer(tiny("gpt2")),
                                         ch::load_tokenizer(tiny("gpt2"), {.offline = true})}) {
    EXPECT_EQ(tokenizer.tokenize("the dog"), tokenizer.tokenize("the dog", {.special = false}));
    const std::vector<ch::Token> tokens = tokenizer.tokens("the dog");
    EXPECT_EQ(tokens.size(), tokenizer.tokens("the dog", {false}).size());
    EXPECT_EQ(tokenizer.tokens(ids).back().end, 7U);
    EXPECT_EQ(tokenizer.detokenize(ids), "the dog");
    EXPECT_EQ(tokenizer.origin().model, tiny("gpt2"));
  }
}

TEST_F(ReleasedApi, RunningAndEditing) {
  const ch::Array two = ch::Array::scalar(2);
  const auto plus_one = [](ch::Array& values, const ch::HookInfo&) { values.data()[0] += 1; };
  const ch::Where first{.heads = {0}};
  const ch::Run run =
      gpt2.run({5, 6}, {.keep = {kZ, "blocks.*.attn.hook_pattern"},
                        .edits = {ch::zero(kZ), ch::replace(kZ, two), ch::add(kZ, two),
                                  ch::scale(kZ, two), ch::apply(kZ, plus_one)}});
  EXPECT_EQ(run[kZ].at({0, 0, 0}), 9);
  const ch::Run part = gpt2.run(
      {5, 6}, {.keep = {kZ},
               .edits = {ch::zero(kZ, first), ch::replace(kZ, two, first), ch::add(kZ, two, first),
                         ch::scale(kZ, two, first), ch::apply(kZ, plus_one, first)}});
  EXPECT_EQ(part[kZ].at({0, 0, 0}), 9);
  const std::string page = run.show();
  EXPECT_EQ(page, run.show(25));
  EXPECT_EQ(gpt2.run({5, 6}).logits.shape(), (Shape{2, 301}));
  EXPECT_EQ(gpt2.run_batch({"a", "b", "c"}).size(), 3U);
  (void)gpt2.run_batch({"a", "b"}, {.keep = {kZ}, .save = folder + "/runs.safetensors"});
  const std::vector<ch::Run> saved = ch::load_runs(folder + "/runs.safetensors");
  EXPECT_EQ(saved.at(1)[kZ].shape(), (Shape{1, 3, 7}));
}

TEST_F(ReleasedApi, Language) {
  const ch::Predictions predictions = gpt2.predict("a");
  EXPECT_EQ(predictions.predictions.at(0).candidates.size(), 10U);
  EXPECT_EQ(gpt2.predict("a", {2}).predictions.at(0).candidates.size(), 2U);
  const ch::Score score = gpt2.score({5, 6, 7});
  EXPECT_EQ(score.loss, gpt2.score({5, 6, 7}, {.window = 8}).loss);
  std::string streamed;
  gpt2.generate("a", {.on_text = [&](std::string_view text) {
                  streamed += text;
                  return true;
                }});
  const ch::Generation generation = gpt2.generate("a");
  EXPECT_EQ(generation.text, streamed);
}

TEST_F(ReleasedApi, Chatting) {
  const ch::Model llama = ch::load(tiny("llama"));
  ch::Chat first = llama.chat();
  ch::Chat chat = std::move(first);
  chat = llama.chat({.messages = {{"system", "a"}}, .variables = "{}"});
  const ch::Generation reply = chat.send("b", {.max_tokens = 2});
  const std::vector<ch::Message>& messages = chat.messages();
  EXPECT_EQ(messages.at(2).content, reply.text);
  // Not run, as a reply with no limit is long.
  static_assert(std::is_same_v<decltype(chat.send("b")), ch::Generation>);
}

TEST_F(ReleasedApi, Vectors) {
  const ch::Model model = ch::load(tiny("embedder"));
  const ch::Embeddings rows = model.embed({"dog", "bank"});
  EXPECT_EQ(model.embed({"dog"}, {.tokens = true, .layer = 0}).tokens.size(), 1U);
  const ch::Comparison comparison = model.compare({"dog", "bank"});
  EXPECT_EQ(comparison.similarity.shape(), (Shape{2, 2}));
  EXPECT_EQ(model.compare({"a bank", "bank"}, {"bank"}).by_layer.shape(), (Shape{3, 2, 2}));
  const ch::Matches found = model.search("dog", rows.vectors);
  EXPECT_EQ(found.matches.at(0).row, model.search("dog", rows.vectors, {1}).matches.at(0).row);
  const std::string stored = TESTS_FOLDER "/release/0.1.0/stored/texts.npy";
  EXPECT_EQ(model.search("dog", stored).matches.size(), 3U);
  EXPECT_EQ(model.search("dog", stored, {.top = 1}).matches.size(), 1U);

  const ch::Model classifier = ch::load(tiny("bert-classifier"));
  const ch::Classifications labels = classifier.classify({"dog"});
  EXPECT_EQ(labels.results.at(0).size(), 3U);
  EXPECT_EQ(classifier.classify({"dog", "man"}, {.query = "bank"}).results.size(), 2U);
}

TEST_F(ReleasedApi, Interpreting) {
  const ch::Input text = {5, 6, 7}, answer = {8};
  const ch::Attention attention = gpt2.attend(text);
  EXPECT_EQ(attention.weights.shape(), (Shape{2, 3, 3, 3}));
  EXPECT_EQ(gpt2.attend(text, {.position = -1}).focus.at(0).positions, Ids{2});
  const ch::Patching patching = gpt2.patch({{text, ch::Input{5, 9, 7}, answer}});
  EXPECT_EQ(patching.effects.shape(), (Shape{1, 2, 3}));
  EXPECT_EQ(gpt2.patch({{.clean = text, .answer = answer}}, {.ablate = ch::Ablation::zero}).hook,
            "blocks.*.attn.hook_z");
  const ch::Lens lens = gpt2.lens(text);
  EXPECT_EQ(lens.guesses.size(), 3U);
  EXPECT_TRUE(gpt2.lens(text, {.answer = answer}).direct);
  const ch::HeadScores heads = gpt2.heads();
  EXPECT_EQ(heads.induction.shape(), gpt2.heads({.length = 4}).induction.shape());
  const ch::Gradients gradients = gpt2.gradients(text, {.keep = {kZ}});
  EXPECT_EQ(gradients.gradients.at(kZ).shape(), (Shape{3, 3, 7}));
  const ch::Attribution attribution = gpt2.attribute(text);
  EXPECT_EQ(attribution.scores.size(), gpt2.attribute(text, {.steps = 4}).scores.size());
  const std::string page = gpt2.view("a b");
  EXPECT_GT(page.size(), gpt2.view("a b", {.attention_only = true}).size());
}

TEST_F(ReleasedApi, PlainAttention) {
  const ch::Array x(Shape{1, 2, 4}), words(Shape{2, 2}, std::vector<float>{1, 0, 1, 1});
  const ch::AttentionResult result = ch::attention(x, x, x);
  EXPECT_EQ(result.output.shape(), x.shape());
  EXPECT_EQ(ch::attention(x, x, x, {.causal = true, .weights = true}).weights.at({0, 0, 0}), 1);
  for (const ch::Blend& blend :
       {ch::blend("river bank"), ch::blend("river bank", ch::BlendOptions{}), ch::blend(words),
        ch::blend(words, words), gpt2.blend("a b"), gpt2.blend("a b", {})})
    EXPECT_EQ(blend.weights.shape(), (Shape{2, 2}));
}

TEST_F(ReleasedApi, Training) {
  const std::string text = TESTS_FOLDER "/release/inputs/text.txt";
  int steps = 0;
  const ch::Evaluation last =
      ch::train(text, folder + "/model",
                {.layers = 1,
                 .heads = 2,
                 .width = 8,
                 .context = 8,
                 .steps = 2,
                 .on_step = [&](const ch::TrainStep& step) { steps = step.step; }});
  EXPECT_EQ(last.step, steps);
  // Not run, as the default recipe takes a minute.
  static_assert(std::is_same_v<decltype(ch::train(text, folder)), ch::Evaluation>);
}

}  // namespace released_api
