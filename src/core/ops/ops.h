// The operations that a transformer is made of, as plain data. reference.cpp says what each means.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "base/quantization.h"
#include "base/tensor.h"

namespace clearhead {

/// A learned matrix of `outputs` rows by `inputs` columns, in a layout private to its backend.
/// An embedding table has a row for each id.
struct Matrix {
  const void* data = nullptr;
  int outputs = 0;
  int inputs = 0;
  int layout = 0;
  int first_input = 0;  ///< A product may use only the inputs from here on, as many as it is given.
  std::span<const int> outliers = {};  ///< MatrixSource::outliers, if the dtype keeps them apart.
  Dtype format = Dtype::f32;       ///< Of these weights. Each matrix of a model may have its own.
  Quantization quantization = {};  ///< Set if and only if the format is int4, whatever its bits.
  /// If the later outputs are held in another way, those. `outputs` counts them too.
  const Matrix* rest = nullptr;

  explicit operator bool() const { return data != nullptr; }
  [[nodiscard]] int own_outputs() const {
    return rest != nullptr ? outputs - rest->outputs : outputs;
  }
};

inline constexpr int kMaxOutliers = 14;

/// Where a backend reads a matrix from, a few rows at a time, so no second copy of it ever exists.
struct MatrixSource {
  int outputs = 0;
  int inputs = 0;
  bool transposed = false;   ///< Stored rows are inputs, not outputs.
  bool lookup_only = false;  ///< Never multiplied, so in f32 it can stay in plain rows.
  /// Copies stored rows [first, first + count). Called on several threads at once.
  std::function<void(int first, int count, float* into)> read;
  bool exact = false;  ///< A small table that is only looked up, and stays f32 at every dtype.
  /// Inputs that are expected to be huge, at most kMaxOutliers. They and their weights stay f32.
  std::vector<int> outliers = {};
  std::optional<Dtype> format = {};  ///< Unset is the backend's dtype.
  Quantization quantization = {};    ///< For the format int4. Unset is our own, of four bits.
  /// If set, the weights are quantised in that way already, and are kept as they are. Copies the
  /// groups of outputs [first, first + count).
  std::function<void(int first, int count, QuantizedGroup* into)> read_groups = {};
  /// If set, the same outputs as runs that each have a format of their own.
  std::vector<MatrixSource> parts = {};
};

/// LoRA: scale · (x·Aᵀ)·Bᵀ is added to a layer's outputs. A layer that joins several projections
/// has a B for each, which reads that projection's own rows of A.
struct LowRank {
  Matrix a;               ///< [projections · rank, inputs]
  std::vector<Matrix> b;  ///< Each is [outputs, rank].
  float scale = 1;
};

struct LinearWeights {
  Matrix matrix;
  const float* bias = nullptr;
  const LowRank* adapter = nullptr;  ///< Only in training. Loading merges an adapter instead.
};

struct NormWeights {
  const float* gain = nullptr;
  const float* bias = nullptr;
};

enum class Activation { none, relu, gelu, gelu_tanh, silu, tanh };

/// What is fused after a matrix product: activation(sum · scale + bias) · gate + residual.
/// Every part is optional.
struct Epilogue {
  const float* bias = nullptr;
  Activation activation = Activation::none;
  Tensor gate;
  Tensor residual;
  float scale = 1;

