#include "model/tape.h"

#include <utility>

namespace clearhead {

void Tape::record(Tensor result, std::function<void(Tensor gradient)> backward) {
  results_[result.data] = {result};
  record([this, result, backward = std::move(backward)] {
    backward(gradient(result));
    Result& done = holder_of(result);
    if (done.gradient != nullptr)
      spare_[done.size()].push_back(std::exchange(done.gradient, nullptr));
  });
}

void Tape::run_backward() {
  for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
  clear();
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
    if (add)
      backend_.backward().clear(
          Tensor::dense(whole.gradient, whole.values.rows, whole.values.cols));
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
