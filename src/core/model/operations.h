#pragma once

#include <span>

#include "model/batch.h"
#include "model/tape.h"
#include "model/weights.h"

namespace clearhead {

/// Runs one operation on the backend, with its result in the context's arena. If the context has a
/// tape, the operation also leaves its backward there.
class Operations {
 public:
  Operations(const Backend& backend, Context& context)
      : backend_(&backend), arena_(&context.arena), tape_(context.tape) {}

  [[nodiscard]] Tensor lookup(const Matrix& table, std::span<const int> ids, float scale = 1) const;
  [[nodiscard]] Tensor add(Tensor a, Tensor b) const;
  /// The bias is that of `weights`. On a tape the scale must be 1.
  [[nodiscard]] Tensor linear(Tensor x, const LinearWeights& weights, Epilogue then = {}) const;
  /// An epilogue's activation, gate and residual, on their own. The result may take the place of
  /// `x`.
  [[nodiscard]] Tensor finish(Tensor x, const Epilogue& then) const;
  [[nodiscard]] Tensor norm(Tensor x, const NormOp& op) const;
  /// Each row's scale, as [rows, 1], for a later NormOp::scale_in.
  [[nodiscard]] Tensor norm_scale(Tensor x, NormOp op) const;
  [[nodiscard]] Tensor select_rows(Tensor x, std::span<const int> rows) const;
  /// These two work in place. Dropout needs a tape.
  void rotate(Tensor x, const RotaryOp& op) const;
  void dropout(Tensor x, float rate, std::vector<uint64_t> row_keys) const;

  /// For a product whose result is not on the tape: passes its gradient on to `x` and the weights.
  void linear_backward(Tensor x, const LinearWeights& weights, Tensor dy) const;

 private:
  [[nodiscard]] const Backward& backward() const { return backend_->backward(); }

  const Backend* backend_;
  Arena* arena_;
  Tape* tape_;
};

}  // namespace clearhead
