#pragma once

#include <map>

#include "view/patterns.h"
#include "view/subject.h"

namespace clearhead::viewer {

/// One run of a subject with its attention patterns kept, so that changing head costs no run.
class Study {
 public:
  /// `options` may narrow the layers and heads. `admit` hears how many weights a page would hold
  /// before they are computed, and may throw.
  Study(const Model& model, Subject subject, const ViewOptions& options,
        const std::function<void(double)>& admit = {});

  [[nodiscard]] const Subject& subject() const { return subject_; }
  /// What an encoder-decoder's decoder read: the subject's target, or else what the model wrote.
  [[nodiscard]] const std::optional<Input>& target() const { return target_; }
  /// What repeats this run, with nothing kept.
  [[nodiscard]] RunOptions run_options(const Spec& spec) const;
  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::map<AttentionKind, Patterns>& patterns() const { return patterns_; }
  /// Throws if the options left none of that kind.
  [[nodiscard]] const Patterns& patterns(AttentionKind kind) const;

 private:
  Subject subject_;
  std::optional<Input> target_;
  Run run_;
  std::map<AttentionKind, Patterns> patterns_;
};

/// Each kind's tokens, layers and heads.
void describe_patterns(Answer& out, const std::map<AttentionKind, Patterns>& patterns,
                       const Run& run);

/// What the model makes of the subject and, if it is edited, what the unedited model does.
void write_outcome(Answer& out, const Model& model, const Study& study);

}  // namespace clearhead::viewer
