#include "adapters/lora_merge.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>

namespace clearhead {
namespace {

/// Every processor has vectors of four floats. Left to itself, GCC vectorises along the rank.
using Lanes = float __attribute__((vector_size(16)));
constexpr size_t kLanes = sizeof(Lanes) / sizeof(float);
constexpr size_t kTileColumns = 32;  // Their sums fit in registers.
constexpr size_t kBlockRows = 16;    // These stay in the cache while every tile is added.

/// As it is stored, the matrix is weight [rows, cols] + left [rows, rank] · right [rank, cols].
class MergedMatrix {
 public:
  MergedMatrix(StoredTensor weight, LoraUpdate update)
      : weight_(std::move(weight)),
        update_(std::move(update)),
        rows_(weight_.shape[0]),
        cols_(weight_.shape[1]),
        rank_(update_.a.shape[0]) {}

  void read(uint64_t first, size_t count, float* into) {
    prepare();
    const size_t skipped = first % cols_;
    if (skipped == 0 && count % cols_ == 0) return read_rows(first / cols_, count / cols_, into);
    const size_t rows = (skipped + count + cols_ - 1) / cols_;
    std::vector<float> whole(rows * cols_);
    read_rows(first / cols_, rows, whole.data());
    std::copy_n(whole.data() + skipped, count, into);
  }

 private:
  /// The factors stay on disk until the first read, as checking a model reads no weights.
  void prepare() {
    const std::scoped_lock lock(mutex_);
    if (prepared_) return;
    const std::vector<float> a = update_.a.read_all();
    const std::vector<float> b = update_.b.read_all();
    const bool transposed = update_.transposed;
    left_.resize(rows_ * rank_);
    right_.assign((cols_ + kTileColumns - 1) / kTileColumns * kTileColumns * rank_, 0);
    for (size_t k = 0; k < rank_; ++k) {
      for (size_t row = 0; row < rows_; ++row) {
        left_[row * rank_ + k] =
            update_.scale * (transposed ? a[k * rows_ + row] : b[row * rank_ + k]);
      }
      for (size_t col = 0; col < cols_; ++col) {
        right_[(col / kTileColumns * rank_ + k) * kTileColumns + col % kTileColumns] =
            transposed ? b[col * rank_ + k] : a[k * cols_ + col];
      }
    }
    if (update_.magnitude) magnitudes_ = update_.magnitude->read_all();
    if (update_.magnitude && transposed) find_column_scales();
    prepared_ = true;
  }

  /// Here an output is a column, so DoRA needs a pass over the whole matrix for its length.
  void find_column_scales() {
    std::vector<double> squares(cols_);
    std::vector<float> block(kBlockRows * cols_);
    for (size_t first = 0; first < rows_; first += kBlockRows) {
      const size_t count = std::min(kBlockRows, rows_ - first);
      read_sums(first, count, block.data());
      for (const float* row = block.data(); row < block.data() + count * cols_; row += cols_) {
        for (size_t col = 0; col < cols_; ++col) squares[col] += double{row[col]} * row[col];
      }
    }
    column_scales_.resize(cols_);
    for (size_t col = 0; col < cols_; ++col)
      column_scales_[col] = static_cast<float>(magnitudes_[col] / std::sqrt(squares[col]));
  }

  void read_rows(size_t first, size_t count, float* into) const {
    read_sums(first, count, into);
    if (!update_.magnitude) return;
    for (size_t row = first; row < first + count; ++row, into += cols_) {
      if (update_.transposed) {
        for (size_t col = 0; col < cols_; ++col) into[col] *= column_scales_[col];
        continue;
      }
      double squares = 0;
      for (size_t col = 0; col < cols_; ++col) squares += double{into[col]} * into[col];
      const auto scale = static_cast<float>(magnitudes_[row] / std::sqrt(squares));
      for (size_t col = 0; col < cols_; ++col) into[col] *= scale;
    }
  }

  void read_sums(size_t first, size_t count, float* into) const {
    weight_.read(uint64_t{first} * cols_, count * cols_, into);
    for (size_t block = 0; block < count; block += kBlockRows) {
      for (size_t col = 0; col < cols_; col += kTileColumns) {
        for (size_t row = block; row < std::min(count, block + kBlockRows); ++row) {
          add_tile(&left_[(first + row) * rank_], &right_[col * rank_],
                   std::min(kTileColumns, cols_ - col), into + row * cols_ + col);
        }
      }
    }
  }

  /// into [count] += left [rank] · right [rank, kTileColumns]
  void add_tile(const float* left, const float* right, size_t count, float* into) const {
    std::array<Lanes, kTileColumns / kLanes> sums{};
    for (size_t k = 0; k < rank_; ++k, right += kTileColumns) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kTileColumns / kLanes; ++i) {
        Lanes lanes;
        std::memcpy(&lanes, right + i * kLanes, sizeof lanes);
        sums[i] += lanes * left[k];
      }
    }
    const auto update = std::bit_cast<std::array<float, kTileColumns>>(sums);
    for (size_t col = 0; col < count; ++col) into[col] += update[col];
  }

  StoredTensor weight_;
  LoraUpdate update_;
  size_t rows_;
  size_t cols_;
  size_t rank_;
  std::mutex mutex_;
  bool prepared_ = false;
  std::vector<float> left_;   // [rows, rank], times the scale
  std::vector<float> right_;  // [tile, rank, kTileColumns], padded with zeros
  std::vector<float> magnitudes_;
  std::vector<float> column_scales_;
};

}  // namespace

StoredTensor merge_lora(const StoredTensor& weight, LoraUpdate update) {
  StoredTensor merged = weight;
  // A GGUF file's codes cannot hold the sum.
  if (merged.format == Dtype::int4) merged.format = Dtype::int8;
  merged.quantization = {};
  merged.read_groups = {};
  merged.compute = std::bind_front(&MergedMatrix::read,
                                   std::make_shared<MergedMatrix>(weight, std::move(update)));
  return merged;
}

}  // namespace clearhead
