#include "view/examples.h"

#include <algorithm>

#include "view/alphabet.h"

namespace clearhead::viewer {
namespace {

/// A vocabulary with no unknown token may lack some characters.
bool can_spell(const TextPipeline& tokenizer, const std::string& text) {
  try {
    (void)tokenizer.encode(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// With a token for each character, texts must be short, and of characters that the model knows.
void use_characters(Examples& examples, const LoadedModel& model, const Alphabet& alphabet) {
  const LoadedTokenizer& tokenizer = model.require_tokenizer();
  // One place is left for a space or a mask.
  const int free = model.spec().context - static_cast<int>(tokenizer.frame({}).size()) - 1;
  const auto room = static_cast<size_t>(std::max(free, 1));
  const auto spell = [&](std::string_view text) {
    return alphabet.spell(text.substr(text.size() - std::min(text.size(), room)));
  };
  const std::optional<int> mask = tokenizer.special("mask_token");
  const std::string blank =
      mask && model.spec().head.kind == HeadKind::masked_token ? model.label(*mask) : "";

  examples.text =
      blank.empty() ? spell("the cat sat on the mat") : spell("the cat sat on the ma") + blank;
  examples.token = examples.to = "";
  examples.word = spell("bank");
  examples.sentences = {spell("the river bank"), spell("a muddy bank"), spell("cash in the bank"),
                        spell("a savings bank")};
  examples.clean = spell("this is the wor") + blank;
  examples.corrupt = spell("this is the fir") + blank;
  const bool roomy = room >= examples.first.text()->size();
  examples.first = spell(roomy ? *examples.first.text() : "a dog");
  examples.second = spell(roomy ? *examples.second.text() : "dog a");
}

}  // namespace

// "bank" comes last in each sentence, so that a decoder too has seen its context.
Examples::Examples(const LoadedModel& model)
    : text("The animal didn't cross the street because it was too tired"),
      token("it"),
      to("animal"),
      sentences{"We fished from the river bank", "The boat drifted to the muddy bank",
                "She paid her wages into the bank", "He asked for a loan at the bank"},
      clean("When John and Mary went to the shops, John gave the bag to"),
      corrupt("When John and Mary went to the shops, Mary gave the bag to") {
  const Spec& spec = model.spec();
  const LoadedTokenizer* tokenizer = model.tokenizer.get();
  if (const auto alphabet =
          tokenizer != nullptr ? Alphabet::of(tokenizer->pipeline()) : std::nullopt) {
    use_characters(*this, model, *alphabet);
  } else if (tokenizer == nullptr || !can_spell(tokenizer->pipeline(), *text.text())) {
    const auto ids = [&](std::vector<int> numbers) {
      for (int& id : numbers) id %= spec.vocab;
      return numbers;
    };
    text = clean = ids({5, 6, 7, 8, 5, 6, 7});
    corrupt = ids({5, 6, 7, 9, 5, 6, 7});
    first = ids({5, 6, 7});
    second = ids({7, 6, 5});
    token = to = "";
  } else if (spec.head.kind == HeadKind::span) {
    const std::string context = "Ada lives in London, and Marie lives in Paris.";
    text = clean = Input::pair("Who lives in Paris?", context);
    corrupt = Input::pair("Who lives in London?", context);
    token = "Who";
    to = "";
  } else if (spec.head.kind == HeadKind::token_labels) {
    text = "Ada Lovelace wrote to Charles Babbage from London";
    clean = "They sailed down the Jordan yesterday";
    corrupt = "They sat down with Jordan yesterday";
    token = "London";
    to = "";
  } else if (find_label(spec.head, "entail")) {
    const std::string hypothesis = "This example is sport.";
    text = clean = Input::pair("The team won the game", hypothesis);
    corrupt = Input::pair("The party won the vote", hypothesis);
    token = to = "";
  } else if (spec.encoder && spec.head.kind != HeadKind::labels) {
    const std::string task = spec.family == "t5" ? "translate English to German: " : "";
    text = task + "The cat sat on the green chair.";
    clean = task + "The house is small.";
    corrupt = task + "The dog is small.";
    token = to = "";
  } else if (spec.head.kind == HeadKind::labels) {
    clean = "The film was a good one";
    corrupt = "The film was a bad one";
  } else if (const std::optional<int> id = tokenizer->special("mask_token");
             id && spec.head.kind == HeadKind::masked_token) {
    const std::string blank = model.label(*id) + ".";
    text = "The animal didn't cross the street because it was too " + blank;
    clean = "The capital of France is " + blank;
    corrupt = "The capital of Italy is " + blank;
  }
}

}  // namespace clearhead::viewer
