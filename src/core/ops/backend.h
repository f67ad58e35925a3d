#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/function_ref.h"
#include "base/memory.h"
#include "base/recycler.h"
#include "base/tensor.h"
#include "ops/backward.h"
#include "ops/ops.h"

namespace clearhead {

/// All that the model asks of a device. Tensors and weights live in the backend's memory; spans
/// of ids and of sequences live on the host. Every method may be called on several threads.
///
/// Each row of a result depends only on that row's inputs, to the last bit: not on its neighbours,
/// the thread count, or whether an epilogue ran fused or through `elementwise`.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual int threads() const { return 1; }
  /// Lends those threads for work on the host. A task must not call the backend.
  virtual void run_on_host(int count, FunctionRef<void(int)> task) const {
    for (int i = 0; i < count; ++i) task(i);
  }
  /// Of the KV cache, and of matrices that ask for no format of their own.
  [[nodiscard]] virtual Dtype dtype() const { return Dtype::f32; }

  [[nodiscard]] virtual Buffer allocate(size_t bytes) const { return allocate_host(bytes); }
  /// For one call's working memory, which the next call may well want again. It is not zeroed.
  [[nodiscard]] virtual Buffer allocate_scratch(size_t bytes) const {
    return allocate_recycled(bytes, false);
  }
  /// If not, data crosses between the host and the backend only through `copy`.
  [[nodiscard]] virtual bool shares_host_memory() const { return true; }
  /// Either side may be host memory.
  virtual void copy(Tensor from, Tensor to) const;
  /// Reads a matrix into `arena`, laid out for this backend's kernels.
  virtual Matrix pack(const MatrixSource& source, Arena& arena) const = 0;

  /// The same weights from output `first` on, or from the nearest before it at which they can be
  /// cut.
  [[nodiscard]] virtual Matrix from_output(Matrix matrix, int first) const = 0;

  /// out[i] = row ids[i] of the table.
  virtual void lookup(const Matrix& table, std::span<const int> ids, Tensor out) const = 0;
  /// out = epilogue(x · weightsᵀ).
  virtual void linear(Tensor x, const Matrix& weights, const Epilogue& epilogue,
                      Tensor out) const = 0;
  virtual void grouped_linear(Tensor x, const GroupedLinearOp& op, Tensor out) const;
  virtual void sum_rows(Tensor x, const SumRowsOp& op, Tensor out) const;
  /// out = epilogue(x). Here and in `norm` and `softmax`, `out` may be `x`.
  virtual void elementwise(Tensor x, const Epilogue& epilogue, Tensor out) const = 0;
  virtual void norm(Tensor x, const NormOp& op, Tensor out) const = 0;
  virtual void edit(Tensor x, const EditOp& op) const;
  /// In place, for every head of `x`.
  virtual void rotate(Tensor x, const RotaryOp& op) const = 0;
  /// A row of nothing but −∞ becomes zeros.
  virtual void softmax(Tensor x, Tensor out) const = 0;
  /// out[i, 0] = log Σ exp(x[i, ·]), which turns logits into log-probabilities.
  virtual void log_sum_exp(Tensor x, Tensor out) const = 0;

  /// Room for the keys and values of `positions` tokens. Those bytes are also the start of any
  /// longer store, so a cache grows, or is copied, with a plain copy.
  [[nodiscard]] virtual size_t kv_bytes(HeadShape shape, int positions) const = 0;
  /// Writes each span's rows of `keys` and `values` to its store, at their positions.
  virtual void store_kv(HeadShape shape, std::span<const AttentionSpan> spans, Tensor keys,
                        Tensor values) const = 0;
  /// out is [rows, heads · dim].
  virtual void attention(const AttentionOp& op, Tensor out) const = 0;

  /// Unfused attention, for one head of one span; `softmax` goes between these two.
  /// `scores` is [span.rows, span.keys], with −∞ where masked.
  virtual void attention_scores(const AttentionOp& op, const AttentionSpan& span, int head,
                                Tensor scores) const = 0;
  /// out = pattern · V, as [span.rows, dim].
  virtual void attention_mix(const AttentionOp& op, const AttentionSpan& span, int head,
                             Tensor pattern, Tensor out) const = 0;

  [[nodiscard]] virtual const Backward& backward() const = 0;

  [[nodiscard]] Arena make_arena() const {
    return Arena([this](size_t bytes) { return allocate(bytes); });
  }
};

/// Copies a vector into `arena`, which is the backend's.
const float* upload(std::vector<float> values, const Backend& backend, Arena& arena);
/// Packs plain rows on the host, in f32.
Matrix pack_rows(const Backend& backend, Tensor rows, bool transposed, Arena& arena);
/// A vector in a backend's memory, on the host. Null gives `size` copies of `absent`.
std::vector<float> to_host(const Backend& backend, const float* vector, int size, float absent = 0);
/// Those rows of a matrix, end to end, on the host.
std::vector<float> rows_to_host(const Backend& backend, const Matrix& matrix,
                                std::span<const int> rows);

}  // namespace clearhead
