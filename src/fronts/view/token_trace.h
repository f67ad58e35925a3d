// The step-by-step view's numbers.
#pragma once

#include "view/pattern_run.h"

namespace clearhead::viewer {

/// Whether a vector of the residual stream can be read as probabilities of tokens or labels.
bool gives_guesses(const Spec& spec);

/// One token's way through a stack: a run that keeps every stage at its position.
class TokenTrace {
 public:
  TokenTrace(Model model, const PatternRun& pattern_run, AttentionKind kind, int position,
             const std::function<void()>& heartbeat);

  [[nodiscard]] bool follows(AttentionKind kind, int position) const {
    return kind == kind_ && position == position_;
  }

  /// Its query, the keys that matter most with their scores and values, and their blend.
  void write_head(Answer& out, int layer, int head) const;
  /// The heads joined, the residual stream and the feed-forward network.
  void write_block(Answer& out, int layer) const;
  /// Its lookup vector, and what it would predict after each block.
  void write_stack(Answer& out) const;

 private:
  [[nodiscard]] bool rotates(int layer) const;
  static constexpr int kShownKeys = 14;

  [[nodiscard]] std::vector<int> choose_keys(std::span<const float> weights) const;
  [[nodiscard]] const Array& inside(int layer, Site site) const;
  /// Empty if the model has no such point.
  [[nodiscard]] std::span<const float> along(int layer, Site site,
                                             Module module = Module::none) const;

  Model model_;
  const Spec& spec_;
  const StackSpec& stack_;
  AttentionKind kind_;
  int position_;
  Run run_;
};

}  // namespace clearhead::viewer
