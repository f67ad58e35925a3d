#include "view/examples.h"

namespace clearhead::viewer {
namespace {

/// A model that was trained on characters knows only those of its own text.
bool can_spell(const TextPipeline& tokenizer, const std::string& text) {
  try {
    (void)tokenizer.encode(text);
    return true;
  } catch (const Error&) {
    return false;
  }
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
  if (tokenizer == nullptr || !can_spell(tokenizer->pipeline(), *text.text())) {
    const auto ids = [&](std::vector<int> numbers) {
      for (int& id : numbers) id %= spec.vocab;
      return numbers;
    };
    text = clean = ids({5, 6, 7, 8, 5, 6, 7});
    corrupt = ids({5, 6, 7, 9, 5, 6, 7});
    first = ids({5, 6, 7});
    second = ids({7, 6, 5});
    token = to = "";
  } else if (spec.encoder) {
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
