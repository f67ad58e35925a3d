#include "view/stepwise_run.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/error.h"
#include "loaded/prepared_input.h"
#include "probes/capture.h"

namespace clearhead::viewer {
namespace {

/// Every head's weights are kept, and they grow as the square of this.
constexpr int kMostTokens = 256;

}  // namespace

StepwiseRun::StepwiseRun(const Model& model, ViewRequest view_request)
    : view_request_(std::move(view_request)),
      limit_(std::min(kMostTokens, loaded(model).spec().context)),
      cache_(loaded(model).transformer.make_cache()) {
  const LoadedModel& engine = loaded(model);
  engine.require_head(HeadNeed::to_generate());
  if (!can_step(engine.spec()))
    fail(ErrorKind::unsupported, "this view needs a model with a causal mask");
  if (!view_request_.truncate) require_length(engine, view_request_.text, limit_, "the text");
  const Fit fit{view_request_.truncate ? Fit::Keep::start : Fit::Keep::all, limit_};
  const PreparedInput input(engine, view_request_.text, fit, view_request_.target);
  prompt_ = input.prompt.ids;
  source_ids_ = input.source.ids;
  if (!engine.spec().encoder) return;
  const Probes probes = edits(engine);
  Context context(engine.transformer.backend());
  cross_kv_.emplace(
      engine.transformer.read_source(context, {.ids = source_ids_, .probes = probes}));
}

Probes StepwiseRun::edits(const LoadedModel& model) const {
  const auto source = static_cast<int>(source_ids_.size());
  Probes probes;
  model.add_edits(probes, view_request_.edits(model.spec()),
                  {{prompt_size(), source}, {limit_, source}});
  return probes;
}

void StepwiseRun::set_generated(const Model& model, std::span<const int> generated) {
  std::vector<int> wanted = prompt_;
  wanted.insert(wanted.end(), generated.begin(), generated.end());
  if (wanted == ids_ && !next_.logits.empty()) return;
  if (std::ssize(wanted) > limit_) {
    fail(ErrorKind::too_large, "that makes {} tokens, but this view takes at most {}",
         wanted.size(), limit_);
  }
  const Transformer& transformer = loaded(model).transformer;
  transformer.check(wanted);

  // The last token is run even if the cache has it, for its logits.
  const auto shared = static_cast<size_t>(std::ranges::mismatch(ids_, wanted).in1 - ids_.begin());
  const size_t reused = cache_.reusable(static_cast<int>(std::min(shared, wanted.size() - 1)),
                                        static_cast<int>(wanted.size()));
  ids_.resize(reused);
  rows_.resize(reused);
  next_ = {};
  cache_.set_length(static_cast<int>(reused));
  run_rest(loaded(model), wanted);
}

void StepwiseRun::run_rest(const LoadedModel& engine, const std::vector<int>& ids) {
  const Transformer& model = engine.transformer;
  const Spec& spec = model.spec();
  const Lengths lengths{static_cast<int>(ids.size()), static_cast<int>(source_ids_.size())};
  Where fresh{.positions = std::vector<int>(ids.size() - ids_.size())};
  std::iota(fresh.positions.begin(), fresh.positions.end(), cache_.length());

  Probes probes = edits(engine);
  std::deque<Capture> captures;
  const auto keep = [&](AttentionKind kind, int layer) {
    const HookPoint point = attention_point(spec, kind, layer, Site::pattern);
    probes.add(captures.emplace_back(Region(spec, point, fresh, lengths)));
    return captures.back().array();  // A copy shares the numbers that the run will write.
  };
  Row row{};
  for (int layer = 0; layer < spec.stack.depth(); ++layer) {
    row.self.push_back(keep(AttentionKind::decoder, layer));
    if (cross_kv_) row.cross.push_back(keep(AttentionKind::cross, layer));
  }

  cache_.reserve(lengths.tokens, limit_);
  const Sequence sequence{.ids = std::span(ids).subspan(ids_.size()),
                          .outputs = 1,
                          .cache = &cache_,
                          .probes = probes,
                          .source = cross_kv_ ? &*cross_kv_ : nullptr};
  Context context(model.backend());
  Distribution next;
  model.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
    next.compute(model, context, outputs.vectors);
  });
  for (; row.query < fresh.positions.size(); ++row.query) rows_.push_back(row);
  ids_ = ids;
  next_ = std::move(next);
}

std::vector<float> StepwiseRun::pattern(AttentionKind kind, int layer, int head) const {
  const bool cross = kind == AttentionKind::cross;
  const size_t keys = cross ? source_ids_.size() : ids_.size();
  std::vector<float> weights(rows_.size() * keys, NAN);
  for (size_t query = 0; query < rows_.size(); ++query) {
    const Row& row = rows_[query];
    const Array& kept = (cross ? row.cross : row.self)[layer];
    std::copy_n(row_of(kept, head * kept.shape()[1] + row.query).begin(), cross ? keys : query + 1,
                weights.data() + query * keys);
  }
  return weights;
}

}  // namespace clearhead::viewer
