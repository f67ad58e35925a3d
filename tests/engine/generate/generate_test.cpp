#include <rapidcheck.h>

#include <cmath>

#include "base/string_util.h"
#include "base/utf8.h"
#include "generate/rules.h"
#include "generate/sampler.h"
#include "generate/text_stream.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

/// How often each of four tokens, with chances 0.1, 0.5, 0.15 and 0.25, is picked.
std::vector<float> frequencies(const SamplingSettings& settings) {
  constexpr int kDraws = 20000;
  const std::vector<float> scores = {std::log(0.1F), std::log(0.5F), std::log(0.15F),
                                     std::log(0.25F)};
  Sampler sampler(settings);
  std::vector<float> shares(scores.size());
  for (int i = 0; i < kDraws; ++i) shares[sampler.pick(scores)] += 1.0F / kDraws;
  return shares;
}

TEST(Sampler, DrawsFromTheRightDistribution) {
  const auto near = [](const SamplingSettings& settings, const std::vector<float>& expected) {
    return all_near(frequencies(settings), expected, 0.012F);
  };
  EXPECT_TRUE(near({.temperature = 0}, {0, 1, 0, 0}));
  EXPECT_TRUE(near({.temperature = 1}, {0.1, 0.5, 0.15, 0.25}));
  EXPECT_TRUE(near({.temperature = 0.5}, {0.029, 0.725, 0.065, 0.181}));  // The squares, rescaled.
  EXPECT_TRUE(near({.temperature = 1, .top_k = 2}, {0, 0.667, 0, 0.333}));
  EXPECT_TRUE(near({.temperature = 1, .top_p = 0.8}, {0, 0.556, 0.167, 0.278}));
  EXPECT_TRUE(near({.temperature = 1, .top_p = 0}, {0, 1, 0, 0}));
  EXPECT_TRUE(near({.temperature = 1, .min_p = 0.4}, {0, 0.667, 0, 0.333}));
  EXPECT_TRUE(near({.temperature = 1, .top_k = 2, .top_p = 0.6}, {0, 1, 0, 0}));
}

TEST(Sampler, ReachesFarIntoALargeVocabulary) {
  std::vector<float> scores(5000);
  scores.back() = 0.001F;
  for (const auto& [top_p, highest] : {std::pair{1.0, 4999}, {0.5, 2499}}) {
    Sampler sampler({.temperature = 1, .top_p = top_p});
    double sum = 0;
    for (int i = 0; i < 300; ++i) sum += sampler.pick(scores);
    EXPECT_NEAR(sum / 300, highest / 2.0, highest * 0.06);  // Over three standard errors.
  }
}

TEST(Sampler, TiesGoToTheLowestId) {
  std::vector<int> ids;
  find_best(std::vector<float>{1, 3, 2, 3, 2}, 3, ids);
  EXPECT_EQ(ids, (std::vector<int>{1, 3, 2}));
}

TEST(Rules, PenaltiesAndBans) {
  const auto after = [](const GenerationSettings& settings) {
    std::vector<float> scores = {4, -4, 1, 1};
    apply_rules(settings, std::vector<int>{0, 1, 0}, 2, scores);
    return scores;
  };
  using Scores = std::vector<float>;
  const float never = -INFINITY;
  EXPECT_EQ(after({.repetition_penalty = 2}), (Scores{2, -8, 1, 1}));
  EXPECT_EQ(after({.no_repeat_ngram = 2}), (Scores{4, never, 1, 1}));
  EXPECT_EQ(after({.banned = {{1, 0, 2}, {1, 3}}}), (Scores{4, -4, never, 1}));
  EXPECT_EQ(after({.min_tokens = 3, .end_tokens = {3}}), (Scores{4, -4, 1, never}));
  EXPECT_EQ(after({.max_tokens = 3, .forced_last = {2}}), (Scores{never, never, 0, never}));
}

TEST(TextStream, HoldsBackOnlyWhatItMust) {
  TextStream stream({"END", "!!"});
  EXPECT_EQ(stream.push("one E"), "one ");
  EXPECT_EQ(stream.push("Nough \xE8\xAA"), "ENough ");
  EXPECT_EQ(stream.push("\x9E EN"), "語 ");
  EXPECT_EQ(stream.flush(), "EN");
  EXPECT_EQ(stream.push("a!"), "a");
  EXPECT_EQ(stream.push("!END"), "");
  EXPECT_TRUE(stream.stopped());
}

TEST(TextStream, StopStringsMatchWithAndWithoutHiddenText) {
  const auto run = [](const std::string& stop) {
    TextStream stream({stop});
    std::string text = stream.push("ab");
    text += stream.push_hidden("<x>");
    text += stream.push("cd");
    return text + stream.flush();
  };
  EXPECT_EQ(run("<x>"), "ab");
  EXPECT_EQ(run("b<x>c"), "a");
  EXPECT_EQ(run("bc"), "a");
  EXPECT_EQ(run("d"), "abc");
  EXPECT_EQ(run("b<x>cde"), "abcd");
}

TEST(SpaceCleaner, PiecesGiveWhatReplacingInTheWholeTextDoes) {
  EXPECT_TRUE(rc::check([] {
    const auto text =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("   ''.nts")));
    SpaceCleaner cleaner(true, false);
    std::string joined;
    for (const char byte : text) joined += cleaner.push({byte});
    std::string expected = text;
    for (const char* spaced : {" .", " ' ", " n't", " 's"})
      expected = replace_all(expected, spaced, trim(spaced));
    RC_ASSERT(joined + cleaner.finish("") == expected);
  }));
}

TEST(TextStream, PiecesAreWholeAndJoinToTheText) {
  EXPECT_TRUE(rc::check([] {
    const auto bytes = *rc::gen::container<std::string>(
        rc::gen::elementOf(std::string("ab \xC3\xA9\xF0\x9F\x8E\x89")));
    TextStream stream({"aba"});
    std::string joined;
    for (const char byte : bytes) {
      const std::string piece = stream.push({&byte, 1});
      RC_ASSERT(valid_utf8_prefix(piece) == piece.size());
      joined += piece;
    }
    const std::string text = replace_invalid_utf8(bytes);
    RC_ASSERT(joined + stream.flush() == text.substr(0, text.find("aba")));
  }));
}

}  // namespace
}  // namespace clearhead::test
