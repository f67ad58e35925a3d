// Extractive question answering: the likeliest spans of a context, over all of its windows.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/string_util.h"
#include "embed/windows.h"
#include "embed/worded_text.h"
#include "loaded/answer_range.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

/// A long question widens the usual window, so that it keeps half of it for the context.
int answer_window(const LoadedModel& model, const AnswerOptions& options, int reserved) {
  constexpr int kSquadWindow = 384;
  const int limit = window_limit(model, options.window);
  if (options.window) return limit;
  if (reserved < limit) return std::min(limit, std::max(kSquadWindow, reserved + kSquadWindow / 2));
  fail(
      ErrorKind::too_large,
      "the question takes {} of the model's {} tokens, and leaves none for the context; shorten it",
      reserved, limit);
}

/// Each place in the context, with its best log-probability. Spans of tokens may widen to the same
/// words, and windows may find the same span.
class AnswerPlaces {
 public:
  void add(ByteRange bytes, double logprob) {
    double& best = logprobs_.try_emplace({bytes.begin, bytes.end}, logprob).first->second;
    best = std::max(best, logprob);
  }
  void add(const AnswerPlaces& others) {
    for (const auto& [place, logprob] : others.logprobs_) add({place.first, place.second}, logprob);
  }
  [[nodiscard]] int size() const { return static_cast<int>(logprobs_.size()); }

  [[nodiscard]] std::vector<AnswerSpan> best(int top, std::string_view context) const {
    std::vector<std::pair<Place, double>> ranked(logprobs_.begin(), logprobs_.end());
    std::ranges::stable_sort(ranked, std::greater(),
                             [](const auto& entry) { return entry.second; });
    ranked.resize(std::min(top, size()));
    CharacterCounter counter(context);
    std::vector<AnswerSpan> answers;
    for (const auto& [place, logprob] : ranked) {
      answers.push_back({.score = static_cast<float>(std::exp(logprob))});
      counter.place({place.first, place.second}, answers.back());
    }
    return answers;
  }

 private:
  using Place = std::pair<uint32_t, uint32_t>;
  std::map<Place, double> logprobs_;
};

}  // namespace

AnswerSpans Model::answer(const std::string& question, const AnswerOptions& options) const {
  impl_->require_head(HeadNeed::to_answer());
  if (options.top < 1 || options.max_tokens < 1)
    fail(ErrorKind::invalid_argument, "`top` and `max_tokens` must be 1 or more");
  require_utf8(question, "the question");
  require_utf8(options.context, "the context");
  const auto is_blank = [](std::string_view text) {
    return skip_white_space(text, 0) == text.size();
  };
  const Encoding asked = impl_->require_tokenizer().pipeline().encode(question, impl_->heartbeat);
  if (asked.empty() || is_blank(question))
    fail(ErrorKind::invalid_argument, "the question is empty; ask one");
  const WordedText context(*impl_, options.context, WordedText::Words::pre_tokenized);
  if (context.size() == 0 || is_blank(options.context))
    fail(ErrorKind::invalid_argument, "the context is empty; give the text that holds the answer");
  if (!context.warn_of_separate_accents(*impl_))
    (void)WordedText(*impl_, question, WordedText::Words::pre_tokenized)
        .warn_of_separate_accents(*impl_);
  const int reserved = frame_pair(*impl_, asked, {}).size();
  const std::vector<TextWindow> windows = slide_window(
      context.size(), answer_window(*impl_, options, reserved), reserved, options.overlap);

  const auto make = [&](size_t i) {
    Prompt prompt = frame_pair(*impl_, asked, context.tokens(windows[i].first, windows[i].count));
    if (!options.allow_empty || AnswerRange::of(*impl_, prompt).has_cls) return prompt;
    fail(ErrorKind::unsupported,
         "{} has no CLS token to stand for \"no answer\"; leave out `allow_empty`", origin().model);
  };
  AnswerPlaces places;
  double no_answer = 0;  // The least of the windows', as most hold no answer even if one does.
  const auto take = [&](size_t i, const Prompt& prompt, std::span<const float> logits) {
    const AnswerRange range = AnswerRange::of(*impl_, prompt);
    const int shift = windows[i].first - range.first;
    AnswerPlaces own;
    for (const TokenSpan& span : range.rank(logits, options.max_tokens)) {
      const ByteRange bytes = context.words_of(span.first + shift, span.last + shift);
      if (bytes.end > bytes.begin) own.add(bytes, span.logprob);
      if (own.size() == options.top) break;
    }
    places.add(own);
    no_answer = std::min(
        no_answer, range.logprobs(logits, kSpanStart)[0] + range.logprobs(logits, kSpanEnd)[0]);
  };
  read_windows(*impl_, windows.size(), options.edits, options.on_progress, make, take);
  if (options.allow_empty) places.add({}, no_answer);
  return {places.best(options.top, options.context)};
}

}  // namespace clearhead
