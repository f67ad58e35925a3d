// The methods that ask a model about tokens: predict, score and generate.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/impl.h"
#include "base/error.h"
#include "generate/generator.h"
#include "generate/logprobs.h"
#include "generate/sampler.h"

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
  if (options.top < 1) {
    fail(ErrorKind::invalid_argument, "top is {}, but must be 1 or more", options.top);
  }
  const Transformer& model = impl_->transformer;
  const Prompt prompt = impl_->prepare(input, impl_->fit(options.truncate, Fit::Keep::end));
  const Sequence sequence{.ids = prompt.ids, .outputs = 1};
  Context context(model.backend());
  Distribution next;
  model.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
    next.compute(model, context, outputs.vectors);
  });

  std::vector<int> best;
  find_best(next.logits, options.top, best);
  Prediction prediction{.position = sequence.size()};
  for (const int id : best) {
    prediction.candidates.push_back(
        {id, impl_->label(id), std::exp(next.logits[id] - next.log_total)});
  }
  return {{prediction}, prompt.dropped};
}

Score Model::score(const Input& input, const ScoreOptions& options) const {
  const Transformer& model = impl_->transformer;
  const Window window = choose_window(options, config().context);
  Score result{.ids = impl_->prepare(input, {}).ids};
  model.check_ids(result.ids);
  result.tokens = impl_->labels(result.ids);
  result.logprobs = score_tokens(model, result.ids, window, options.on_progress);
  const double total = std::accumulate(result.logprobs.begin() + 1, result.logprobs.end(), 0.0);
  result.loss = result.ids.size() > 1 ? -total / static_cast<double>(result.ids.size() - 1) : NAN;
  result.perplexity = std::exp(result.loss);
  return result;
}

Generation Model::generate(const Input& input, const GenerateOptions& options) const {
  const int context = config().context;
  const auto settings_for = [&](size_t prompt_tokens) {
    return resolve_settings(impl_->generation_config, options, config().vocab,
                            static_cast<int>(prompt_tokens));
  };
  Prompt prompt = impl_->prepare(input, {});
  if (options.truncate && prompt.ids.size() >= static_cast<size_t>(context)) {
    // A prompt that has to be cut anyway gives up to half the context to the new tokens.
    const int room = std::min(settings_for(prompt.ids.size()).max_tokens, context / 2);
    prompt = impl_->prepare(input, {Fit::Keep::end, context - room});
  }
  GenerationJob job{prompt.ids, settings_for(prompt.ids.size()), nullptr, options.on_text};
  if (impl_->tokenizer || !options.stop.empty())
    job.tokenizer = &impl_->require_tokenizer().pipeline;
  Generation result = generate_tokens(impl_->transformer, job);
  result.dropped = prompt.dropped;
  return result;
}

}  // namespace clearhead
