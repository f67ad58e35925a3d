#include "view/pattern_run.h"

#include <algorithm>

#include "base/error.h"
#include "generate/generator.h"
#include "loaded/prepared_input.h"

namespace clearhead::viewer {
namespace {

constexpr double kMaxPatternBytes = 2e9;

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
  const Lengths lengths =
      PreparedInput(engine, view_request_.text,
                    engine.fit(view_request_.truncate, Fit::Keep::start), target_)
          .lengths();

  RunOptions request = run_options(spec);
  double cells = 0;
  double visible_cells = 0;
  for (const AttentionKind kind : kinds_of(spec)) {
    if (options.attention_only && kind != options.kind.value_or(kind)) continue;
    const StackSpec& stack = stack_of(spec, kind);
    const std::vector<int> heads = within(options.heads, stack.shape.heads);
    if (heads.empty()) continue;
    for (const int layer : within(options.layers, stack.depth())) {
      const HookPoint point = attention_point(spec, kind, layer, Site::pattern);
      request.keep.push_back(at(point.name(), {.heads = heads}));
      const double rows = static_cast<double>(heads.size()) * lengths.positions(point);
      const int keys = lengths.keys(point);
      cells += rows * keys;
      visible_cells += rows * (kind == AttentionKind::decoder ? (keys + 1) / 2.0 : keys);
    }
  }
  if (admit) admit(visible_cells);
  if (cells * sizeof(float) > kMaxPatternBytes) {
    fail(ErrorKind::too_large,
         "the attention of {} tokens takes {}, but the viewer holds at most {}; shorten the text, "
         "or start the viewer with fewer layers, as in `layer=0,1`",
         std::max(lengths.tokens, lengths.source), format_bytes(cells * sizeof(float)),
         format_bytes(kMaxPatternBytes));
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

const Patterns& PatternRun::patterns(AttentionKind kind) const {
  if (patterns_.contains(kind)) return patterns_.at(kind);
  fail(ErrorKind::invalid_argument, "no {} attention was kept", name_of(kind));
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
