// The optimiser's passes over the parameters, which are bound by memory bandwidth.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/vector_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

constexpr size_t kOptimiserRun = 16384;

/// A moment whose gradients stay zero would decay into subnormal numbers, which are slow.
inline Vec unless_tiny(Vec v) { return abs(v) < 1e-30F ? Vec{} : v; }

void adamw_run(const AdamState& state, const AdamStep step, size_t first, int count) {
  const auto rate =
      static_cast<float>(step.learning_rate / (1 - std::pow(step.beta1, step.number)));
  const auto unbias = static_cast<float>(1 / std::sqrt(1 - std::pow(step.beta2, step.number)));
  const float kept = 1 - step.learning_rate * step.weight_decay;
  float* weights = state.weights.data() + first;
  const float* gradients = state.gradients + first;
  float* means = state.means + first;
  float* squares = state.squares + first;
  for (int i = 0; i < count; i += kLanes) {
    const int left = count - i;
    const Vec gradient = load(gradients + i, left) * step.gradient_scale;
    const Vec mean =
        unless_tiny(mul_add(load(means + i, left), splat(step.beta1), gradient * (1 - step.beta1)));
    const Vec square = unless_tiny(mul_add(load(squares + i, left), splat(step.beta2),
                                           gradient * gradient * (1 - step.beta2)));
    const Vec move = mean / mul_add(sqrt(square), splat(unbias), splat(step.epsilon));
    store(mean, means + i, left);
    store(square, squares + i, left);
    store(mul_add(move, splat(-rate), load(weights + i, left) * kept), weights + i, left);
  }
}

}  // namespace

double Kernels::sum_of_squares(std::span<const float> values) const {
  std::vector<double> sums(ceil_div(values.size(), kOptimiserRun));
  pool_.run(static_cast<int>(sums.size()), [&](int task) {
    const size_t first = task * kOptimiserRun;
    const auto count = static_cast<int>(std::min(kOptimiserRun, values.size() - first));
    Bundle sum{};
    for (int i = 0; i < count; i += kBundle) {
      sum = each([](Vec v, Vec so_far) { return mul_add(v, v, so_far); },
                 load_bundle(&values[first + i], count - i), sum);
    }
    sums[task] = sum_of_lanes(sum_of(sum));
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void Kernels::adamw(const AdamState& state, const AdamStep& step) const {
  const size_t size = state.weights.size();
  // A long run for each task, which the processor's prefetcher follows.
  const size_t run =
      std::max(kOptimiserRun, round_up(size / (size_t{8} * pool_.threads()), kOptimiserRun));
  pool_.run(static_cast<int>(ceil_div(size, run)), [&](int task) {
    adamw_run(state, step, task * run, static_cast<int>(std::min(run, size - task * run)));
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
