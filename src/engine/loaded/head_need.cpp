#include "loaded/head_need.h"

#include <algorithm>
#include <array>

#include "base/error.h"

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

void HeadNeed::require(const std::string& model, HeadKind head, const std::string& headless) const {
  constexpr std::array kDoes = {"only turns text into vectors", "predicts the next token",
                                "fills in masked tokens", "classifies texts"};
  if (std::ranges::count(kinds, head) > 0) return;
  fail(ErrorKind::unsupported, "{} {}, so it cannot {}; try the model {}", model,
       headless.empty() ? kDoes[static_cast<size_t>(head)] : headless, task, suggestion);
}

}  // namespace clearhead
