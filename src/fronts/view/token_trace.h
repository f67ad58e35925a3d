// The numbers in the picture of the model, and in the step-by-step view.
#pragma once

#include "view/pattern_run.h"

namespace clearhead::viewer {

/// Whether a vector of the residual stream can be read as probabilities of tokens or labels.
bool gives_guesses(const Spec& spec);

/// What a run must keep for a TokenTrace, beside the attention patterns.
std::vector<Hook> trace_hooks(const Spec& spec, AttentionKind kind, int position);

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
  /// Each sublayer's norm and addition, the heads joined, and the MLP's neurons.
  void write_block(Answer& out, int layer) const;
  /// Its lookup vector, and its vector and prediction after each block. For an encoder-decoder,
  /// the same of the last token in the other stack.
  void write_stack(Answer& out) const;

 private:
  static constexpr int kShownKeys = 12;

  /// A corner of each matrix that makes the head's query, key and value, and what it gives.
  void write_projections(Answer& out, int layer, int head) const;
  /// Takes the residual stream before the sublayer, and returns it after.
  std::span<const float> write_sublayer(Answer& out, int layer, size_t index,
                                        std::span<const float> stream) const;
  /// Some neurons before and after the activation, and its curve from −reach to reach.
  void write_neurons(Answer& out, int layer) const;
  void write_stream(Answer& out, const StackSpec& stack, int position) const;

  [[nodiscard]] bool rotates(int layer) const;
  [[nodiscard]] const BlockWeights& weights_of(int layer) const;
  [[nodiscard]] std::span<const float> attention_weights(int layer, int head) const;
  [[nodiscard]] std::vector<int> choose_keys(std::span<const float> weights) const;
  [[nodiscard]] const Array& inside(int layer, Site site) const;
  /// Empty if the model has no such point.
  [[nodiscard]] std::span<const float> kept(HookPoint point) const;
  /// The same in the token's own stack.
  [[nodiscard]] std::span<const float> along(int layer, Site site,
                                             Module module = Module::none) const;
  /// The MLP's, or in a mixture those of the token's own experts.
  [[nodiscard]] std::vector<float> neurons(int layer, Site site) const;

  Model model_;
  const Spec& spec_;
  const StackSpec& stack_;
  AttentionKind kind_;
  int position_;
  Run run_;
};

}  // namespace clearhead::viewer
