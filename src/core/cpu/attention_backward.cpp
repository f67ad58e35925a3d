// Attention's backward never holds n × n either. It takes a band of queries at a time,
// recomputes their weights, and passes their gradients on to the queries, keys and values.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/blocks.h"
#include "cpu/kernels.h"
#include "cpu/row_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

constexpr int kQueryBand = 32;
/// A band's keys start and end at multiples of these.
constexpr int kKeyStart = std::max(kPanel, kBundle);
constexpr int kKeyEnd = kBundle;

/// One sequence's key/value head, and the query heads that read it.
class HeadBackward {
 public:
  HeadBackward(const AttentionOp& op, const AttentionGradients& with, size_t index)
      : op_(op), with_(with), index_(index), span_(op.spans[index]), dim_(op.shape.dim) {
    lay_out();
  }

  void run(int first_key, int kv_head) {
    const auto own = [&](Tensor all) {
      return all.slice_rows(first_key, span_.keys).slice_cols(kv_head * dim_, dim_);
    };
    for (const Tensor all : {with_.keys, with_.values, with_.dk, with_.dv}) prefetch(own(all));
    keys_.fill(own(with_.keys));
    keys_transposed_.fill_transposed(own(with_.keys));
    values_transposed_.fill_transposed(own(with_.values));
    std::fill(dk_.data, dv_.row(span_.keys), 0.0F);

    const int group = op_.shape.heads / op_.shape.kv_heads;
    for (head_ = kv_head * group; head_ < (kv_head + 1) * group; ++head_) {
      for (row_ = 0; row_ < span_.rows; row_ += kQueryBand) take_band();
    }
    add(dk_, op_.scale, own(with_.dk));
    add(dv_, 1, own(with_.dv));
  }

 private:
  void lay_out() {
    const int keys = span_.keys;
    const size_t wide = round_up(keys, kKeyStart) + 16;
    const size_t deep = round_up(dim_, kPanel);
    thread_local std::vector<Word> room;
    float* next = make_room(room, 5 * wide * deep + kQueryBand * (5 * wide + 2 * deep));
    const auto take = [&](size_t floats) { return std::exchange(next, next + floats); };
    keys_ = {take(wide * deep), keys, dim_};
    keys_transposed_ = {take(wide * deep), dim_, keys};
    values_transposed_ = {take(wide * deep), dim_, keys};
    for (Tensor* sums : {&dk_, &dv_})
      *sums = {take(keys * deep), keys, dim_, static_cast<int>(deep)};
    for (Tensor* grid : {&weights_, &edited_, &gradients_, &cap_slopes_})
      *grid = {take(kQueryBand * wide), 0, 0, static_cast<int>(wide)};
    transposed_ = take(kQueryBand * wide);
    staged_ = take(kQueryBand * deep);
    dq_ = {take(kQueryBand * deep), kQueryBand, dim_, static_cast<int>(deep)};
  }

  /// Of the band's first query.
  [[nodiscard]] int position() const { return span_.first_position + row_; }

  void take_band() {
    const int rows = std::min(kQueryBand, span_.rows - row_);
    // A watcher sees the whole grid, and may unmask some of it.
    const bool open = with_.watch != nullptr;
    begin_ = open ? 0 : op_.visible(span_, position()).begin / kKeyStart * kKeyStart;
    const int count = (open ? span_.keys : op_.visible(span_, position() + rows - 1).end) - begin_;
    for (Tensor* grid : {&weights_, &edited_, &gradients_, &cap_slopes_})
      *grid = {grid->data, rows, count, grid->stride};
    const auto own = [&](Tensor all) {
      return all.slice_rows(span_.first_row + row_, rows).slice_cols(head_ * dim_, dim_);
    };

    for (const Tensor all : {op_.queries, with_.dz, with_.dq}) prefetch(own(all));
    keys_transposed_.multiply_into(weights_, own(op_.queries), false, 0, begin_);
    finish_scores();
    show(GridStage::scores, weights_);
    for (int i = 0; i < rows; ++i)
      softmax_row(weights_.row(i), round_up(count, kKeyEnd), weights_.row(i));
    if (open) std::copy_n(weights_.data, rows * weights_.stride, edited_.data);
    show(GridStage::pattern, edited_);

    values_transposed_.multiply_into(gradients_, own(with_.dz), false, 0, begin_);
    show(GridStage::pattern_gradient, gradients_);
    for (int i = 0; i < rows; ++i) softmax_backward(weights_.row(i), count, gradients_.row(i));
    show(GridStage::scores_gradient, gradients_);
    if (with_.d_distance_bias) pass_to_bias();
    for (int i = 0; i < rows && op_.score_cap > 0; ++i) {
      finish_row(gradients_.row(i), count, {.gate = cap_slopes_}, i, 0, gradients_);
    }

    keys_.multiply_into(dq_.slice_rows(0, rows), gradients_, false, begin_);
    add(dq_.slice_rows(0, rows), op_.scale, own(with_.dq));
    pass_to_keys(gradients_, own(op_.queries), dk_);
    pass_to_keys(open ? edited_ : weights_, own(with_.dz), dv_);
  }