  [[nodiscard]] bool is_empty() const {
    return bias == nullptr && activation == Activation::none && !gate && !residual && scale == 1;
  }
  /// For the result's columns from `first` on.
  [[nodiscard]] Epilogue from_column(int first) const {
    const auto later = [&](Tensor t) { return t ? t.slice_cols(first, t.cols - first) : t; };
    return {bias != nullptr ? bias + first : nullptr, activation, later(gate), later(residual),
            scale};
  }
};

/// Neighbouring rows that go through one matrix.
struct RowGroup {
  int first_row = 0;
  int rows = 0;
  Matrix matrix;
};

/// Several linear layers at once, as a mixture of experts needs. The matrices have one shape,
/// format and list of outliers.
struct GroupedLinearOp {
  std::span<const RowGroup> groups;  ///< Of the result's rows.
  std::span<const int> sources;      ///< For each of those, its row of the input. Empty is its own.
  Epilogue epilogue;
};

/// One term of a weighted sum of rows.
struct WeightedRow {
  int row = 0;
  float weight = 0;
};

/// Row i of the result is the sum of terms [starts[i], starts[i + 1]), in that order.
struct SumRowsOp {
  std::span<const int> starts;
  std::span<const WeightedRow> terms;
};

enum class NormKind {
  none,   ///< Gain and bias alone.
  layer,  ///< Subtract the row's mean, then divide by its root mean square.
  rms,    ///< Divide by the root mean square.
};

/// (x − mean) / scale · gain + bias for each row, where scale = √(mean square + epsilon).
struct NormOp {
  NormKind kind = NormKind::layer;
  float epsilon = 0;
  const float* gain = nullptr;
  const float* bias = nullptr;
  Tensor scale_out;  ///< [rows, 1]: receives each row's scale, if set.
  Tensor scale_in;   ///< [rows, 1]: replaces each row's scale, if set.
  int group = 0;     ///< If set, each run of this many columns is normalised as a row of its own.
  float gain_offset = 0;  ///< Added to the gain, which some models store as its distance from 1.
};

/// Which two elements of a vector make up its i-th pair.
enum class Pairing {
  halves,       ///< i and i + pairs.
  interleaved,  ///< 2i and 2i + 1.
};

/// RoPE: rotates each pair of a head's elements as a point on a plane. Elements past the pairs
/// stay.
struct RotaryOp {
  Tensor cos_sin;  ///< [rows, 2 · pairs]: the cosine of each pair's angle, then the sines.
  int head_dim = 0;
  Pairing pairing = Pairing::halves;
};

inline constexpr int kMaxHeadDim = 512;
inline constexpr int kMaxBiasReach = 1024;

/// The score of a key that a query may not see.
inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

enum class EditKind { replace, add, scale };

/// Changes activations in place. Adding and scaling leave a masked score masked.
struct EditOp {
  EditKind kind = EditKind::replace;
  Tensor value;  ///< A stride of 0 repeats one row, and a single column is repeated along the row.
};

struct HeadShape {
  int heads = 0;
  int kv_heads = 0;  ///< Query head h reads key/value head h / (heads / kv_heads).
  int dim = 0;

  [[nodiscard]] int q_width() const { return heads * dim; }
  [[nodiscard]] int kv_width() const { return kv_heads * dim; }
  [[nodiscard]] int kv_head_of(int head) const { return head / (heads / kv_heads); }
};

/// A ring of keys and values holds a multiple of this many positions.
inline constexpr int kRingStep = 64;

/// One sequence's share of a ragged batch, and the keys and values that it attends to.
struct AttentionSpan {
  int first_row = 0;  ///< In the batch.
  int rows = 0;
  int first_position = 0;  ///< Of that row, in its sequence.
  int keys = 0;
  std::byte* kv = nullptr;  ///< Written by Backend::store_kv, in the backend's layout.
  int ring = 0;  ///< If set, `kv` holds only this many positions, and each overwrites the oldest.

  [[nodiscard]] int slot_of(int position) const { return ring > 0 ? position % ring : position; }
};

/// softmax(cap(scale · QKᵀ) + bias + mask) · V, for every head of every sequence.
struct AttentionOp {
  HeadShape shape;
  float scale = 1;
  bool causal = false;  ///< A query sees no key after its own position.
  Tensor queries;       ///< [rows, heads · dim]
  std::span<const AttentionSpan> spans;
  int window = 0;  ///< If set, a query sees only keys that are less than this far away.
  /// [2 · reach + 1, heads], if set: row reach + d is added to the score of a key that lies d after
  /// its query. Keys that are further away take the first or last row.
  Tensor distance_bias;
  float score_cap = 0;  ///< If set, a score s becomes score_cap · tanh(s / score_cap).

  [[nodiscard]] int bias_reach() const { return distance_bias.rows / 2; }

  struct KeyRange {
    int begin;
    int end;
  };
  /// The mask: the keys that the query at `position` may see.
  [[nodiscard]] KeyRange visible(const AttentionSpan& span, int position) const {
    const int reach = causal ? 1 : window > 0 ? window : span.keys;
    return {window > 0 && position >= window ? position - window + 1 : 0,
            reach < span.keys - position ? position + reach : span.keys};
  }
};

}  // namespace clearhead
