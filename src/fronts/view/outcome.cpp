// The model's result, beside what it would be with no head switched off.
#include <algorithm>

#include "base/cosine.h"
#include "view/study.h"

namespace clearhead::viewer {
namespace {

constexpr size_t kOutcomeRows = 5;

/// Where the first mask token stands, if there is one.
std::optional<int> first_mask(const Model::Impl& impl, const std::vector<int>& ids) {
  const Tokenizer::Impl* tokenizer = impl.tokenizer.get();
  if (impl.spec().head.kind != HeadKind::masked_token || tokenizer == nullptr) return std::nullopt;
  const auto found = std::ranges::find(ids, tokenizer->special("mask_token").value_or(-1));
  if (found == ids.end()) return std::nullopt;
  return static_cast<int>(found - ids.begin());
}

/// Every token or label, likeliest first.
std::vector<Candidate> rank_outputs(const Model& model, const Study& study, bool edited) {
  const Model::Impl& impl = Model::Impl::of(model);
  const Spec& spec = impl.spec();
  const Subject& subject = study.subject();
  RunOptions options = study.run_options(spec);
  if (!edited) options.edits.clear();
  if (spec.head.kind == HeadKind::next_token) {
    options.logits = Logits::last;
    const Array logits = edited ? study.run().logits : model.run(subject.text, options).logits;
    return impl.likeliest(logits, spec.vocab).front();
  }
  if (const std::optional<int> mask = first_mask(impl, study.run().ids)) {
    const PredictOptions request{spec.vocab, subject.truncate, {}, {*mask}, options.edits};
    return model.predict(subject.text, request).predictions.front().candidates;
  }
  const std::vector<std::string>& names = spec.head.labels;
  const Classifications classified =
      model.classify({subject.text}, {.truncate = subject.truncate, .edits = options.edits});
  std::vector<Candidate> ranked;
  for (const Label& label : classified.results.front()) {
    const auto id = static_cast<int>(std::ranges::find(names, label.label) - names.begin());
    ranked.push_back({id, label.label, label.score});
  }
  return ranked;
}

void write_ranking(Answer& out, const Model& model, const Study& study) {
  const std::vector<Candidate> now = rank_outputs(model, study, true);
  const std::vector<Candidate> before =
      study.subject().is_edited() ? rank_outputs(model, study, false) : std::vector<Candidate>{};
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

void write_output_text(Answer& out, const Model& model, const Subject& subject) {
  const auto written = [&](const Edits& edits) {
    return model.generate(subject.text, {.seed = 0, .truncate = subject.truncate, .edits = edits})
        .text;
  };
  out.field("text", written(subject.edits(Model::Impl::of(model).spec())));
  if (subject.is_edited()) out.field("unedited", written({}));
}

void write_vector_shift(Answer& out, const Model& model, const Subject& subject) {
  const auto embedded = [&](const Edits& edits) {
    return model.embed({subject.text}, {.truncate = subject.truncate, .edits = edits});
  };
  const Embeddings now = embedded(subject.edits(Model::Impl::of(model).spec()));
  out.numbers("vector", all_of(now.vectors));
  if (now.cut > 0) out.field("limit", now.limit);
  if (subject.is_edited())
    out.field("cosine", cosine(all_of(now.vectors), all_of(embedded({}).vectors)));
}

}  // namespace

void write_outcome(Answer& out, const Model& model, const Study& study) {
  const Model::Impl& impl = Model::Impl::of(model);
  const Spec& spec = impl.spec();
  if (spec.encoder && !study.subject().target && model.has_tokenizer()) {
    out.field("kind", "text");
    write_output_text(out, model, study.subject());
  } else if (spec.head.kind == HeadKind::labels) {
    out.field("kind", spec.head.label_scores == LabelScores::raw ? "scores" : "labels");
    write_ranking(out, model, study);
  } else if (spec.head.kind == HeadKind::next_token || first_mask(impl, study.run().ids)) {
    out.field("kind", spec.head.kind == HeadKind::next_token ? "next" : "mask");
    write_ranking(out, model, study);
  } else {
    out.field("kind", "vector");
    write_vector_shift(out, model, study.subject());
  }
}

}  // namespace clearhead::viewer
