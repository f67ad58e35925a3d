#include "inspect/stepper.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/error.h"
#include "probes/capture.h"

namespace clearhead {

Stepper::Stepper(const LoadedModel& engine, const PreparedInput& input, Edits edits, int limit)
    : edits_(std::move(edits)),
      limit_(limit),
      prompt_(input.prompt.ids),
      source_ids_(input.source.ids),
      cache_(engine.transformer.make_cache()) {
  if (!engine.spec().encoder) return;
  const Probes probes = make_probes(engine);
  Context context(engine.transformer.backend());
  cross_kv_.emplace(
      engine.transformer.read_source(context, {.ids = source_ids_, .probes = probes}));
}

Probes Stepper::make_probes(const LoadedModel& model) const {
  const auto source = static_cast<int>(source_ids_.size());
  Probes probes;
  model.add_edits(probes, edits_, {{prompt_size(), source}, {limit_, source}});
  return probes;
}

void Stepper::set_generated(const LoadedModel& engine, std::span<const int> generated) {
  std::vector<int> wanted = prompt_;
  wanted.insert(wanted.end(), generated.begin(), generated.end());
  if (wanted == ids_ && !next_.logits.empty()) return;
  if (std::ssize(wanted) > limit_) {
    fail(ErrorKind::too_large, "that makes {} tokens, but this view takes at most {}",
         wanted.size(), limit_);
  }
  const Transformer& transformer = engine.transformer;
  transformer.check(wanted);

  // The last token is run even if the cache has it, for its logits.
  const auto shared = static_cast<size_t>(std::ranges::mismatch(ids_, wanted).in1 - ids_.begin());
  const size_t reused = cache_.reusable(static_cast<int>(std::min(shared, wanted.size() - 1)),
                                        static_cast<int>(wanted.size()));
  ids_.resize(reused);
  rows_.resize(reused);
  next_ = {};
  cache_.set_length(static_cast<int>(reused));
  run_rest(engine, wanted);
}

void Stepper::run_rest(const LoadedModel& engine, const std::vector<int>& ids) {
  const Transformer& model = engine.transformer;
  const Spec& spec = model.spec();
  const Lengths lengths{static_cast<int>(ids.size()), static_cast<int>(source_ids_.size())};
  Where fresh{.positions = std::vector<int>(ids.size() - ids_.size())};
  std::iota(fresh.positions.begin(), fresh.positions.end(), cache_.length());

  Probes probes = make_probes(engine);
  std::deque<Capture> captures;
  const auto keep = [&](Module module, int layer) {
    const HookPoint point{layer, module, Site::pattern, spec.stack.side};
    probes.add(captures.emplace_back(Region(spec, point, fresh, lengths)));
    return captures.back().array();  // A copy shares the numbers that the run will write.
  };
  Row row{};
  for (int layer = 0; layer < spec.stack.depth(); ++layer) {
    row.self.push_back(keep(Module::attn, layer));
    if (cross_kv_) row.cross.push_back(keep(Module::cross_attn, layer));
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

std::vector<float> Stepper::pattern(AttentionKind kind, int layer, int head) const {
  const bool cross = kind == AttentionKind::cross;
  const size_t keys = cross ? source_ids_.size() : ids_.size();
  std::vector<float> weights(rows_.size() * keys, NAN);
  for (size_t query = 0; query < rows_.size(); ++query) {
    const Row& row = rows_[query];
    const Array& kept = (cross ? row.cross : row.self)[layer];
    std::copy_n(kept.data() + (head * kept.shape()[1] + row.query) * kept.shape()[2],
                cross ? keys : query + 1, weights.data() + query * keys);
  }
  return weights;
}

}  // namespace clearhead
