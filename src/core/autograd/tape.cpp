#include "autograd/tape.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace clearhead {

void Tape::record(Tensor result, std::function<void(Tensor gradient)> backward) {
  results_[result.data] = {result};
  record([this, result, backward = std::move(backward)] {
    backward(gradient(result));
    release_gradient(holder_of(result));
  });
}

bool Tape::holds(Tensor x) const {
  const auto after = results_.upper_bound(x.data);
  if (after == results_.begin()) return false;
  const Tensor whole = std::prev(after)->second.values;
  const auto end = [](Tensor t) { return t.row(t.rows - 1) + t.cols; };
  return std::less_equal()(end(x), end(whole)) && (x.rows == 1 || x.stride == whole.stride);
}

Tape::Result& Tape::holder_of(Tensor x) {
  if (!holds(x)) throw std::logic_error("an operation's input is not on the tape; watch it first");
  return std::prev(results_.upper_bound(x.data))->second;
}

void Tape::release_gradient(Result& result) {
  if (result.gradient == nullptr) return;
  spare_[result.size()].push_back(std::exchange(result.gradient, nullptr));
}

void Tape::run_backward() {
  std::for_each(steps_.rbegin(), steps_.rend(), [](const auto& step) { step(); });
}

void Tape::zero_gradients() {
  for (auto& [address, result] : results_) release_gradient(result);
}

void Tape::clear() {
  steps_.clear();
  results_.clear();
  spare_.clear();
  arena_.rewind({});
}

Target Tape::room_for(Tensor x, bool zeroed) {
  Result& whole = holder_of(x);
  bool add = true;
  if (whole.gradient == nullptr) {
    std::vector<float*>& spare = spare_[whole.size()];
    if (spare.empty()) spare.push_back(arena_.floats(whole.size()));
    whole.gradient = spare.back();
    spare.pop_back();
    add = zeroed || x.rows != whole.values.rows || x.cols != whole.values.cols;
    Tensor room = whole.values;
    room.data = whole.gradient;
    if (add) backend_.backward().clear(room);
  }
  return {{whole.gradient + (x.data - whole.values.data), x.rows, x.cols, x.stride}, add};
}

void Tape::pass_on(Tensor result, Tensor x) {
  Result& from = holder_of(result);
  Result& to = holder_of(x);
  if (to.gradient == nullptr && to.size() == from.size())
    return std::swap(from.gradient, to.gradient);
  backend_.elementwise(gradient(result), {.residual = gradient(x)}, gradient(x));
}

WeightGradients::OfMatrix* Tape::gradient_of(const Matrix& weights) const {
  if (weights_ == nullptr) return nullptr;
  const auto found = weights_->matrices.find(weights.data);
  return found == weights_->matrices.end() ? nullptr : &found->second;
}

float* Tape::gradient_of(const float* weights) const {
  if (weights_ == nullptr) return nullptr;
  const auto found = weights_->vectors.find(weights);
  return found == weights_->vectors.end() ? nullptr : found->second;
}

}  // namespace clearhead
