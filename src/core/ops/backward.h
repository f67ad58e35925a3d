// What training asks of a device: each operation's backward, the loss, and the optimiser's step.
// reference_backward.cpp says what each means. `dx` is the gradient of the loss with respect to
// `x`.
#pragma once

#include <cstdint>
#include <span>

#include "base/function_ref.h"
#include "ops/ops.h"

namespace clearhead {

/// Where a gradient goes. The first to arrive overwrites, so the buffer needs no zeroing.
struct Target {
  Tensor tensor;
  bool add = true;
};

struct NormGradients {
  Target x;
  float* gain = nullptr;  ///< These two are added to, if they are set.
  float* bias = nullptr;
  /// With NormOp::scale_in, this is written and no gradient goes through the scale to `x`. With
  /// scale_out, it is read in place of `dy`, and only that gradient does.
  Tensor scale;
};

/// One head's [query, key] matrices, in the order in which the backward pass meets them.
enum class GridStage { scores, pattern, pattern_gradient, scores_gradient };

/// The spans' keys and values lie end to end, each from position 0 on.
struct AttentionGradients {
  Tensor keys;
  Tensor values;
  Tensor dz;
  Tensor dq;  ///< These four are added to. The last may be unset.
  Tensor dk;
  Tensor dv;
  Tensor d_distance_bias;
  /// If set, it may read and change each grid, some rows at a time, on the caller's thread.
  const FunctionRef<void(GridStage, size_t span, int head, int position, Tensor)>* watch = nullptr;
};

/// Zeroes each element with probability `rate`, and scales the rest up to keep the mean.
struct DropoutOp {
  float rate = 0;
  std::span<const uint64_t> row_keys;  ///< Element j stays if scramble(key + j) ≥ rate · 2³².

  [[nodiscard]] uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }
};

/// AdamW: Adam with decoupled weight decay.
struct AdamStep {
  float learning_rate = 0;
  float beta1 = 0;
  float beta2 = 0;
  float epsilon = 0;
  float weight_decay = 0;
  float gradient_scale = 1;  ///< For clipping.
  int number = 1;            ///< Of this step, from 1.
};

/// One parameter's numbers. All four have the same layout.
struct AdamState {
  std::span<float> weights;
  const float* gradients = nullptr;
  float* means = nullptr;    ///< A running mean of the gradients,
  float* squares = nullptr;  ///< and of their squares.
};

/// As in Backend, no result depends on the thread count.
class Backward {
 public:
  virtual ~Backward() = default;

  /// The storage that an f32 matrix takes, with its zero padding. A Matrix that points at another
  /// buffer of that size has the same layout, and can hold its gradient, say.
  [[nodiscard]] virtual size_t floats_in(const Matrix& matrix) const = 0;
  virtual void clear(Tensor x) const = 0;
  void clear_matrix(const Matrix& matrix) const {
    const size_t floats = floats_in(matrix);
    auto* data = static_cast<float*>(const_cast<void*>(matrix.data));
    constexpr int kRun = 4096;
    clear(Tensor::dense(data, static_cast<int>(floats / kRun), kRun));
    clear(Tensor::dense(data + floats / kRun * kRun, 1, static_cast<int>(floats % kRun)));
  }

  /// Adds row i of `dy` to row ids[i] of the table, unless that id is negative.
  virtual void lookup_backward(Tensor dy, std::span<const int> ids,
                               const Matrix& d_table) const = 0;
  /// dx = dy · weights.
  virtual void linear_backward(Tensor dy, const Matrix& weights, Target dx) const = 0;
  /// d_weights = dyᵀ · x, written or added. The sum of the rows of `dy` is added to `d_bias`.
  virtual void weights_backward(Tensor x, Tensor dy, const Matrix& d_weights, bool add,
                                float* d_bias) const = 0;
  /// For y = activation(x) · gate: turns `dy` into dx, and writes `d_gate` if there is a gate.
  virtual void activation_backward(Tensor x, Activation activation, Tensor gate, Tensor dy,
                                   Tensor d_gate) const = 0;
  virtual void norm_backward(Tensor x, const NormOp& op, Tensor dy,
                             const NormGradients& into) const = 0;
  /// Reads the first positions of a store that Backend::store_kv wrote, as many as `keys` has rows.
  virtual void load_kv(HeadShape shape, const std::byte* store, Tensor keys,
                       Tensor values) const = 0;
  virtual void attention_backward(const AttentionOp& op, const AttentionGradients& with) const = 0;
  /// In place. It is its own backward.
  virtual void dropout(Tensor x, const DropoutOp& op) const = 0;

  /// Writes −log softmax(row)[target] to `losses`, on the host. The logits become the gradient of
  /// weight · Σ losses.
  virtual void cross_entropy(Tensor logits, std::span<const int> targets, float weight,
                             std::span<float> losses) const = 0;
  [[nodiscard]] virtual double sum_of_squares(std::span<const float> values) const = 0;
  virtual void adamw(const AdamState& state, const AdamStep& step) const = 0;
};

}  // namespace clearhead
