// The model's result, beside what it would be with no head switched off.
#include <algorithm>

#include "base/cosine.h"
#include "view/pattern_run.h"

namespace clearhead::viewer {
namespace {

constexpr size_t kOutcomeRows = 5;

/// Where the first mask token stands, if there is one.
std::optional<int> first_mask(const LoadedModel& engine, const std::vector<int>& ids) {
  const LoadedTokenizer* tokenizer = engine.tokenizer.get();
  if (engine.spec().head.kind != HeadKind::masked_token || tokenizer == nullptr)
    return std::nullopt;
  const auto found = std::ranges::find(ids, tokenizer->special("mask_token").value_or(-1));
  if (found == ids.end()) return std::nullopt;
  return static_cast<int>(found - ids.begin());
}

/// Likeliest first. A comparison with the unedited model needs every token.
std::vector<Candidate> rank_outputs(const Model& model, const PatternRun& pattern_run,
                                    bool edited) {
  const LoadedModel& engine = loaded(model);
  const Spec& spec = engine.spec();
  const ViewRequest& view_request = pattern_run.view_request();
  RunOptions options = pattern_run.run_options(spec);
  if (!edited) options.edits.clear();
  const int top = view_request.is_edited() ? spec.vocab : std::min<int>(kOutcomeRows, spec.vocab);
  if (spec.head.kind == HeadKind::next_token) {
    options.logits = Logits::last;
    const Array logits =
        edited ? pattern_run.run().logits : model.run(view_request.text, options).logits;
    return engine.likeliest(logits, top).front();
  }
  if (const std::optional<int> mask = first_mask(engine, pattern_run.run().ids)) {
    const PredictOptions request{top, view_request.truncate, {}, {*mask}, options.edits};
    return model.predict(view_request.text, request).predictions.front().candidates;
  }
  const std::vector<std::string>& names = spec.head.labels;
  const Classifications classified = model.classify(
      {view_request.text}, {.truncate = view_request.truncate, .edits = options.edits});
  std::vector<Candidate> ranked;
  for (const Label& label : classified.results.front()) {
    const auto id = static_cast<int>(std::ranges::find(names, label.label) - names.begin());
    ranked.push_back({id, label.label, label.score});
  }
  return ranked;
}

void write_ranking(Answer& out, const Model& model, const PatternRun& pattern_run) {
  const std::vector<Candidate> now = rank_outputs(model, pattern_run, true);
  const std::vector<Candidate> before = pattern_run.view_request().is_edited()
                                            ? rank_outputs(model, pattern_run, false)
                                            : std::vector<Candidate>{};
  std::vector<Candidate> shown(now.data(), now.data() + std::min(kOutcomeRows, now.size()));
  const auto find = [](const std::vector<Candidate>& among, int id) {
    return std::ranges::find(among, id, &Candidate::id);
  };
  // The old favourite stays in sight, however far it has fallen.
  if (!before.empty() && find(shown, before[0].id) == shown.end())
    shown.back() = *find(now, before[0].id);
  out.key("rows").objects(shown, [&](const Candidate& candidate) {
    out.field("token", candidate.token);
    out.field("prob", candidate.prob);
    if (!before.empty()) out.field("unedited", find(before, candidate.id)->prob);
  });
}

void write_output_text(Answer& out, const Model& model, const ViewRequest& view_request) {
  const auto written = [&](const Edits& edits) {
    return model
        .generate(view_request.text, {.seed = 0, .truncate = view_request.truncate, .edits = edits})
        .text;
  };
  out.field("text", written(view_request.edits(loaded(model).spec())));
  if (view_request.is_edited()) out.field("unedited", written({}));
}

/// One of an input's texts, as far as the other views read it.
std::string text_read(const LoadedModel& engine, const ViewRequest& view_request, int which) {
  const Input& input = view_request.text;
  const Prompt prompt = engine.prepare(input, engine.fit(view_request.truncate, Fit::Keep::start));
  if (prompt.dropped == 0) return which == 0 ? *input.text() : *input.second();
  std::optional<ByteRange> bytes;
  for (const EncodedToken& token : prompt.tokens) {
    if (token.text == which) bytes = {bytes.value_or(token.bytes).begin, token.bytes.end};
  }
  return std::string(bytes.value_or(ByteRange{}).in(prompt.text));
}

/// A tagger's spans, or a question's answers, which have no label.
std::vector<TaggedSpan> find_spans(const Model& model, const ViewRequest& view_request,
                                   const Edits& edits) {
  const LoadedModel& engine = loaded(model);
  const std::string text = text_read(engine, view_request, 0);
  const int window = engine.spec().context;
  if (engine.spec().head.kind == HeadKind::token_labels)
    return model.tag({text}, {.window = window, .edits = edits}).results.front();
  const AnswerSpans found = model.answer(
      text, {.context = text_read(engine, view_request, 1), .window = window, .edits = edits});
  std::vector<TaggedSpan> spans;
  spans.reserve(found.answers.size());
  for (const AnswerSpan& answer : found.answers)
    spans.push_back({.text = answer.text, .score = answer.score});
  return spans;
}

void write_spans(Answer& out, const Model& model, const ViewRequest& view_request) {
  const auto write = [&](const char* name, const Edits& edits) {
    out.key(name).objects(find_spans(model, view_request, edits), [&](const TaggedSpan& span) {
      out.field("label", span.label);
      out.field("token", span.text);
      out.field("prob", span.score);
    });
  };
  write("spans", view_request.edits(loaded(model).spec()));
  if (view_request.is_edited()) write("unedited", {});
}

/// A tagger reads one text, and a question needs its context.
bool gives_spans(const Spec& spec, const Input& input) {
  const HeadKind suits = input.second() != nullptr ? HeadKind::span : HeadKind::token_labels;
  return input.text() != nullptr && spec.head.kind == suits;
}

void write_vector_shift(Answer& out, const Model& model, const ViewRequest& view_request) {
  const auto embedded = [&](const Edits& edits) {
    return model.embed({view_request.text}, {.truncate = view_request.truncate, .edits = edits});
  };
  const Embeddings now = embedded(view_request.edits(loaded(model).spec()));
  out.numbers("vector", all_of(now.vectors));
  if (now.cut > 0) out.field("limit", now.limit);
  if (view_request.is_edited())
    out.field("cosine", cosine(all_of(now.vectors), all_of(embedded({}).vectors)));
}

}  // namespace

void write_outcome(Answer& out, const Model& model, const PatternRun& pattern_run) {
  const LoadedModel& engine = loaded(model);
  const Spec& spec = engine.spec();
  const bool writes = spec.encoder && spec.head.kind == HeadKind::next_token;
  if (writes && !pattern_run.view_request().target && model.has_tokenizer()) {
    out.field("kind", "text");
    write_output_text(out, model, pattern_run.view_request());
  } else if (spec.head.kind == HeadKind::labels) {
    out.field("kind", spec.head.label_scores == LabelScores::raw ? "scores" : "labels");
    out.field("position", pattern_run.prepared(engine).pooled_from());
    write_ranking(out, model, pattern_run);
  } else if (gives_spans(spec, pattern_run.view_request().text)) {
    out.field("kind", spec.head.kind == HeadKind::span ? "answers" : "tags");
    write_spans(out, model, pattern_run.view_request());
  } else if (spec.head.kind == HeadKind::next_token || first_mask(engine, pattern_run.run().ids)) {
    out.field("kind", spec.head.kind == HeadKind::next_token ? "next" : "mask");
    write_ranking(out, model, pattern_run);
  } else {
    out.field("kind", "vector");
    write_vector_shift(out, model, pattern_run.view_request());
  }
}

}  // namespace clearhead::viewer
