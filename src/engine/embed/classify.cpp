#include "embed/classify.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/error.h"
#include "embed/zero_shot.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

/// One run of the model. There may be millions, so it keeps no more than that needs.
struct ClassifierCase {
  ClassifierCase(const LoadedModel& model, const Input& input, Fit fit, const Edits& edits) {
    PreparedInput prepared(model, input, fit);
    model.check(prepared.prompt.ids);
    outputs = prepared.prompt.size() - prepared.pooled_from();
    cut = prepared.dropped() > 0;
    model.add_edits(probes, edits, prepared.extent());
    source = std::move(prepared.source.ids);
    ids = std::move(prepared.prompt.ids);
    types = std::move(prepared.prompt.types);
  }

  std::vector<int> source;
  std::vector<int> ids;
  std::vector<int> types;
  int outputs = 0;
  bool cut = false;
  Probes probes;
};

/// What the model reads for one input: the input itself, or a pair for each second text.
std::vector<Input> readings_of(const Input& input, size_t index, const ClassifyOptions& options,
                               const std::optional<ZeroShot>& zero_shot) {
  if (!options.query && options.pairs.empty() && !zero_shot) return {input};
  if (input.text() == nullptr || input.second() != nullptr)
    fail(ErrorKind::invalid_argument, "{}",
         zero_shot ? "`labels` needs one text, not ids or a pair"
                   : "a pair is made of two texts, not ids");
  const std::string& text = *input.text();
  if (options.query) return {Input::pair(*options.query, text)};
  if (!zero_shot) return {Input::pair(text, options.pairs[options.pairs.size() == 1 ? 0 : index])};
  std::vector<Input> pairs;
  for (const std::string& claim : zero_shot->hypotheses())
    pairs.push_back(Input::pair(text, claim));
  return pairs;
}

/// Reports each case's logits, in order.
void run_cases(const Transformer& model, const std::deque<ClassifierCase>& cases,
               FunctionRef<void(size_t, const Distribution&)> report) {
  // Each source's keys and values are large, so an encoder-decoder's cases go a few at a time.
  const size_t group = model.spec().encoder ? 8 : cases.size();
  Context context(model.backend());
  Distribution distribution;
  for (size_t first = 0; first < cases.size(); first += group) {
    std::deque<KvCache> sources;
    std::vector<Sequence> batch;
    for (size_t i = first; i < std::min(cases.size(), first + group); ++i) {
      const ClassifierCase& own = cases[i];
      batch.push_back(
          {.ids = own.ids, .outputs = own.outputs, .probes = own.probes, .types = own.types});
      if (!model.spec().encoder) continue;
      batch.back().source = &sources.emplace_back(
          model.read_source(context, {.ids = own.source, .probes = own.probes}));
    }
    model.run(context, batch, [&](const Transformer::Outputs& outputs) {
      distribution.compute(model, context, model.pool(context, outputs.vectors));
      report(first + outputs.sequence, distribution);
    });
  }
}

void check_second_texts(const ClassifyOptions& options, size_t inputs) {
  if (options.query && !options.pairs.empty())
    fail(ErrorKind::invalid_argument, "give a query or pairs, not both");
  if (options.pairs.size() > 1 && options.pairs.size() != inputs) {
    fail(ErrorKind::invalid_argument, "there are {} texts, but {} to pair them with", inputs,
         options.pairs.size());
  }
  if (options.labels.empty() && (options.hypothesis_template || options.multi_label))
    fail(ErrorKind::invalid_argument, "`hypothesis_template` and `multi_label` need `labels`");
  if (!options.labels.empty() && (options.query || !options.pairs.empty())) {
    fail(ErrorKind::invalid_argument,
         "`labels` pairs each text with a hypothesis; leave out `query` and `pair`");
  }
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
  const HeadSpec& head = impl_->spec().head;
  impl_->require_head(options.labels.empty() ? HeadNeed::to_classify()
                                             : HeadNeed::to_choose_labels());
  check_second_texts(options, inputs.size());
  std::optional<ZeroShot> zero_shot;
  if (!options.labels.empty()) zero_shot.emplace(head, options);
  Fit fit = impl_->classifier_limit ? Fit{Fit::Keep::start, *impl_->classifier_limit}
                                    : impl_->fit(options.truncate, Fit::Keep::start);
  fit.counts = false;
  Classifications result{.results = std::vector<std::vector<Label>>(inputs.size()),
                         .limit = fit.limit};
  std::deque<ClassifierCase> cases;
  for (size_t i = 0; i < inputs.size(); ++i) {
    blame_input(i, inputs.size(), [&] {
      bool cut = false;
      for (const Input& reading : readings_of(inputs[i], i, options, zero_shot))
        cut |= cases.emplace_back(*impl_, reading, fit, options.edits).cut;
      result.cut += cut ? 1 : 0;
    });
  }

  const size_t each = std::max<size_t>(options.labels.size(), 1);
  std::vector<std::vector<float>> logits(each);
  run_cases(impl_->transformer, cases, [&](size_t index, const Distribution& distribution) {
    logits[index % each] = distribution.logits;
    if ((index + 1) % each != 0) return;
    result.results[index / each] =
        zero_shot ? zero_shot->rank(logits) : rank_labels(head, distribution);
    if (options.on_progress) options.on_progress({"classifying", index / each + 1, inputs.size()});
  });
  return result;
}

}  // namespace clearhead
