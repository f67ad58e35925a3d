#pragma once

#include <map>

#include "loaded/prepared_input.h"
#include "view/patterns.h"
#include "view/view_request.h"

namespace clearhead::viewer {

/// One run of a request with its attention patterns kept, so that changing head costs no run.
/// If they do not fit in memory, it keeps only enough rows for the overview, and runs again for the
/// head or the query that is wanted.
class PatternRun {
 public:
  /// `options` may narrow the layers and heads. `admit` hears how many weights a page would hold
  /// before they are computed, and may throw.
  PatternRun(const Model& model, ViewRequest view_request, const ViewOptions& options,
             const std::function<void(double)>& admit = {});

  [[nodiscard]] const ViewRequest& view_request() const { return view_request_; }
  /// What an encoder-decoder's decoder read: the request's target, or else what the model wrote.
  [[nodiscard]] const std::optional<Input>& target() const { return target_; }
  /// What repeats this run, with nothing kept.
  [[nodiscard]] RunOptions run_options(const Spec& spec) const;
  [[nodiscard]] PreparedInput prepared(const LoadedModel& engine) const;
  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::map<AttentionKind, Patterns>& patterns() const { return patterns_; }
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  /// Whether `run` also kept that token's `trace_hooks`.
  [[nodiscard]] bool has_trace(AttentionKind kind, int position) const {
    return traced_ == std::pair(kind, position);
  }
  /// Throws if the options left none of that kind.
  [[nodiscard]] const Patterns& patterns(AttentionKind kind) const;
  /// The same, with at least all of that head, or that query's row in every head.
  [[nodiscard]] Patterns of_head(const Model& model, AttentionKind kind, int layer, int head) const;
  [[nodiscard]] Patterns of_query(const Model& model, AttentionKind kind, int query) const;

 private:
  [[nodiscard]] Patterns run_again(const Model& model, AttentionKind kind,
                                   std::vector<Hook> keep) const;

  ViewRequest view_request_;
  std::optional<Input> target_;
  std::map<AttentionKind, std::vector<Hook>> hooks_;
  bool is_whole_ = true;
  std::optional<std::pair<AttentionKind, int>> traced_;
  Run run_;
  std::map<AttentionKind, Patterns> patterns_;
};

/// Each kind's tokens, layers and heads.
void describe_patterns(Answer& out, const std::map<AttentionKind, Patterns>& patterns,
                       const Run& run);

/// What the model makes of the request and, if it is edited, what the unedited model does.
void write_outcome(Answer& out, const Model& model, const PatternRun& pattern_run);

}  // namespace clearhead::viewer
