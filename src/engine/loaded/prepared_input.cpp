#include "loaded/prepared_input.h"

#include <cmath>

#include "base/error.h"

namespace clearhead {

namespace {

/// What an encoder-decoder classifier's decoder reads.
std::vector<int> shifted_right(const LoadedModel& model, const std::vector<int>& ids) {
  std::vector<int> shifted = {model.decoder_start()};
  shifted.insert(shifted.end(), ids.begin(), ids.end());
  shifted.pop_back();
  return shifted;
}

}  // namespace

PreparedInput::PreparedInput(const LoadedModel& model, const Input& input, Fit fit,
                             const std::optional<Input>& target, bool closed)
    : model_(&model) {
  if (!model.spec().encoder) {
    if (target) {
      fail(ErrorKind::invalid_argument,
           "{} takes no target, as it is not an encoder-decoder like google-t5/t5-small",
           model.info.origin.model);
    }
    prompt = model.prepare(input, fit);
    return;
  }
  if (fit.keep == Fit::Keep::end) fit.keep = Fit::Keep::start;
  source = model.prepare(input, fit);
  model_->check(source.ids);
  const bool has_target = target && (target->text() != nullptr || !target->ids()->empty());
  prompt = model.spec().head.kind == HeadKind::labels && !has_target
               ? model.prepare_target(shifted_right(model, source.ids), closed)
               : model.prepare_target(target, closed);
  if (prompt.size() > model.spec().context) {
    fail(ErrorKind::too_large, "the target has {} tokens, but the model's context is {}",
         prompt.size(), model.spec().context);
  }
}

int PreparedInput::pooled_from() const {
  const HeadSpec& head = model_->spec().head;
  const std::string& name = model_->info.origin.model;
  if (model_->spec().encoder && prompt.ids != shifted_right(*model_, source.ids)) {
    fail(ErrorKind::invalid_argument,
         "{} gives labels only if its decoder reads the text itself; leave out `target`", name);
  }
  if (const std::optional<int> position = head.pooled_from(text().ids)) return *position;
  fail(ErrorKind::invalid_argument,
       "{} reads its labels at the end-of-sequence token, which the input lacks; end it with id {}",
       name, head.pooling_token);
}

int PreparedInput::metric_position(std::optional<int> chosen) const {
  const HeadKind head = model_->spec().head.kind;
  if (head == HeadKind::span) return 0;
  if (head == HeadKind::token_labels) {
    if (chosen) return resolve_position(*chosen, prompt.size());
    fail(ErrorKind::invalid_argument,
         "{} labels each token; choose one with `position`, as the tokenize command counts them",
         model_->info.origin.model);
  }
  if (chosen && head != HeadKind::masked_token) {
    fail(ErrorKind::invalid_argument,
         "a position stands in for a masked-token model's mask; to sweep over positions, use "
         "`by=position`");
  }
  if (head == HeadKind::labels) return pooled_from();
  if (head != HeadKind::masked_token) return prompt.size() - 1;
  const std::vector<int> masks =
      model_->masked_positions(prompt, chosen ? std::vector{*chosen} : std::vector<int>{});
  if (masks.size() > 1)
    fail(ErrorKind::invalid_argument, "the text has {} masks; choose one with `position`",
         masks.size());
  return masks[0];
}

void PreparedInput::append(std::span<const int> ids) {
  prompt.ids.insert(prompt.ids.end(), ids.begin(), ids.end());
  appended += static_cast<int>(ids.size());
  model_->check(prompt.ids);
}

Sequence PreparedInput::begin(Context& context, int outputs) {
  Sequence sequence{.ids = prompt.ids, .outputs = outputs, .probes = probes, .types = prompt.types};
  if (model_->spec().encoder)
    sequence.source = &cross_kv_.emplace(
        model_->transformer.read_source(context, {.ids = source.ids, .probes = probes}));
  return sequence;
}

namespace {

void check_space(const LoadedModel& model, const PreparedInput& input, int row, const Input& answer,
                 std::string_view role) {
  const bool is_token = answer.text() != nullptr && model.spec().head.labels.empty();
  if (!model.on_warning || !is_token || answer.text()->starts_with(' ')) return;
  const int id = model.output_id(answer, role, input.prompt, row);
  std::vector<int> spaced;
  try {
    spaced = model.answer_ids(" " + *answer.text(), input.prompt, row);
  } catch (const Error&) {
    return;  // A vocabulary of characters may have no space.
  }
  if (spaced.size() != 1 || spaced[0] == id || spaced[0] >= model.spec().vocab) return;

  const Transformer& transformer = model.transformer;
  Context context(transformer.backend());
  Sequence sequence{
      .ids = input.prompt.ids, .outputs = input.prompt.size() - row, .types = input.prompt.types};
  std::optional<KvCache> source;
  if (model.spec().encoder)
    sequence.source = &source.emplace(transformer.read_source(context, {.ids = input.source.ids}));
  Distribution next;
  transformer.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
    next.compute(transformer, context, outputs.vectors.slice_rows(0, 1));
  });
  const float own = next.logits[id] - next.log_total;
  const float other = next.logits[spaced[0]] - next.log_total;
  // Where the tokenizer adds a space itself, people write the word without one.
  const bool adds_space =
      ids_of(model.require_tokenizer().target().encode(*answer.text())) == spaced;
  if (other < own + std::log(10.0F) && !adds_space) return;
  model.warn(
      fmt::format("the {} {} has a log-probability of {:.2f}, but {}, with a space, has "
                  "{:.2f}; did you mean that?",
                  role, quote(*answer.text()), own, quote(" " + *answer.text()), other));
}

}  // namespace

void warn_of_missing_space(const LoadedModel& model, const PreparedInput& input, int row,
                           const std::optional<Input>& answer, const std::optional<Input>& foil) {
  if (answer) check_space(model, input, row, *answer, "answer");
  if (foil) check_space(model, input, row, *foil, "foil");
}

}  // namespace clearhead
