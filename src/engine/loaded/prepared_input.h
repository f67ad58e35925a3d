#pragma once

#include <optional>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

/// One input on its way through any kind of model. For an encoder-decoder the input is the source,
/// and the last stack reads the target; or, in a classifier, the source again, one token later.
class PreparedInput {
 public:
  PreparedInput(const LoadedModel& model, const Input& input, Fit fit,
                const std::optional<Input>& target = {}, bool closed = false);

  Prompt source;  ///< Empty unless there is an encoder.
  Prompt prompt;  ///< For the last stack.
  Probes probes;
  int appended = 0;  ///< How many of the prompt's tokens are those of an answer.

  [[nodiscard]] Lengths lengths() const { return {prompt.size(), source.size()}; }
  [[nodiscard]] int dropped() const { return source.dropped + prompt.dropped; }
  /// The user's own text.
  [[nodiscard]] const Prompt& text() const { return source.ids.empty() ? prompt : source; }
  /// A negative position counts from the end of the prompt as it was given.
  [[nodiscard]] Extent extent() const {
    return appended == 0 ? Extent(lengths())
                         : Extent({prompt.size() - appended, source.size()}, lengths());
  }
  /// The first position that a classifier reads. Throws if it can read none of this input.
  [[nodiscard]] int pooled_from() const;
  /// Where a metric is read: the last token, the one mask, the `chosen` token of a tagger, or where
  /// a classifier reads. A question's metric finds its own places, so that is 0.
  [[nodiscard]] int metric_position(std::optional<int> chosen) const;
  void append(std::span<const int> ids);
  void edit(const Edits& edits) { model_->add_edits(probes, edits, extent()); }
  [[nodiscard]] std::vector<Region> regions(const std::vector<Hook>& hooks) const {
    return resolve_regions(model_->spec(), hooks, extent(), probes.features());
  }
  /// Runs the encoder, if there is one, and returns what the last stack should run.
  Sequence begin(Context& context, int outputs);

 private:
  const LoadedModel* model_;
  std::optional<KvCache> cross_kv_;
};

/// Warns if either, with a space before it, is another token that was probably meant: one that is
/// ten times as likely at `row`, or that the tokenizer gives for the word alone.
void warn_of_missing_space(const LoadedModel& model, const PreparedInput& input, int row,
                           const std::optional<Input>& answer, const std::optional<Input>& foil);

}  // namespace clearhead
