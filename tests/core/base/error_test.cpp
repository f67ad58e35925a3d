#include "base/error.h"

#include <gtest/gtest.h>

namespace clearhead::test {
namespace {

/// Knows every option but `unknown`, and shows how it was split.
std::string spelled(std::string_view message) {
  return spell_options(
      message, [](std::string_view name, std::string_view value) -> std::optional<std::string> {
        if (name == "unknown") return std::nullopt;
        return fmt::format("<{}|{}>", name, value);
      });
}

TEST(SpellOptions, RewritesEachNameAndValue) {
  EXPECT_EQ(spelled("use `truncate=true`"), "use <truncate|true>");
  EXPECT_EQ(spelled("`stride` is over `window`."), "<stride|> is over <window|>.");
  EXPECT_EQ(spelled("`a``b`"), "<a|><b|>");
  EXPECT_EQ(spelled("`logit_bias=13=-100`"), "<logit_bias|13=-100>");
}

TEST(SpellOptions, LeavesWhatTheSpellerDoesNotKnow) {
  EXPECT_EQ(spelled("`unknown=1` or `by=head`"), "`unknown=1` or <by|head>");
}

TEST(SpellOptions, LeavesQuotedText) {
  EXPECT_EQ(spelled(R"(no word "`top`"; raise `top`)"), R"(no word "`top`"; raise <top|>)");
}

TEST(SpellOptions, LeavesAMessageWithNoWholePairOfBackticks) {
  for (const char* message : {"", "plain", "`", "an open `stride", "an open \" quote"})
    EXPECT_EQ(spelled(message), message);
}

TEST(SpellOptions, GoesOnAfterAQuoteThatIsNeverClosed) {
  EXPECT_EQ(spelled(R"(no word """; raise `top`)"), R"(no word """; raise <top|>)");
}

TEST(SpellOptions, LeavesBackticksThatHoldNoName) {
  for (const char* message : {"run `git lfs pull`", "`embed -o`", "`a == b`", "``", "`=1`"})
    EXPECT_EQ(spelled(message), message);
}

TEST(SpellOptions, WritesFlags) {
  EXPECT_EQ(spell_options("`top_k`, `truncate=true` or `bias=false`", &as_flag),
            "--top-k, --truncate or --no-bias");
  EXPECT_EQ(spell_options("`by=position`, `layer=4,5` or `file=-`", &as_flag),
            "--by position, --layer 4,5 or --file -");
}

TEST(SpellOptions, WritesKeywords) {
  EXPECT_EQ(spell_options("`top_k`, `truncate=true` or `bias=false`", &as_keyword),
            "`top_k`, truncate=True or bias=False");
  EXPECT_EQ(spell_options("`by=position`, `layer=4,5`, `min_p=0.5` or `file=-`", &as_keyword),
            R"(by="position", layer=[4,5], min_p=0.5 or file="-")");
}

}  // namespace
}  // namespace clearhead::test
