#include "inspect/span_metric.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/string_util.h"
#include "inspect/metrics.h"
#include "loaded/answer_range.h"

namespace clearhead {
namespace {

/// One of the [position, 2] logits.
struct SpanLogit {
  int position;
  int column;
};

struct NamedSpan {
  std::string name;
  std::vector<SpanLogit> logits;
};

/// Finds what an answer or a foil names in one prompt.
class SpanFinder {
 public:
  SpanFinder(const LoadedModel& model, PreparedInput& input, std::optional<int> position)
      : model_(model),
        prompt_(input.prompt),
        range_(AnswerRange::of(model, prompt_)),
        logits_(2 * prompt_.ids.size()) {
    if (position) position_ = resolve_position(*position, prompt_.size());
    const Transformer& transformer = model.transformer;
    Context context(transformer.backend());
    const Sequence sequence = input.begin(context, prompt_.size());
    transformer.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
      transformer.backend().copy(transformer.logits(context, outputs.vectors),
                                 Tensor::dense(logits_.data(), prompt_.size(), 2));
    });
  }

  [[nodiscard]] const AnswerRange& range() const { return range_; }

  [[nodiscard]] NamedSpan own_answer() const {
    refuse_position();
    return both_ends(range_.rank(logits_).front());
  }

  [[nodiscard]] NamedSpan find(const Input& given, std::string_view role) const {
    const std::vector<std::string>& ends = model_.spec().head.labels;
    if (given.text() == nullptr || std::ranges::count(ends, *given.text()) > 0) {
      const int column = model_.output_id(given, role, prompt_, 0);
      const TokenSpan own = range_.rank(logits_).front();
      const int position = position_.value_or(column == kSpanStart ? own.first : own.last);
      return {ends[column], {{position, column}}};
    }
    refuse_position();
    // Of several occurrences, the one that the model likes best.
    const std::string_view words = trim(*given.text());
    for (const TokenSpan& span : range_.rank(logits_, static_cast<int>(words.size()) + 1)) {
      if (!words.empty() && text_of(span) == words) return both_ends(span);
    }
    fail(
        ErrorKind::invalid_argument,
        "the {} {} is no run of the context's tokens; copy its words exactly, or give start or end",
        role, quote(words));
  }

  [[nodiscard]] Candidate describe(const NamedSpan& span) const {
    double logprob = 0;
    for (const auto [position, column] : span.logits)
      logprob += range_.logprobs(logits_, column)[position];
    return {span.logits[0].position, span.name, static_cast<float>(std::exp(logprob))};
  }

 private:
  void refuse_position() const {
    if (position_)
      fail(ErrorKind::invalid_argument, "`position` needs `answer=start` or `answer=end`");
  }

  /// Empty if the model has no tokenizer.
  [[nodiscard]] std::string_view text_of(const TokenSpan& span) const {
    if (prompt_.tokens.empty()) return {};
    const uint32_t begin = prompt_.tokens[span.first].bytes.begin;
    return trim(
        ByteRange{begin, std::max(begin, prompt_.tokens[span.last].bytes.end)}.in(prompt_.text));
  }

  [[nodiscard]] NamedSpan both_ends(const TokenSpan& span) const {
    return {std::string(text_of(span)), {{span.first, kSpanStart}, {span.last, kSpanEnd}}};
  }

  const LoadedModel& model_;
  const Prompt& prompt_;
  AnswerRange range_;
  std::vector<float> logits_;
  std::optional<int> position_;
};

/// The gradient of log pₜ is [i = t] − pᵢ, down each end's column.
Metric span_logprob(const AnswerRange& range, const NamedSpan& span) {
  for (const SpanLogit& logit : span.logits) {
    if (range.contains(logit.position)) continue;
    fail(ErrorKind::invalid_argument,
         "position {} has no probability, as the context is at {} to {}; choose one of those",
         logit.position, range.first, range.first + range.count - 1);
  }
  return function_metric([range, ends = span.logits](const Array& logits, Array* gradient) {
    double sum = 0;
    for (const auto [position, column] : ends) {
      const std::vector<double> logprobs = range.logprobs({logits.data(), logits.size()}, column);
      sum += logprobs[position];
      for (int i = 0; gradient != nullptr && i < std::ssize(logprobs); ++i)
        gradient->data()[2 * i + column] =
            static_cast<float>((i == position ? 1 : 0) - std::exp(logprobs[i]));
    }
    return static_cast<float>(sum);
  });
}

}  // namespace

SpanMetric bind_span_metric(const LoadedModel& model, const Metric& metric, PreparedInput& input,
                            std::optional<int> position) {
  if (metric.kind != Metric::Kind::logit_diff && metric.kind != Metric::Kind::logprob) {
    fail(ErrorKind::unsupported,
         "a question's answer has no prob-diff or kl; measure logit-diff or logprob");
  }
  const SpanFinder finder(model, input, position);
  std::vector<NamedSpan> answers;
  answers.reserve(metric.answers.size());
  for (const Input& answer : metric.answers) answers.push_back(finder.find(answer, "answer"));
  if (answers.empty()) answers.push_back(finder.own_answer());
  const int rows = input.prompt.size();
  if (metric.kind == Metric::Kind::logprob) {
    return {
        make_objective(model.transformer, span_logprob(finder.range(), answers[0]), {}, {}, rows),
        finder.describe(answers[0])};
  }

  Array weights({static_cast<size_t>(rows), 2});
  const auto add = [&](const NamedSpan& span, float weight) {
    for (const auto [row, column] : span.logits) weights.data()[2 * row + column] += weight;
  };
  for (const NamedSpan& answer : answers) add(answer, 1 / static_cast<float>(answers.size()));
  for (const Input& foil : metric.foils)
    add(finder.find(foil, "foil"), -1 / static_cast<float>(metric.foils.size()));
  return {make_weighted_logits(weights), finder.describe(answers[0])};
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a unique_ptr in braces

}  // namespace clearhead
