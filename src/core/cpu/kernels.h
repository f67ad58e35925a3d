// The CPU backend of one level. Its methods are defined in the file that each group names.
#pragma once

#include <algorithm>
#include <memory>

#include "base/thread_pool.h"
#include "ops/backend.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

class Kernels final : public Backend, public Backward {
 public:
  Kernels(std::string name, std::shared_ptr<ThreadPool> pool, Dtype dtype)
      : name_(std::move(name)),
        dtype_(dtype),
        shared_pool_(std::move(pool)),
        pool_(*shared_pool_) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] int threads() const override { return pool_.threads(); }
  void run_on_host(int count, FunctionRef<void(int)> task) const override {
    pool_.run(count, task);
  }
  [[nodiscard]] Dtype dtype() const override { return dtype_; }
  [[nodiscard]] const Backward& backward() const override { return *this; }

  // panels.cpp
  Matrix pack(const MatrixSource& source, Arena& arena) const override;
  [[nodiscard]] Matrix from_output(Matrix matrix, int first) const override;
  void lookup(const Matrix& table, std::span<const int> ids, Tensor out) const override;
  [[nodiscard]] size_t floats_in(const Matrix& matrix) const override;
  void lookup_backward(Tensor dy, std::span<const int> ids, const Matrix& d_table) const override;

  // linear.cpp
  void linear(Tensor x, const Matrix& weights, const Epilogue& epilogue, Tensor out) const override;
  void grouped_linear(Tensor x, const GroupedLinearOp& op, Tensor out) const override;

  // rowwise.cpp
  void sum_rows(Tensor x, const SumRowsOp& op, Tensor out) const override;
  void copy(Tensor from, Tensor to) const override;
  void elementwise(Tensor x, const Epilogue& epilogue, Tensor out) const override;
  void norm(Tensor x, const NormOp& op, Tensor out) const override;
  void rotate(Tensor x, const RotaryOp& op) const override;
  void softmax(Tensor x, Tensor out) const override;
  void log_sum_exp(Tensor x, Tensor out) const override;

  // kv_tiles.cpp
  [[nodiscard]] size_t kv_bytes(HeadShape shape, int positions) const override;
  void store_kv(HeadShape shape, std::span<const AttentionSpan> spans, Tensor keys,
                Tensor values) const override;
  void load_kv(HeadShape shape, const std::byte* store, Tensor keys, Tensor values) const override;

  // attention.cpp
  void attention(const AttentionOp& op, Tensor out) const override;
  void attention_scores(const AttentionOp& op, const AttentionSpan& span, int head,
                        Tensor scores) const override;
  void attention_mix(const AttentionOp& op, const AttentionSpan& span, int head, Tensor pattern,
                     Tensor out) const override;

  // linear_backward.cpp
  void linear_backward(Tensor dy, const Matrix& weights, Target dx) const override;
  void weights_backward(Tensor x, Tensor dy, const Matrix& d_weights, bool add,
                        float* d_bias) const override;

  // rowwise_backward.cpp
  void clear(Tensor x) const override;
  void activation_backward(Tensor x, Activation activation, Tensor gate, Tensor dy,
                           Tensor d_gate) const override;
  void norm_backward(Tensor x, const NormOp& op, Tensor dy,
                     const NormGradients& into) const override;
  void dropout(Tensor x, const DropoutOp& op) const override;
  void cross_entropy(Tensor logits, std::span<const int> targets, float weight,
                     std::span<float> losses) const override;

  // attention_backward.cpp
  void attention_backward(const AttentionOp& op, const AttentionGradients& with) const override;

  // adamw.cpp
  [[nodiscard]] double sum_of_squares(std::span<const float> values) const override;
  void adamw(const AdamState& state, const AdamStep& step) const override;

 private:
  Matrix pack_parts(std::span<const MatrixSource> parts, Arena& arena) const;

  /// Enough work for a task to outweigh the cost of scheduling it.
  static int band_rows(Tensor x) { return ceil_div(16384, std::max(x.cols, 1)); }

  /// Calls work(first, count) for the rows of `x`, a band at a time.
  template <typename Work>
  void for_each_band(Tensor x, const Work& work) const {
    const int step = band_rows(x);
    pool_.run(ceil_div(x.rows, step),
              [&](int task) { work(task * step, std::min(step, x.rows - task * step)); });
  }

  template <typename Work>
  void for_each_row(Tensor x, const Work& work) const {
    for_each_band(x, [&](int first, int count) {
      for (int row = first; row < first + count; ++row) work(row);
    });
  }

  std::string name_;
  Dtype dtype_;
  std::shared_ptr<ThreadPool> shared_pool_;
  ThreadPool& pool_;
};

/// Applies the epilogue to `count` sums, which belong at `row`, `col` of the result.
void finish_row(const float* sums, int count, const Epilogue& epilogue, int row, int col,
                Tensor out);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
