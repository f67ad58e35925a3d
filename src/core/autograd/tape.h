#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "base/memory.h"
#include "ops/backend.h"

namespace clearhead {

/// Where the gradients of the weights go. Weights that are not listed are not learned.
struct WeightGradients {
  struct OfMatrix {
    Matrix twin;
    bool written = false;  ///< Until then it holds anything.
    int fixed_row = -1;    ///< A padding token's, which lookups do not teach.
  };
  std::unordered_map<const void*, OfMatrix> matrices;  ///< By the weights' own address.
  std::unordered_map<const float*, float*> vectors;
};

/// What a forward pass leaves behind so that it can be run backwards: a step for each operation,
/// and room for each result's gradient. That room is taken when the first gradient arrives, and
/// given back once it has been passed on, so it stays in the processor's caches.
class Tape {
 public:
  explicit Tape(const Backend& backend, WeightGradients* weights = nullptr)
      : backend_(backend),
        weights_(weights),
        arena_([&backend](size_t bytes) { return backend.allocate_scratch(bytes); }) {}

  /// Notes a new result, which is dense, and the step that passes its gradient on.
  void record(Tensor result, std::function<void(Tensor gradient)> backward);
  /// The same for a step that changed something in place.
  void record(std::function<void()> backward) { steps_.push_back(std::move(backward)); }
  /// Notes an input that no operation made. Its gradient is kept, and each backward pass adds to
  /// it.
  void watch(Tensor input) { results_[input.data] = {input}; }
  [[nodiscard]] bool holds(Tensor x) const;

  /// Drops the steps so far, at an operation that has no backward. Nothing before it gets a
  /// gradient.
  void cut() { steps_.clear(); }
  /// Takes the steps from the last to the first. The tape stays, so it can be run again from other
  /// gradients. If a watched input was changed in place, call `zero_gradients` in between.
  void run_backward();
  /// Forgets the gradients of the watched inputs.
  void zero_gradients();
  void clear();

  /// The gradient so far of a result, or of any part of one. Throws if the tape does not hold it.
  Tensor gradient(Tensor x) { return room_for(x, true).tensor; }
  Target target(Tensor x) { return room_for(x, false); }
  /// Adds the gradient of `result`, which is of no more use, to that of `x`.
  void pass_on(Tensor result, Tensor x);
  /// Lasts until the tape is cleared.
  Tensor scratch(int rows, int cols) { return arena_.tensor(rows, cols); }

  /// An empty tape whose weights' gradients go to the same places.
  [[nodiscard]] Tape sibling() const { return Tape(backend_, weights_); }
  /// Null if those weights are not learned.
  [[nodiscard]] WeightGradients::OfMatrix* gradient_of(const Matrix& weights) const;
  [[nodiscard]] float* gradient_of(const float* weights) const;

 private:
  struct Result {
    Tensor values;
    float* gradient = nullptr;

    [[nodiscard]] size_t size() const { return size_t{1} * values.rows * values.stride; }
  };

  Result& holder_of(Tensor x);
  void release_gradient(Result& result);
  Target room_for(Tensor x, bool zeroed);

  const Backend& backend_;
  WeightGradients* weights_;
  std::vector<std::function<void()>> steps_;
  std::map<const float*, Result> results_;
  Arena arena_;
  std::unordered_map<size_t, std::vector<float*>> spare_;  // By size.
};

}  // namespace clearhead
