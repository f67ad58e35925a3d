#include "embed/classify.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace clearhead {
namespace {

struct ClassifierCase {
  std::vector<int> ids;
  std::vector<int> types;
  bool cut = false;
  Probes probes;
};

ClassifierCase prepare_case(const LoadedModel& impl, const Input& input, size_t index,
                            const ClassifyOptions& options, Fit fit) {
  const auto as_case = [](Prompt prompt) -> ClassifierCase {
    return {
        .ids = std::move(prompt.ids), .types = std::move(prompt.types), .cut = prompt.dropped > 0};
  };
  if (!options.query && options.pairs.empty())
    return as_case(impl.prepare(input, {fit.keep, fit.limit, false}));
  if (input.text() == nullptr || input.second() != nullptr)
    fail(ErrorKind::invalid_argument, "a pair is made of two texts, not ids");
  if (options.query) return as_case(prepare_two_texts(impl, *options.query, *input.text(), fit));
  const std::string& second = options.pairs[options.pairs.size() == 1 ? 0 : index];
  return as_case(prepare_two_texts(impl, *input.text(), second, fit));
}

}  // namespace

std::vector<Label> rank_labels(const HeadSpec& head, const Distribution& distribution) {
  std::vector<Label> labels;
  for (size_t i = 0; i < head.labels.size(); ++i) {
    const float logit = distribution.logits[i];
    float score = logit;
    if (head.label_scores == LabelScores::softmax) score = std::exp(logit - distribution.log_total);
    if (head.label_scores == LabelScores::sigmoid) score = 1 / (1 + std::exp(-logit));
    labels.push_back({head.labels[i], score, logit});
  }
  std::ranges::stable_sort(labels, std::greater(), &Label::logit);
  return labels;
}

Classifications Model::classify(const std::vector<Input>& inputs,
                                const ClassifyOptions& options) const {
  impl_->require_head(HeadNeed::to_classify());
  if (options.query && !options.pairs.empty())
    fail(ErrorKind::invalid_argument, "give a query or pairs, not both");
  if (options.pairs.size() > 1 && options.pairs.size() != inputs.size()) {
    fail(ErrorKind::invalid_argument, "there are {} texts, but {} to pair them with", inputs.size(),
         options.pairs.size());
  }
  const Transformer& model = impl_->transformer;
  const Fit fit = impl_->classifier_limit ? Fit{Fit::Keep::start, *impl_->classifier_limit}
                                          : impl_->fit(options.truncate, Fit::Keep::start);
  Classifications result{.results = std::vector<std::vector<Label>>(inputs.size()),
                         .limit = fit.limit};
  std::vector<ClassifierCase> cases(inputs.size());
  std::vector<Sequence> batch;
  for (size_t i = 0; i < inputs.size(); ++i) {
    blame_input(i, inputs.size(), [&] {
      cases[i] = prepare_case(*impl_, inputs[i], i, options, fit);
      model.check(cases[i].ids);
      impl_->add_edits(cases[i].probes, options.edits,
                       Lengths{static_cast<int>(cases[i].ids.size())});
    });
    result.cut += cases[i].cut ? 1 : 0;
    batch.push_back({.ids = cases[i].ids,
                     .outputs = static_cast<int>(cases[i].ids.size()),
                     .probes = cases[i].probes,
                     .types = cases[i].types});
  }

  Context context(model.backend());
  Distribution distribution;
  model.run(context, batch, [&](const Transformer::Outputs& outputs) {
    distribution.compute(model, context, outputs.vectors.slice_rows(0, 1));
    result.results[outputs.sequence] = rank_labels(model.spec().head, distribution);
    if (options.on_progress)
      options.on_progress({"classifying", outputs.sequence + 1, inputs.size()});
  });
  return result;
}

}  // namespace clearhead
