// What a transformer is, as plain data. The block reads this and never asks for the family.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/head_spec.h"
#include "ops/ops.h"

namespace clearhead {

/// The vectors that carry word order. Attention alone cannot tell "dog bites man" from "man bites
/// dog". A model with none has RoPE (RotarySpec) or a bias for each distance.
enum class PositionKind {
  none,
  learned,     ///< A vector for each position, added to the token's.
  sinusoidal,  ///< The same, but made of fixed waves.
};

struct PositionSpec {
  PositionKind kind = PositionKind::none;
  int offset = 0;  ///< The table's row for position 0.
  /// A token that is not counted, and takes the row before `offset`.
  std::optional<int> padding_token;
  Pairing pairing = Pairing::halves;  ///< Of sines with cosines.
  /// If set, a learned bias for each distance is added to the scores, beside or in place of `kind`.
  /// Distances share this many biases, and all past `reach` share the last.
  int buckets = 0;
  int reach = 0;
};

/// RoPE: queries and keys are rotated by an angle that grows with their position.
struct RotarySpec {
  std::vector<float> frequencies;  ///< Each pair's radians per position. Empty is no rotation.
  Pairing pairing = Pairing::halves;
  float scale = 1;   ///< Multiplies the rotated elements, as YaRN and LongRoPE do.
  double reach = 0;  ///< If set, it was stretched to serve this many positions.

  /// If set, all tokens of a longer sequence rotate more slowly: at `long_frequencies` (LongRoPE),
  /// or with a base that grows with the length (dynamic NTK scaling).
  int short_length = 0;
  std::vector<float> long_frequencies = {};
  double dynamic_base = 0;
  double dynamic_factor = 0;

  [[nodiscard]] bool is_long(int length) const { return short_length > 0 && length > short_length; }
  explicit operator bool() const { return !frequencies.empty(); }
  bool operator==(const RotarySpec&) const = default;
};

/// Whether queries and keys are normalised too: each head's own, or all heads' as one vector.
enum class QkNorm : uint8_t { none, per_head, all_heads };

struct AttentionSpec {
  float scale = 1;      ///< Usually 1/√d.
  int window = 0;       ///< If set, a token sees only those that are less than this far away.
  float score_cap = 0;  ///< If set, a score s becomes score_cap · tanh(s / score_cap).
  QkNorm qk_norm = QkNorm::none;
  RotarySpec rotary = {};
};

/// A mixture of experts: several MLPs, and a router that sends each token to a few of them.
struct ExpertsSpec {
  int count = 0;
  int per_token = 0;
  bool renormalize = true;  ///< The softmax is over the chosen experts, and not over all.

  explicit operator bool() const { return count > 0; }
};

struct MlpSpec {
  int width = 0;  ///< In a mixture, of each expert.
  Activation activation = Activation::gelu;
  bool gated = false;        ///< The activation is multiplied by a second projection.
  ExpertsSpec experts = {};  ///< They are always gated.

  [[nodiscard]] int neurons() const { return width * std::max(experts.count, 1); }
};

/// Every norm of a model is of one kind.
struct NormSpec {
  NormKind kind = NormKind::layer;
  float epsilon = 1e-5F;
  float gain_offset = 0;  ///< Added to each stored gain.

  [[nodiscard]] NormOp op(const NormWeights& weights = {}) const {
    return {kind, epsilon, weights.gain, weights.bias, {}, {}, 0, gain_offset};
  }
};

/// What a sublayer computes: the f in x + f(x).
enum class Mixer : uint8_t { attention, cross_attention, mlp };

enum class NormPlacement : uint8_t {
  before,  ///< Pre-norm: x + f(norm(x)).
  after,   ///< Post-norm: norm(x + f(x)), as in the 2017 paper.
  none,    ///< x + f(x).
};

struct SublayerSpec {
  Mixer mixer = Mixer::attention;
  NormPlacement norm = NormPlacement::before;
  bool output_norm = false;  ///< What f gives is normalised too, before it is added.
  bool parallel = false;     ///< It reads the block's input, and not the previous sublayer's sum.

  bool operator==(const SublayerSpec&) const = default;
};

/// One block. Its hook points, weights and analyses all follow from this.
struct LayerSpec {
  /// Self-attention comes first, and no mixer comes twice.
  std::vector<SublayerSpec> sublayers;
  AttentionSpec attention;
  MlpSpec mlp;
};

/// Most models have only one stack.
enum class Side : uint8_t { only, encoder, decoder };

/// A stack of blocks.
struct StackSpec {
  Side side = Side::only;
  HeadShape shape;
  bool causal = false;
  std::vector<LayerSpec> layers = {};
  bool final_norm = false;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  [[nodiscard]] bool has_cross_attention() const { return side == Side::decoder; }
  /// Of the widest layer.
  [[nodiscard]] int mlp_width() const {
    int width = 0;
    for (const LayerSpec& layer : layers) width = std::max(width, layer.mlp.width);
    return width;
  }
  /// The rotation that depends on a sequence's length. A stack has at most one.
  [[nodiscard]] const RotarySpec* rotary_by_length() const {
    for (const LayerSpec& layer : layers) {
      if (layer.attention.rotary.short_length > 0) return &layer.attention.rotary;
    }
    return nullptr;
  }
};

struct Spec {
  std::string family;  ///< For messages only.
  int vocab = 0;
  int width = 0;    ///< Of the residual stream.
  int context = 0;  ///< The most tokens in one sequence.

  float embedding_scale = 1;
  int embedding_width = 0;  ///< If set, tokens' vectors have this width, and are then projected.
  PositionSpec positions;
  int token_types = 0;  ///< Vectors that say which text of a pair a token is in.
  bool embedding_norm = false;

  NormSpec norm;
  bool residuals = true;   ///< Without them, each sublayer's output replaces the stream.
  float output_scale = 1;  ///< Multiplies what each sublayer adds to the stream.

  std::optional<StackSpec> encoder;  ///< If set, `stack` is a decoder that attends to its output.
  StackSpec stack;
  HeadSpec head;

  [[nodiscard]] const StackSpec& stack_on(Side side) const {
    return side == Side::encoder && encoder ? *encoder : stack;
  }
  /// Of the table of tokens, and of what the head's last matrix reads.
  [[nodiscard]] int token_width() const { return embedding_width > 0 ? embedding_width : width; }
  /// How many logits a final vector gives.
  [[nodiscard]] int outputs() const {
    return head.labels.empty() ? vocab : static_cast<int>(head.labels.size());
  }
  /// The stack that reads the user's text.
  [[nodiscard]] const StackSpec& reader() const { return stack_on(Side::encoder); }
};

}  // namespace clearhead