  /// Scales, caps and masks them. Lanes past the last key, up to a whole bundle, are masked too.
  void finish_scores() const {
    const bool capped = op_.score_cap > 0;
    const float scale = capped ? 1 : op_.scale;
    for (int i = 0; i < weights_.rows; ++i) {
      float* scores = weights_.row(i);
      if (capped) soft_cap_row(scores, weights_.cols, op_.scale, op_.score_cap, cap_slopes_.row(i));
      const AttentionOp::KeyRange visible = op_.visible(span_, position() + i);
      for (int j = 0; j < round_up(weights_.cols, kKeyEnd); j += kLanes) {
        const IntVec key = lane_index() + (begin_ + j);
        const IntVec seen = (key >= visible.begin) & (key < visible.end);
        store(seen ? load(scores + j) * scale : splat(kMasked), scores + j);
      }
      for (int j = 0; j < weights_.cols && op_.distance_bias; ++j)
        scores[j] += bias_at(op_.distance_bias, i, j);
    }
  }

  /// Turns the weights' gradients into the scores'.
  static void softmax_backward(const float* weights, int count, float* d) {
    Vec sum{};
    for (int j = 0; j < count; j += kLanes) sum = mul_add(load(weights + j), load(d + j), sum);
    const float taken = sum_of_lanes(sum);
    for (int j = 0; j < count; j += kLanes) store(load(weights + j) * (load(d + j) - taken), d + j);
  }

  [[nodiscard]] float& bias_at(Tensor table, int row, int col) const {
    const int reach = op_.bias_reach();
    return table.row(reach + std::clamp(begin_ + col - position() - row, -reach, reach))[head_];
  }

  void pass_to_bias() const {
    for (int i = 0; i < gradients_.rows; ++i) {
      for (int j = 0; j < gradients_.cols; ++j)
        bias_at(with_.d_distance_bias, i, j) += gradients_.row(i)[j];
    }
  }

  /// sums += gridᵀ · vectors.
  void pass_to_keys(Tensor grid, Tensor vectors, Tensor sums) const {
    transpose(grid, transposed_, kQueryBand);
    const PanelBlock block{staged_, grid.rows, dim_};
    block.fill(vectors);
    block.multiply_into(sums.slice_rows(begin_, grid.cols),
                        {transposed_, grid.cols, grid.rows, kQueryBand}, true);
  }

  static void add(Tensor from, float factor, Tensor to) {
    for (int i = 0; i < from.rows; ++i) {
      for (int j = 0, left = to.cols; left > 0; j += kLanes, left -= kLanes) {
        store(mul_add(load(from.row(i) + j), splat(factor), load(to.row(i) + j, left)),
              to.row(i) + j, left);
      }
    }
  }

  void show(GridStage stage, Tensor grid) const {
    if (with_.watch != nullptr) (*with_.watch)(stage, index_, head_, position(), grid);
  }

  const AttentionOp& op_;
  const AttentionGradients& with_;
  size_t index_;
  const AttentionSpan& span_;
  int dim_;
  PanelBlock keys_{};
  PanelBlock keys_transposed_{};
  PanelBlock values_transposed_{};
  Tensor dk_;
  Tensor dv_;

  // The current band of queries, and its first key.
  int head_ = 0;
  int row_ = 0;
  int begin_ = 0;
  Tensor weights_;
  Tensor edited_;
  Tensor gradients_;
  Tensor cap_slopes_;
  Tensor dq_;
  float* transposed_ = nullptr;
  float* staged_ = nullptr;
};

}  // namespace

void Kernels::attention_backward(const AttentionOp& op, const AttentionGradients& with) const {
  const int kv_heads = op.shape.kv_heads;
  // All sequences add to the same biases, so a head then takes them in turn.
  const int groups = with.d_distance_bias ? 1 : static_cast<int>(op.spans.size());
  const auto take = [&](int task) {
    int first_key = 0;
    for (int i = 0; i < std::ssize(op.spans); first_key += op.spans[i++].keys) {
      if (i % groups == task / kv_heads) HeadBackward(op, with, i).run(first_key, task % kv_heads);
    }
  };
  if (with.watch == nullptr) return pool_.run(groups * kv_heads, take);
  for (int task = 0; task < groups * kv_heads; ++task) take(task);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
