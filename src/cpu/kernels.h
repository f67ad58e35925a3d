// The CPU backend of one level. Its methods are defined in the file that each group names.
#pragma once

#include <algorithm>

#include "base/thread_pool.h"
#include "ops/backend.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

class Kernels final : public Backend {
 public:
  Kernels(std::string name, int threads, Dtype dtype)
      : name_(std::move(name)), dtype_(dtype), pool_(threads) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] int threads() const override { return pool_.threads(); }
  [[nodiscard]] Dtype dtype() const override { return dtype_; }

  // panels.cpp
  Matrix pack(const MatrixSource& source, Arena& arena) const override;
  void lookup(const Matrix& table, std::span<const int> ids, Tensor out) const override;

  // linear.cpp
  void linear(Tensor x, const Matrix& weights, const Epilogue& epilogue, Tensor out) const override;

  // rowwise.cpp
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

  // attention.cpp
  void attention(const AttentionOp& op, Tensor out) const override;
  void attention_scores(const AttentionOp& op, const AttentionSpan& span, int head,
                        Tensor scores) const override;
  void attention_mix(const AttentionOp& op, const AttentionSpan& span, int head, Tensor pattern,
                     Tensor out) const override;

 private:
  /// Calls work(first, count) for the rows of `x`, in tasks large enough to repay handing them out.
  template <typename Work>
  void for_each_band(Tensor x, const Work& work) const {
    constexpr int kFloatsPerTask = 16384;
    const int step = ceil_div(kFloatsPerTask, std::max(x.cols, 1));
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
  mutable ThreadPool pool_;
};

/// Applies the epilogue to `count` sums, which belong at `row`, `col` of the result.
void finish_row(const float* sums, int count, const Epilogue& epilogue, int row, int col,
                Tensor out);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
