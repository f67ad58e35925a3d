#include "loaded/head_need.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

HeadNeed HeadNeed::to_generate() {
  return {{HeadKind::next_token}, "generate text", "openai-community/gpt2"};
}

HeadNeed HeadNeed::to_chat() {
  return {{HeadKind::next_token}, "chat", "HuggingFaceTB/SmolLM2-360M-Instruct"};
}

HeadNeed HeadNeed::to_predict() {
  return {{HeadKind::next_token, HeadKind::masked_token},
          "predict tokens",
          "openai-community/gpt2, or google-bert/bert-base-uncased for masks"};
}

HeadNeed HeadNeed::to_score() {
  return {{HeadKind::next_token}, "score a text", "openai-community/gpt2"};
}

HeadNeed HeadNeed::to_classify() {
  return {{HeadKind::labels},
          "classify",
          "distilbert/distilbert-base-uncased-finetuned-sst-2-english, or "
          "cross-encoder/ms-marco-MiniLM-L6-v2 to rerank"};
}

HeadNeed HeadNeed::to_choose_labels() {
  return {{HeadKind::labels}, "choose among `labels`", "facebook/bart-large-mnli", true};
}

HeadNeed HeadNeed::to_tag() {
  return {{HeadKind::token_labels}, "tag spans", "dslim/bert-base-NER"};
}

HeadNeed HeadNeed::to_answer() {
  return {{HeadKind::span},
          "find an answer's span",
          "distilbert/distilbert-base-cased-distilled-squad"};
}

HeadNeed HeadNeed::of_logits(std::string_view task) {
  return {{HeadKind::next_token, HeadKind::masked_token, HeadKind::labels, HeadKind::token_labels,
           HeadKind::span},
          task,
          "openai-community/gpt2"};
}

void HeadNeed::require(const std::string& model, const HeadSpec& head,
                       const std::string& headless) const {
  constexpr std::array kDoes = {"only turns text into vectors",
                                "predicts the next token",
                                "fills in masked tokens",
                                "classifies texts",
                                "is a token-classification model (use tag)",
                                "is a question-answering model (use answer)"};
  if (std::ranges::count(kinds, head.kind) == 0) {
    fail(ErrorKind::unsupported, "{} {}, so it cannot {}; try the model {}", model,
         headless.empty() ? kDoes[static_cast<size_t>(head.kind)] : headless, task, suggestion);
  }
  if (!entailment || find_label(head, "entail")) return;
  fail(ErrorKind::unsupported,
       "{} has no label named entailment among {}, so it cannot {}; try the model {}, or if it is "
       "an NLI model, name its labels in config.json's id2label",
       model, quote(join(head.labels, ", ")), task, suggestion);
}

std::optional<int> find_label(const HeadSpec& head, std::string_view start) {
  const auto found = std::ranges::find_if(
      head.labels, [&](const std::string& label) { return ascii_lower(label).starts_with(start); });
  if (found == head.labels.end()) return std::nullopt;
  return static_cast<int>(found - head.labels.begin());
}

}  // namespace clearhead
