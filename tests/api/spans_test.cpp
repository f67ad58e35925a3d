// What only C++ gives of a span. The rest is checked through the commands.
#include "support/support.h"

namespace clearhead::test {
namespace {

TEST(RealSpans, HaveTheirPlaceInCharactersAndInBytes) {
  const std::string text = "Zoë 🙂 lives in Reykjavík.";
  const auto check = [&](const auto& span) {
    EXPECT_EQ(span.text, "Reykjavík");
    EXPECT_EQ(std::pair(span.start, span.end), std::pair(size_t{15}, size_t{24}));
    EXPECT_EQ(span.start_byte, text.find("Rey"));
  };
  check(load("dslim/bert-base-NER").tag({text}).results.at(0).back());
  const Model reader = load("distilbert/distilbert-base-cased-distilled-squad");
  check(reader.answer("Where does Zoë live?", {.context = text}).answers.at(0));
}

}  // namespace
}  // namespace clearhead::test
