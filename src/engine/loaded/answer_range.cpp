#include "loaded/answer_range.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace clearhead {

AnswerRange AnswerRange::of(const LoadedModel& model, const Prompt& prompt) {
  const Encoding& tokens = prompt.tokens;
  const LoadedTokenizer* tokenizer = model.tokenizer.get();
  const bool has_cls = tokenizer != nullptr && !prompt.ids.empty() &&
                       prompt.ids[0] == tokenizer->special("cls_token");
  const auto first = std::ranges::find(tokens, 1, &EncodedToken::text);
  if (first != tokens.end()) {
    return {static_cast<int>(first - tokens.begin()),
            static_cast<int>(std::ranges::count(tokens, 1, &EncodedToken::text)), has_cls};
  }
  if (prompt.from_ids) return {0, prompt.size(), has_cls};
  fail(ErrorKind::invalid_argument,
       "{} finds its answer in a context; give the question as the text, and the context as `pair`",
       model.info.origin.model);
}

std::vector<double> AnswerRange::logprobs(std::span<const float> logits, int column) const {
  std::vector<double> values(logits.size() / 2, -std::numeric_limits<double>::infinity());
  for (int position = 0; position < std::ssize(values); ++position) {
    if (!contains(position)) continue;
    require_finite(logits[2 * position + column]);
    values[position] = logits[2 * position + column];
  }
  const double largest = std::ranges::max(values);
  double total = 0;
  for (const double value : values) total += std::exp(value - largest);
  const double log_total = largest + std::log(total);
  for (double& value : values) value -= log_total;
  return values;
}

std::vector<TokenSpan> AnswerRange::rank(std::span<const float> logits, int max_tokens) const {
  const std::vector<double> starts = logprobs(logits, kSpanStart);
  const std::vector<double> ends = logprobs(logits, kSpanEnd);
  std::vector<TokenSpan> spans;
  for (int start = first; start < first + count; ++start) {
    for (int end = start; end < first + count && end - start < max_tokens; ++end)
      spans.push_back({start, end, starts[start] + ends[end]});
  }
  std::ranges::stable_sort(spans, std::greater(), &TokenSpan::logprob);
  return spans;
}

}  // namespace clearhead
