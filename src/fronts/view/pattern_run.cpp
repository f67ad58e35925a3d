#include "view/pattern_run.h"

#include <algorithm>

#include "base/error.h"
#include "generate/generator.h"
#include "view/token_trace.h"

namespace clearhead::viewer {
namespace {

#ifdef __wasm__
constexpr double kWholeBytes = 50e6;  // A tab has little memory.
constexpr const char* kOrFewerLayers = "";
#else
constexpr double kWholeBytes = 2e9;
constexpr const char* kOrFewerLayers = ", or start the viewer with fewer layers, as in `layer=0,1`";
#endif
/// The page draws one whole head, so no sampling helps beyond this.
constexpr int kLongestSampled = 4096;
/// A trace holds every key and value.
constexpr int kLongestTraced = 128;

/// The last query of each band of the overview.
std::vector<int> sampled_queries(int count) {
  const int bands = std::min(count, Patterns::kThumbnailCells);
  std::vector<int> queries;
  for (int band = 1; band <= bands; ++band) queries.push_back(band * count / bands - 1);
  return queries;
}

/// Those of the chosen layers or heads that a stack has. An encoder and a decoder may differ.
std::vector<int> within(const std::vector<int>& chosen, int count) {
  std::vector<int> kept;
  for (int index = 0; index < count; ++index) {
    if (chosen.empty() || std::ranges::count(chosen, index) > 0) kept.push_back(index);
  }
  return kept;
}

}  // namespace

PatternRun::PatternRun(const Model& model, ViewRequest view_request, const ViewOptions& options,
                       const std::function<void(double)>& admit)
    : view_request_(std::move(view_request)), target_(view_request_.target) {
  const LoadedModel& engine = loaded(model);
  const Spec& spec = engine.spec();
  if (!view_request_.truncate) require_length(engine, view_request_.text, spec.context, "the text");
  const bool encoder_only = options.attention_only && options.kind == AttentionKind::encoder;
  if (spec.encoder && !target_ && !encoder_only)
    target_ =
        own_target(model, view_request_.text, view_request_.truncate, view_request_.edits(spec));
  const Lengths lengths = prepared(engine).lengths();

  double cells = 0;
  double visible_cells = 0;
  for (const AttentionKind kind : kinds_of(spec)) {
    if (options.attention_only && kind != options.kind.value_or(kind)) continue;
    const StackSpec& stack = stack_of(spec, kind);
    const std::vector<int> heads = within(options.heads, stack.shape.heads);
    if (heads.empty()) continue;
    for (const int layer : within(options.layers, stack.depth())) {
      const HookPoint point = attention_point(spec, kind, layer, Site::pattern);
      hooks_[kind].push_back(at(point.name(), {.heads = heads}));
      const double rows = static_cast<double>(heads.size()) * lengths.positions(point);
      const int keys = lengths.keys(point);
      cells += rows * keys;
      visible_cells += rows * (kind == AttentionKind::decoder ? (keys + 1) / 2.0 : keys);
    }
  }
  if (admit) admit(visible_cells);
  const int tokens = std::max(lengths.tokens, lengths.source);
  is_whole_ = cells * sizeof(float) <= kWholeBytes;
  if (!is_whole_ && (admit || tokens > kLongestSampled)) {
    fail(ErrorKind::too_large,
         "the attention of {} tokens takes {}, but the viewer holds at most {}; shorten the text{}",
         tokens, format_bytes(cells * sizeof(float)), format_bytes(kWholeBytes), kOrFewerLayers);
  }

  RunOptions request = run_options(spec);
  for (const auto& [kind, hooks] : hooks_) {
    const int queries = lengths.positions(attention_point(spec, kind, 0, Site::pattern));
    for (Hook hook : hooks) {
      if (!is_whole_) hook.where.positions = sampled_queries(queries);
      request.keep.push_back(std::move(hook));
    }
  }
  // A new text is first drawn for its last token, so one run serves every view of it.
  if (tokens <= kLongestTraced && options.layers.empty() && options.heads.empty() && is_whole_ &&
      !options.attention_only) {
    traced_.emplace(kinds_of(spec).back(), lengths.tokens - 1);
    for (Hook& hook : trace_hooks(spec, traced_->first, traced_->second))
      request.keep.push_back(std::move(hook));
  }
  if (spec.head.kind == HeadKind::next_token) request.logits = Logits::last;
  run_ = model.run(view_request_.text, request);
  patterns_ = Patterns::of(run_, kinds_of(spec).front());
}

RunOptions PatternRun::run_options(const Spec& spec) const {
  return {.logits = Logits::none,
          .truncate = view_request_.truncate,
          .target = target_,
          .edits = view_request_.edits(spec)};
}

PreparedInput PatternRun::prepared(const LoadedModel& engine) const {
  return {engine, view_request_.text, engine.fit(view_request_.truncate, Fit::Keep::start),
          target_};
}

const Patterns& PatternRun::patterns(AttentionKind kind) const {
  if (patterns_.contains(kind)) return patterns_.at(kind);
  fail(ErrorKind::invalid_argument, "no {} attention was kept", name_of(kind));
}

Patterns PatternRun::of_head(const Model& model, AttentionKind kind, int layer, int head) const {
  if (is_whole_) return patterns(kind);
  const HookPoint point = attention_point(loaded(model).spec(), kind, layer, Site::pattern);
  return run_again(model, kind, {at(point.name(), {.heads = {head}})});
}

Patterns PatternRun::of_query(const Model& model, AttentionKind kind, int query) const {
  const Patterns& kept = patterns(kind);
  if (is_whole_ || std::ranges::count(sampled_queries(kept.queries()), query) > 0) return kept;
  std::vector<Hook> hooks = hooks_.at(kind);
  for (Hook& hook : hooks) hook.where.positions = {query};
  return run_again(model, kind, std::move(hooks));
}

Patterns PatternRun::run_again(const Model& model, AttentionKind kind,
                               std::vector<Hook> keep) const {
  RunOptions options = run_options(loaded(model).spec());
  options.keep = std::move(keep);
  return Patterns::of(model.run(view_request_.text, options), kind).at(kind);
}

void describe_patterns(Answer& out, const std::map<AttentionKind, Patterns>& patterns,
                       const Run& run) {
  out.field("tokens", run.tokens);
  out.field("dropped", run.dropped);
  out.key("stacks").objects(patterns, [&](const auto& entry) {
    out.field("kind", name_of(entry.first));
    entry.second.describe(out);
  });
}

}  // namespace clearhead::viewer
