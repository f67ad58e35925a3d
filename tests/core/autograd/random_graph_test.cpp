// The tape's gradients on random graphs of operations, against central differences of the same
// graphs written out in double precision.
#include <cmath>
#include <numeric>
#include <random>

#include "autograd/operations.h"
#include "ops/reference.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

constexpr int kRows = 4;
constexpr int kCols = 8;
constexpr int kSize = kRows * kCols;

using Numbers = std::vector<double>;

/// The values of a graph's parameters, and of its nodes so far.
struct Exact {
  std::vector<Numbers> parameters;
  std::vector<Numbers> nodes;
};

/// Every node is [kRows, kCols]. Each is made twice: on the tape, and as a formula for an element.
class RandomGraph {
 public:
  RandomGraph(const Backend& backend, unsigned seed) : backend_(backend), random_(seed) {
    const int input = add_parameter(kSize, [this] { return host(tape_.gradient(nodes_[0])); });
    const Tensor x = Tensor::dense(floats(parameters_[input]), kRows, kCols);
    tape_.watch(x);
    add_node(x, [=](const Exact& at, int i) { return at.parameters[input][i]; });
    constexpr std::array kMakers = {&RandomGraph::add_linear,   &RandomGraph::add_epilogue,
                                    &RandomGraph::add_norm,     &RandomGraph::add_split_norm,
                                    &RandomGraph::add_lookup,   &RandomGraph::add_selection,
                                    &RandomGraph::add_rotation, &RandomGraph::add_edit};
    for (int i = 0; i < 8; ++i) (this->*kMakers[pick(kMakers.size())])();
    for (size_t i = 0; i < nodes_.size(); ++i) loss_weights_.push_back(draw(kSize));
  }

