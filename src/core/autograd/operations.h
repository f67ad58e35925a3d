#pragma once

#include <span>
#include <vector>

#include "autograd/tape.h"

namespace clearhead {

/// Runs one operation on the backend, with its result in the arena. If there is a tape, the
/// operation also leaves its backward there, and its inputs must be on that tape.
class Operations {
 public:
  Operations(const Backend& backend, Arena& arena, Tape* tape = nullptr)
      : backend_(&backend), arena_(&arena), tape_(tape) {}

  [[nodiscard]] const Backend& backend() const { return *backend_; }
  [[nodiscard]] Arena& arena() const { return *arena_; }
  [[nodiscard]] Tape* tape() const { return tape_; }
  [[nodiscard]] Operations untaped() const { return {*backend_, *arena_}; }

  [[nodiscard]] Tensor lookup(const Matrix& table, std::span<const int> ids, float scale = 1) const;
  [[nodiscard]] Tensor copy(Tensor x) const;
  [[nodiscard]] Tensor add(Tensor a, Tensor b) const;
  /// The bias is that of `weights`.
  [[nodiscard]] Tensor linear(Tensor x, const LinearWeights& weights, Epilogue then = {}) const;
  /// An epilogue on its own. Without a tape, the result takes the place of `x`.
  [[nodiscard]] Tensor finish(Tensor x, const Epilogue& then) const;
  [[nodiscard]] Tensor norm(Tensor x, const NormOp& op) const;
  /// Each row's scale, as [rows, 1], for a later NormOp::scale_in.
  [[nodiscard]] Tensor norm_scale(Tensor x, NormOp op) const;
  [[nodiscard]] Tensor select_rows(Tensor x, std::span<const int> rows) const;

  // These work in place, so on a tape they must come before the operations that read `x`.
  void rotate(Tensor x, const RotaryOp& op) const;
  /// Needs a tape.
  void dropout(Tensor x, float rate, std::vector<uint64_t> row_keys) const;
  /// A value that is on the tape gets its gradient, and must have the shape of `x`. Any other value
  /// is a constant.
  void edit(Tensor x, const EditOp& op) const;

  /// For a product whose result is not on the tape: passes its gradient on to `x` and the weights.
  void linear_backward(Tensor x, const LinearWeights& weights, Tensor dy) const;

 private:
  [[nodiscard]] const Backward& backward() const { return backend_->backward(); }
  /// In place.
  void add_low_rank(Tensor x, const LowRank& adapter, Tensor y) const;
  [[nodiscard]] Tensor taped_affine(Tensor x, float scale, const float* bias) const;
  [[nodiscard]] Tensor taped_activation(Tensor x, Activation activation, Tensor gate) const;
  /// Adds `more`, times `factor` if that is set, to the gradient of `x`.
  void accumulate(Tensor x, Tensor more, Tensor factor = {}) const;
  /// Calls write(room), for a backward that can only overwrite, and adds that to x's gradient.
  void accumulate_from(Tensor x, FunctionRef<void(Tensor)> write) const;
  void bias_backward(const float* bias, Tensor dy) const;

  const Backend* backend_;
  Arena* arena_;
  Tape* tape_;
};

}  // namespace clearhead
