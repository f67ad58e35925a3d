#include "loaded/prepared_input.h"

#include "base/error.h"

namespace clearhead {

PreparedInput::PreparedInput(const LoadedModel& model, const Input& input, Fit fit,
                             const std::optional<Input>& target, bool closed)
    : model_(&model.transformer) {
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
  prompt = model.prepare_target(target, closed);
  model_->check(source.ids);
  if (prompt.size() > model.spec().context) {
    fail(ErrorKind::too_large, "the target has {} tokens, but the model's context is {}",
         prompt.size(), model.spec().context);
  }
}

Sequence PreparedInput::begin(Context& context, int outputs) {
  Sequence sequence{.ids = prompt.ids, .outputs = outputs, .probes = probes};
  if (model_->spec().encoder)
    sequence.source =
        &cross_kv_.emplace(model_->read_source(context, {.ids = source.ids, .probes = probes}));
  return sequence;
}

}  // namespace clearhead