  /// The loss is a weighted sum of every node.
  void run_backward() {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      backend_.copy(Tensor::dense(floats(loss_weights_[i]), kRows, kCols),
                    tape_.gradient(nodes_[i]));
    }
    tape_.run_backward();
  }

  /// Each parameter's gradient, along a random direction.
  void expect_right_gradients() {
    constexpr double kStep = 1e-6;
    for (size_t p = 0; p < parameters_.size(); ++p) {
      const Numbers direction = draw(parameters_[p].size());
      const auto loss_at = [&](double step) {
        std::vector<Numbers> moved = parameters_;
        for (size_t i = 0; i < direction.size(); ++i) moved[p][i] += step * direction[i];
        return loss(moved);
      };
      const std::vector<float> gradient = gradients_[p]();
      const double length =
          std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
      EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0),
                  (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep), 1e-4 * (1 + length))
          << "parameter " << p;
    }
  }

  std::vector<float> input_gradient() { return gradients_[0](); }
  Tape& tape() { return tape_; }

 private:
  using Formula = std::function<double(const Exact&, int element)>;

  [[nodiscard]] double loss(std::vector<Numbers> parameters) const {
    Exact at{std::move(parameters)};
    double sum = 0;
    for (size_t node = 0; node < formulas_.size(); ++node) {
      Numbers numbers(kSize);
      for (int i = 0; i < kSize; ++i) numbers[i] = formulas_[node](at, i);
      sum = std::inner_product(numbers.begin(), numbers.end(), loss_weights_[node].begin(), sum);
      at.nodes.push_back(numbers);
    }
    return sum;
  }

  int pick(size_t count) { return static_cast<int>(random_() % count); }
  int pick_node() { return pick(nodes_.size()); }
  Numbers draw(size_t count) {
    Numbers numbers(count);
    for (double& number : numbers) number = (pick(2047) - 1023) / 1024.0;  // Exact as a float.
    return numbers;
  }
  float* floats(const Numbers& numbers) {
    return const_cast<float*>(upload({numbers.begin(), numbers.end()}, backend_, arena_));
  }
  [[nodiscard]] std::vector<float> host(Tensor x) const {
    return to_host(backend_, x.data, x.rows * x.cols);
  }

  void add_node(Tensor node, Formula formula) {
    nodes_.push_back(node);
    formulas_.push_back(std::move(formula));
  }
  int add_parameter(size_t size, std::function<std::vector<float>()> gradient) {
    parameters_.push_back(draw(size));
    gradients_.push_back(std::move(gradient));
    return static_cast<int>(parameters_.size()) - 1;
  }
  std::pair<int, const float*> add_vector() {
    float* gradient = floats(Numbers(kCols));
    const int index =
        add_parameter(kCols, [=, this] { return to_host(backend_, gradient, kCols); });
    const float* vector = floats(parameters_[index]);
    learned_.vectors[vector] = gradient;
    return {index, vector};
  }
  Matrix pack(const Numbers& numbers) {
    const auto read = [&](int first, int count, float* into) {
      std::copy_n(&numbers[first * kCols], count * kCols, into);
    };
    return backend_.pack({.outputs = kCols, .inputs = kCols, .read = read}, arena_);
  }
  std::pair<int, Matrix> add_matrix() {
    const Matrix twin = pack(Numbers(size_t{kCols} * kCols));
    const int index = add_parameter(size_t{kCols} * kCols, [=, this] {
      return rows_to_host(backend_, twin, std::array{0, 1, 2, 3, 4, 5, 6, 7});
    });
    const Matrix matrix = pack(parameters_[index]);
    learned_.matrices[matrix.data] = {twin};
    return {index, matrix};
  }

  /// A random choice of an epilogue's fields, around `sum`. The bias is always there.
  std::pair<Epilogue, Formula> draw_epilogue(Formula sum) {
    const std::pair<int, const float*> bias = add_vector();
    const int gate = pick(2) == 0 ? pick_node() : -1;
    const int residual = pick(2) == 0 ? pick_node() : -1;
    const Epilogue then{bias.second, static_cast<Activation>(pick(6)),
                        gate < 0 ? Tensor{} : nodes_[gate],
                        residual < 0 ? Tensor{} : nodes_[residual], pick(2) == 0 ? 1 : -0.75F};
    return {then, [=, sum = std::move(sum)](const Exact& at, int i) {
              const double value = activate(
                  then.activation, sum(at, i) * then.scale + at.parameters[bias.first][i % kCols]);
              return value * (gate < 0 ? 1 : at.nodes[gate][i]) +
                     (residual < 0 ? 0 : at.nodes[residual][i]);
            }};
  }

  void add_linear() {
    const int x = pick_node();
    const Numbers frozen = draw(size_t{kCols} * kCols);
    const std::pair<int, Matrix> matrix = pick(2) == 0 ? add_matrix() : std::pair(-1, pack(frozen));
    const auto [then, formula] = draw_epilogue([=](const Exact& at, int i) {
      const double* weights =
          &(matrix.first < 0 ? frozen : at.parameters[matrix.first])[i % kCols * kCols];
      return std::inner_product(weights, weights + kCols, &at.nodes[x][i / kCols * kCols], 0.0);
    });
    add_node(operations_.linear(nodes_[x], {matrix.second, then.bias}, then), formula);
  }

  void add_epilogue() {
    const int x = pick_node();
    const auto [then, formula] =
        draw_epilogue([=](const Exact& at, int i) { return at.nodes[x][i]; });
    add_node(operations_.finish(nodes_[x], then), formula);
  }

  /// The mean and the scale of the row that holds element `i`.
  static std::pair<double, double> moments(const Numbers& x, int i, const NormOp& op) {
    const std::span row(&x[i / kCols * kCols], kCols);
    const double mean =
        op.kind == NormKind::layer ? std::accumulate(row.begin(), row.end(), 0.0) / kCols : 0;
    double square = 0;
    for (const double value : row) square += (value - mean) * (value - mean) / kCols;
    return {mean, std::sqrt(square + op.epsilon)};
  }

  void add_norm() {
    const int x = pick_node();
    const std::pair<int, const float*> gain = add_vector();
    const std::pair<int, const float*> bias = add_vector();
    NormOp op{pick(2) == 0 ? NormKind::layer : NormKind::rms, 0.01F, gain.second, bias.second};
    op.gain_offset = static_cast<float>(pick(2));
    add_node(operations_.norm(nodes_[x], op), [=](const Exact& at, int i) {
      const auto [mean, scale] = moments(at.nodes[x], i, op);
      return (at.nodes[x][i] - mean) / scale *
                 (at.parameters[gain.first][i % kCols] + op.gain_offset) +
             at.parameters[bias.first][i % kCols];
    });
  }

  /// One node's scale divides two others.
  void add_split_norm() {
    const int measured = pick_node();
    const NormOp op{NormKind::rms, 0.1F};
    const Tensor scale = operations_.norm_scale(nodes_[measured], op);
    for (const int x : {pick_node(), pick_node()}) {
      add_node(operations_.norm(nodes_[x], {.kind = op.kind, .scale_in = scale}),
               [=](const Exact& at, int i) {
                 return at.nodes[x][i] / moments(at.nodes[measured], i, op).second;
               });
    }
  }

  std::vector<int> draw_rows() { return {pick(kRows), pick(kRows), pick(kRows), pick(kRows)}; }

  void add_lookup() {
    const std::pair<int, Matrix> table = add_matrix();
    const std::vector<int> ids = draw_rows();
    add_node(operations_.lookup(table.second, ids, 1.5F), [=](const Exact& at, int i) {
      return 1.5 * at.parameters[table.first][ids[i / kCols] * kCols + i % kCols];
    });
  }

  void add_selection() {
    const int x = pick_node();
    const std::vector<int> rows = draw_rows();
    add_node(operations_.select_rows(nodes_[x], rows), [=](const Exact& at, int i) {
      return at.nodes[x][rows[i / kCols] * kCols + i % kCols];
    });
  }

  /// A sum that nothing has read yet, for an operation that works in place.
  std::pair<Tensor, Formula> fresh_sum() {
    const int a = pick_node();
    const int b = pick_node();
    return {operations_.add(nodes_[a], nodes_[b]),
            [=](const Exact& at, int i) { return at.nodes[a][i] + at.nodes[b][i]; }};
  }

  void add_rotation() {
    const std::pair<Tensor, Formula> x = fresh_sum();
    const Numbers cos_sin = draw(kSize);
    operations_.rotate(x.first, {Tensor::dense(floats(cos_sin), kRows, kCols), kCols});
    add_node(x.first, [=](const Exact& at, int i) {
      const bool first = i % kCols < kCols / 2;
      const int a = first ? i : i - kCols / 2;
      const int b = a + kCols / 2;
      return x.second(at, i) * cos_sin[a] +
             (first ? -x.second(at, b) : x.second(at, a)) * cos_sin[b];
    });
  }

  /// Edits two rows, with a row of constants or with a node's rows.
  void add_edit() {
    const std::pair<Tensor, Formula> x = fresh_sum();
    const auto kind = static_cast<EditKind>(pick(3));
    const int node = pick(2) == 0 ? pick_node() : -1;
    const Numbers constant = draw(kCols);
    operations_.edit(
        x.first.slice_rows(0, 2),
        {kind, node < 0 ? Tensor{floats(constant), 2, kCols, 0} : nodes_[node].slice_rows(0, 2)});
    add_node(x.first, [=](const Exact& at, int i) {
      if (i >= 2 * kCols) return x.second(at, i);
      const double value = node < 0 ? constant[i % kCols] : at.nodes[node][i];
      if (kind == EditKind::replace) return value;
      return kind == EditKind::add ? x.second(at, i) + value : x.second(at, i) * value;
    });
  }

  const Backend& backend_;
  std::mt19937 random_;
  Arena arena_ = backend_.make_arena();
  WeightGradients learned_;
  Tape tape_{backend_, &learned_};
  Operations operations_{backend_, arena_, &tape_};
  std::vector<Numbers> parameters_;
  std::vector<std::function<std::vector<float>()>> gradients_;
  std::vector<Tensor> nodes_;
  std::vector<Formula> formulas_;
  std::vector<Numbers> loss_weights_;
};

