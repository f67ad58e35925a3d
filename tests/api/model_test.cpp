#include <cmath>
#include <numeric>
#include <thread>

#include "support/support.h"

namespace clearhead::test {
namespace {

class Api : public ::testing::Test {
 protected:
  Model model_ = load(fixture("gpt2"), {.threads = 2});
  std::vector<int> ids_ = random_ids(40, 1);
};

TEST_F(Api, ReadingEveryHookChangesNoBit) {
  const clearhead::Run run = model_.run(ids_, {.keep = {"*"}});
  EXPECT_EQ(run.kept.size(), model_.hook_names().size());
  EXPECT_TRUE(same_bits(values(run.logits), values(model_.run(ids_).logits)));
  for (const std::string& name : model_.hook_names()) {
    const clearhead::Run alone = model_.run(ids_, {.keep = {name}, .logits = Logits::last});
    EXPECT_TRUE(same_bits(values(alone[name]), values(run[name]))) << name;
  }
}

TEST_F(Api, PatternsSumToOneAndIgnoreTheFuture) {
  const Array weights = model_.attend(ids_).weights;
  ASSERT_EQ(weights.shape(), (std::vector<size_t>{2, 3, 40, 40}));
  for (size_t row = 0; row < weights.size() / 40; ++row) {
    const float* start = weights.data() + row * 40;
    EXPECT_NEAR(std::accumulate(start, start + row % 40 + 1, 0.0), 1, 1e-6);
    EXPECT_EQ(std::accumulate(start + row % 40 + 1, start + 40, 0.0), 0);
  }
}

TEST_F(Api, AnUnknownHookOffersTheNearest) {
  EXPECT_TRUE(fails_with([&] { (void)model_.run(ids_, {.keep = {"blocks.1.attn.hook_patern"}}); },
                         "blocks.1.attn.hook_pattern"));
}

TEST_F(Api, ThreadsShareAModel) {
  const std::vector<float> expected = values(model_.run(ids_).logits);
  const auto repeat = [&, copy = model_] {
    for (int i = 0; i < 20; ++i) EXPECT_TRUE(same_bits(values(copy.run(ids_).logits), expected));
  };
  std::thread other(repeat);
  repeat();
  other.join();
}

TEST_F(Api, GenerationHasTheLogprobsThatScoringGives) {
  const Generation made = model_.generate(ids_, {.max_tokens = 50, .temperature = 1, .seed = 3});
  ids_.insert(ids_.end(), made.ids.begin(), made.ids.end());
  EXPECT_TRUE(
      same_bits(made.logprobs, std::span<const float>(model_.score(ids_).logprobs).subspan(40)));
}

TEST_F(Api, ASlidingWindowScoresEveryTokenOnce) {
  const Score slid = model_.score(ids_, {.window = 10, .stride = 4});
  for (int i = 1; i < 40; ++i) {
    const int begin = i < 10 ? 0 : (i - 6) / 4 * 4;
    const std::vector<int> seen(ids_.begin() + begin, ids_.begin() + i + 1);
    EXPECT_EQ(slid.logprobs[i], model_.score(seen).logprobs.back()) << i;
  }
  EXPECT_TRUE(std::isnan(slid.logprobs[0]));
}

TEST_F(Api, StreamedPiecesJoinAndTheCallbackCanStop) {
  std::string joined;
  GenerateOptions options{.max_tokens = 60, .temperature = 2, .seed = 1, .ignore_eos = true};
  options.on_text = [&](std::string_view text) {
    joined += text;
    return true;
  };
  const Generation made = model_.generate("The", options);
  EXPECT_EQ(joined, made.text);
  std::vector<int> shown = made.ids;
  std::erase(shown, 0);
  EXPECT_EQ(made.text, model_.detokenize(shown));
  options.on_text = [](std::string_view) { return false; };
  EXPECT_EQ(model_.generate("The", options).ids.size(), 1);
}

TEST_F(Api, GenerationStopsAtTheContext) {
  const Generation made =
      model_.generate(random_ids(697, 1), {.max_tokens = 9, .ignore_eos = true});
  EXPECT_EQ(made.ids.size(), 3);
  EXPECT_EQ(made.finish_reason, FinishReason::length);
}

TEST_F(Api, AMegabyteWordTokenizesAndComesBack) {
  std::string word;
  while (word.size() < 1'000'000) word += "thebank";
  EXPECT_TRUE(model_.detokenize(model_.tokenize(word)) == word);
}

TEST(Chat, KeepsItsCacheAndGivesTheSameBitsAsWithout) {
  const Model model = load(fixture("llama"));
  Chat chat = model.chat({.messages = {{"system", "be brief"}}});
  const Generation first = chat.send("the dog", {.max_tokens = 6});
  const std::vector<Message> so_far = chat.messages();
  EXPECT_THROW(chat.send(std::string(900, 'x')), Error);
  const Generation second = chat.send("the man", {.max_tokens = 6});
  EXPECT_GE(second.cached_tokens, first.prompt_tokens);
  EXPECT_EQ(chat.messages().size(), 5);

  const Generation fresh = model.chat({.messages = so_far}).send("the man", {.max_tokens = 6});
  EXPECT_EQ(fresh.cached_tokens, 0);
  EXPECT_TRUE(same_bits(second.logprobs, fresh.logprobs));
}

TEST(Chat, TruncatingForgetsOldTurnsButNotTheSystemMessage) {
  Chat chat = load(fixture("llama")).chat({.messages = {{"system", "be brief"}}});
  for (const char letter : {'x', 'y', 'z'})
    chat.send(std::string(300, letter), {.max_tokens = 2, .truncate = true});
  ASSERT_EQ(chat.messages().size(), 5);
  EXPECT_EQ(chat.messages()[0].role, "system");
  EXPECT_EQ(chat.messages()[1].content[0], 'y');
}

TEST(Chat, TruncatingKeepsASystemMessageBetweenTurns) {
  Chat chat =
      load(fixture("llama"))
          .chat({.messages = {
                     {"user", std::string(400, 'x')}, {"assistant", "a"}, {"system", "be brief"}}});
  chat.send(std::string(400, 'y'), {.max_tokens = 2, .truncate = true});
  ASSERT_EQ(chat.messages().size(), 3);
  EXPECT_EQ(chat.messages()[0].content, "be brief");
}

TEST(Beams, ReportTheModelsOwnLogprobs) {
  const Model model = load(fixture("marian"));
  const std::vector<int> source = random_ids(12, 1);
  const Generation made = model.generate(source, {.max_tokens = 80, .beams = 4, .min_tokens = 70});
  EXPECT_TRUE(same_bits(
      made.logprobs,
      std::span<const float>(model.score(source, {.target = made.ids}).logprobs).subspan(1)));
}

TEST(RealGpt2, PublishedFigures) {
  const Model model = load("openai-community/gpt2", {.bos = true});
  const std::vector<Candidate> next =
      model.predict("After John and Mary went to the store, John gave a bottle of milk to")
          .predictions[0]
          .candidates;
  EXPECT_EQ(next[0].token, " Mary");
  EXPECT_NEAR(next[0].prob, 0.7007, 1e-4);
  EXPECT_EQ(next[2].token, " John");
  EXPECT_NEAR(next[2].prob, 0.0454, 1e-4);
}

TEST(RealGpt2, SameBitsAcrossThreadsBatchesAndTheCache) {
  const Model model = load("openai-community/gpt2", {.threads = 2});
  const std::vector<int> ids = {15496, 11, 616};
  EXPECT_NEAR(model.score(ids).loss, 3.0698, 1e-4);
  const std::vector<float> alone = values(model.run(ids).logits);
  EXPECT_TRUE(same_bits(values(model.run_batch({random_ids(150, 1), ids})[1].logits), alone));
  EXPECT_TRUE(
      same_bits(values(load("openai-community/gpt2", {.threads = 1}).run(ids).logits), alone));

  std::vector<int> text = random_ids(600, 2);
  const Generation made = model.generate(text, {.max_tokens = 50, .ignore_eos = true});
  text.insert(text.end(), made.ids.begin(), made.ids.end());
  EXPECT_TRUE(
      same_bits(made.logprobs, std::span<const float>(model.score(text).logprobs).subspan(600)));
}

}  // namespace
}  // namespace clearhead::test
