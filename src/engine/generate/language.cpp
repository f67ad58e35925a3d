// The methods that ask a model about tokens: predict, score and generate.
#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/error.h"
#include "base/system.h"
#include "generate/generator.h"
#include "generate/logprobs.h"
#include "generate/sampler.h"
#include "loaded/prepared_input.h"
#include "probes/capture.h"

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

bool depends_on_position(const Edit& edit) {
  return !edit.hook.where.positions.empty() || edit.value.shape().size() > 1;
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

Generation Model::generate(const Input& input, const GenerateOptions& options) const {
  impl_->require_head(HeadNeed::to_generate());
  const Transformer& model = impl_->transformer;
  const bool has_encoder = model.spec().encoder.has_value();
  const int limit = config().context;
  const auto settings_for = [&](int prompt_tokens) {
    return resolve_settings(impl_->generation_config, options, config().vocab, prompt_tokens);
  };

  PreparedInput prepared(*impl_, input, impl_->fit(options.truncate, Fit::Keep::end));
  impl_->begin_if_empty(prepared.prompt);
  if (has_encoder) prepared.prompt.ids.resize(1);  // A forced first token counts as generated.
  if (options.truncate && prepared.prompt.size() >= limit) {
    // A prompt that has to be cut anyway gives up to half the context to the new tokens.
    const int room = std::min(settings_for(limit + prepared.dropped()).max_tokens, limit / 2);
    prepared.prompt = impl_->prepare(input, {Fit::Keep::end, limit - room});
  }

  GenerationJob job{prepared.prompt.ids, settings_for(prepared.prompt.size()), nullptr,
                    options.on_text, has_encoder};
  if (impl_->tokenizer.get() != nullptr || !options.stop.empty())
    job.tokenizer = &impl_->require_tokenizer().target();
  if (!options.keep.empty() && job.settings.beams.count > 1) {
    fail(ErrorKind::invalid_argument,
         "a beam search runs many texts, so it cannot keep hook points; set beams to 1");
  }
  job.settings.slide = options.slide;
  if (options.slide &&
      (!options.keep.empty() || std::ranges::any_of(options.edits, depends_on_position) ||
       job.settings.beams.count > 1 || has_encoder)) {
    fail(ErrorKind::invalid_argument,
         "sliding needs a decoder, and goes with neither beams, `keep`, nor edits that depend on "
         "position");
  }
  model.check(job.prompt);
  Lengths most = prepared.lengths();
  most.tokens += std::max(std::min(job.settings.max_tokens, limit - most.tokens) - 1, 0);
  const Extent extent(prepared.lengths(), most);
  prepared.probes.add_edits(model.spec(), options.edits, extent);
  const std::vector<Region> regions = resolve_regions(model.spec(), options.keep, extent);
  require_memory(2 * sizeof(float) * count_floats(regions), "what is kept",
                 "keep less, or lower max_tokens");
  std::deque<Capture> captures;
  for (const Region& region : regions) prepared.probes.add(captures.emplace_back(region));

  Context context(model.backend());
  const Sequence start = prepared.begin(context, 1);
  job.source = start.source;
  job.probes = start.probes;
  KvCache cache = model.make_cache();
  Generation result = generate_tokens(model, job, cache);
  for (const Capture& capture : captures) {
    result.kept[capture.point().name()] = capture.trimmed({cache.length(), most.source});
  }
  if (has_encoder) result.prompt_tokens = prepared.source.size();
  result.dropped = prepared.dropped();
  return result;
}

}  // namespace clearhead
