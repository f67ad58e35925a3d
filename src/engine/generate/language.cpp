// The methods that ask a model about tokens: predict and score.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "generate/logprobs.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

Window choose_window(const ScoreOptions& options, int context) {
  const int size = options.window.value_or(context);
  if (size < 2 || size > context) {
    fail(ErrorKind::invalid_argument, "the window is {}, but must be from 2 to {}", size, context);
  }
  const int stride = options.stride.value_or(size / 2);
  if (stride < 1 || stride >= size) {
    fail(ErrorKind::invalid_argument, "the stride is {}, but must be from 1 to {}", stride,
         size - 1);
  }
  return {size, stride};
}

}  // namespace

Predictions Model::predict(const Input& input, const PredictOptions& options) const {
  impl_->require_head(HeadNeed::to_predict());
  if (options.top < 1)
    fail(ErrorKind::invalid_argument, "top is {}, but must be 1 or more", options.top);
  if (!options.positions.empty()) {
    impl_->require_head({HeadKind::masked_token}, "fill in a position",
                        "google-bert/bert-base-uncased");
  }
  const Transformer& model = impl_->transformer;
  const bool masked = model.spec().head.kind == HeadKind::masked_token;
  PreparedInput prepared(*impl_, input,
                         impl_->fit(options.truncate, masked ? Fit::Keep::start : Fit::Keep::end),
                         options.target);
  impl_->begin_if_empty(prepared.prompt);
  const int size = prepared.prompt.size();
  const std::vector<int> positions =
      masked ? impl_->masked_positions(prepared.prompt, options.positions) : std::vector{size};

  prepared.edit(options.edits);
  Predictions result{.dropped = prepared.dropped()};
  Context context(model.backend());
  Distribution distribution;
  const Sequence sequence = prepared.begin(context, masked ? size : 1);
  model.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
    for (const int position : positions) {
      distribution.compute(model, context, outputs.vectors.slice_rows(masked ? position : 0, 1));
      result.predictions.push_back({position, impl_->likeliest(distribution, options.top)});
    }
  });
  return result;
}

Score Model::score(const Input& input, const ScoreOptions& options) const {
  impl_->require_head(HeadNeed::to_score());
  const Transformer& model = impl_->transformer;
  const bool has_encoder = model.spec().encoder.has_value();
  if (has_encoder && !options.target) {
    fail(ErrorKind::invalid_argument, "{} scores a target given the text; add `target`",
         origin().model);
  }
  const Window window = choose_window(options, config().context);
  PreparedInput prepared(
      *impl_, input,
      has_encoder ? impl_->fit(options.truncate, Fit::Keep::start) : Fit{Fit::Keep::any_length},
      options.target, true);
  Score result{.ids = prepared.prompt.ids, .dropped = prepared.dropped()};
  model.check_ids(result.ids);
  result.tokens = impl_->labels(result.ids);
  for (const Edit& edit : options.edits) {
    if (prepared.prompt.size() <= window.size || !depends_on_position(edit)) continue;
    fail(ErrorKind::invalid_argument,
         "the edit of {} depends on position, so the text must fit one window of {} tokens",
         edit.hook.name, window.size);
  }
  prepared.edit(options.edits);
  Context context(model.backend());
  result.logprobs = score_tokens(model, prepared.begin(context, 0), window, options.on_progress);

  const double total = std::accumulate(result.logprobs.begin() + 1, result.logprobs.end(), 0.0);
  result.loss = result.ids.size() > 1 ? -total / static_cast<double>(result.ids.size() - 1) : NAN;
  result.perplexity = std::exp(result.loss);
  return result;
}

}  // namespace clearhead
