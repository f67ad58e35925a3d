// What a transformer is, as plain data. The block reads this and never asks for the family.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ops/ops.h"

namespace clearhead {

/// How word order gets in. Attention alone cannot tell "dog bites man" from "man bites dog".
enum class PositionKind {
  none,
  learned,     ///< A vector for each position, added to the token's.
  sinusoidal,  ///< The same, but made of fixed waves.
  rotary,      ///< Queries and keys are turned by an angle that grows with their position.
};

struct PositionSpec {
  PositionKind kind = PositionKind::none;
  int offset = 0;  ///< The table's row for position 0.
  /// A token that is not counted, and takes the row before `offset`.
  std::optional<int> padding_token;
  Pairing pairing = Pairing::halves;  ///< Of sines with cosines, or of the elements that turn.
  std::vector<float> frequencies;     ///< Rotary: each pair's radians per position.
  /// If set, a learned bias for each distance is added to the scores, beside or in place of `kind`.
  /// Distances share this many biases, and all past `reach` share the last.
  int buckets = 0;
  int reach = 0;

  [[nodiscard]] bool has_table() const {
    return kind == PositionKind::learned || kind == PositionKind::sinusoidal;
  }
};

/// What may differ from one layer to the next.
struct LayerSpec {
  float attention_scale = 1;  ///< Usually 1/√d.
  int window = 0;             ///< If set, how far back a token sees, itself included.
};

/// Most models have only one stack.
enum class Side : uint8_t { only, encoder, decoder };

/// A stack of blocks.
struct StackSpec {
  Side side = Side::only;
  std::vector<LayerSpec> layers;
  HeadShape shape;
  int mlp_width = 0;
  bool causal = false;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  [[nodiscard]] bool has_cross_attention() const { return side == Side::decoder; }
};

enum class NormPlacement {
  before,  ///< x + f(norm(x)), with one more norm at the top of the stack.
  after,   ///< norm(x + f(x)), as in the 2017 paper.
};

enum class HeadKind { none, next_token, masked_token, labels };
/// What turns a classifier's logits into scores.
enum class LabelScores { softmax, sigmoid, raw };

/// What the final vectors become.
struct HeadSpec {
  HeadKind kind = HeadKind::none;
  Activation activation = Activation::none;  ///< Of its hidden layer, if it has one.
  float scale = 1;
  std::vector<std::string> labels;
  LabelScores label_scores = LabelScores::softmax;
};

struct Spec {
  std::string family;  ///< For messages only.
  int vocab = 0;
  int width = 0;    ///< Of the residual stream.
  int context = 0;  ///< The most tokens in one sequence.

  float embedding_scale = 1;
  PositionSpec positions;
  int token_types = 0;  ///< Vectors that say which text of a pair a token is in.
  bool embedding_norm = false;

  NormKind norm = NormKind::layer;
  NormPlacement placement = NormPlacement::before;
  float norm_epsilon = 1e-5F;
  bool qk_norm = false;  ///< Each head's query and key are normalised too.
  Activation activation = Activation::gelu;
  bool gated = false;     ///< The feed-forward network multiplies two projections.
  bool parallel = false;  ///< It reads the block's input, beside attention and not after it.
  bool residuals = true;  ///< Without them, each part's output replaces the stream.

  std::optional<StackSpec> encoder;  ///< If set, `stack` is a decoder that attends to its output.
  StackSpec stack;
  HeadSpec head;

  [[nodiscard]] const StackSpec& stack_on(Side side) const {
    return side == Side::encoder && encoder ? *encoder : stack;
  }
  /// The stack that reads the user's text.
  [[nodiscard]] const StackSpec& reader() const { return stack_on(Side::encoder); }
};

}  // namespace clearhead