TEST(Autograd, RandomGraphsHaveTheGradientsOfTheirFormulas) {
  const std::vector<std::shared_ptr<const Backend>> backends = {make_reference_backend(),
                                                                backend_for(levels().front(), 2)};
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph graph(*backends[seed % 2], seed);
    graph.run_backward();
    graph.expect_right_gradients();
  }
}

TEST(Autograd, ATapeCanBeRunAgain) {
  const std::unique_ptr<Backend> backend = make_reference_backend();
  for (unsigned seed = 0; seed < 20; ++seed) {
    RandomGraph graph(*backend, seed);
    graph.run_backward();
    const std::vector<float> first = graph.input_gradient();
    graph.tape().zero_gradients();
    EXPECT_EQ(graph.input_gradient(), std::vector<float>(kSize));
    graph.run_backward();
    EXPECT_TRUE(same_bits(graph.input_gradient(), first)) << seed;
  }
}

TEST(Autograd, ATapeRefusesWhatItDoesNotHold) {
  const std::unique_ptr<Backend> backend = make_reference_backend();
  Arena arena;
  Tape tape(*backend);
  const Tensor all = arena.tensor(6, 4);
  tape.watch(all.slice_rows(2, 2));
  EXPECT_NO_THROW(tape.gradient(all.slice_rows(3, 1).slice_cols(1, 3)));
  for (const int first : {0, 3, 4})
    EXPECT_THROW(tape.gradient(all.slice_rows(first, 2)), std::logic_error);
}

}  // namespace
}  // namespace clearhead::test
