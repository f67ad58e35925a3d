// Packed weights against the plain reference, on shapes that fit no tile, at every level and dtype.
#include <algorithm>
#include <bit>
#include <cmath>

#include "support/kernels.h"

namespace clearhead::test {
namespace {

Matrix pack_floats(const Backend& backend, Arena& arena, MatrixSource source,
                   const std::vector<float>& floats) {
  const size_t cols = source.transposed ? source.outputs : source.inputs;
  source.read = [&](int first, int count, float* into) {
    std::copy_n(&floats[first * cols], count * cols, into);
  };
  return backend.pack(source, arena);
}

Matrix random_matrix(const Backend& backend, Arena& arena, const MatrixSource& source) {
  return pack_floats(backend, arena, source,
                     random_floats(static_cast<size_t>(source.outputs) * source.inputs, 9,
                                   2 / std::sqrt(static_cast<float>(source.inputs))));
}

/// Each of `rows` times each of `weights`; both are dense, and `inputs` wide.
std::vector<float> product_of(const Backend& backend, std::vector<float> rows,
                              const std::vector<float>& weights, int inputs) {
  Arena arena;
  const int count = static_cast<int>(rows.size()) / inputs;
  const int outputs = static_cast<int>(weights.size()) / inputs;
  std::vector<float> out(static_cast<size_t>(count) * outputs);
  backend.linear(Tensor::dense(rows.data(), count, inputs),
                 pack_floats(backend, arena, {outputs, inputs}, weights), {},
                 Tensor::dense(out.data(), count, outputs));
  return out;
}

class Products : public Kernels {
 protected:
  /// For sums with a spread of 2/3: about seven times the error that rounding both sides gives.
  float tolerance_ = by_dtype(2e-5F, 0.012F, 0.05F);
};

TEST_P(Products, AGroupedProductHasTheBitsOfItsRowsAlone) {
  for (const auto& [inputs, outputs] : {std::pair{64, 512}, std::pair{131, 777}}) {
    Arena arena;
    const MatrixSource source{.outputs = outputs, .inputs = inputs, .outliers = {3, 40}};
    std::vector<RowGroup> groups;
    std::vector<int> sources;
    for (const int rows : {1, 150, 7}) {
      groups.push_back(
          {static_cast<int>(sources.size()), rows,
           pack_floats(*tuned_, arena, source, random_floats(size_t{1} * inputs * outputs, rows))});
      for (int row = 0; row < rows; ++row) sources.push_back(row * 7 % 158);
    }
    const Rows x(158, inputs, 1);
    const Rows gate(158, outputs, 2);
    for (const std::span<const int> chosen : {std::span(sources), std::span<int>()}) {
      const GroupedLinearOp op{groups, chosen, {.activation = Activation::silu, .gate = gate.view}};
      const Rows together(158, outputs, 3);
      const Rows alone(158, outputs, 3);
      tuned_->grouped_linear(x.view, op, together.view);
      tuned_->Backend::grouped_linear(x.view, op, alone.view);
      EXPECT_TRUE(same_bits(together.floats, alone.floats));
    }
  }
}

TEST_P(Products, Linear) {
  struct Shape {
    int rows, inputs, outputs;
  };
  std::vector<Shape> shapes = {{1, 1, 1},     {137, 401, 70}, {20, 33, 450},
                               {1, 900, 531}, {7, 2700, 17},  {600, 5, 9}};
  for (int rows = 1; rows <= 13; ++rows) shapes.push_back({rows, 19, 250 + 7 * rows});
  for (const Shape shape : shapes) {
    for (const bool transposed : {false, true}) {
      SCOPED_TRACE(fmt::format("{} x {} x {}", shape.rows, shape.inputs, shape.outputs));
      expect_agreement(tolerance_, [&](const Backend& backend) {
        Arena arena;
        const Rows x(shape.rows, shape.inputs, 1);
        const Rows bias(1, shape.outputs, 2);
        const Rows gate(shape.rows, shape.outputs, 3);
        const Rows residual(shape.rows, shape.outputs, 4);
        const Rows out(shape.rows, shape.outputs, 5);
        const Epilogue all{bias.view.data, Activation::silu, gate.view, residual.view, 0.7F};
        backend.linear(x.view,
                       random_matrix(backend, arena, {shape.outputs, shape.inputs, transposed}),
                       transposed ? all : Epilogue{}, out.view);
        return out.floats;
      });
    }
  }
}

TEST_P(Products, OnSomeOfTheInputs) {
  for (const auto& [first, count] : {std::pair{64, 64}, {7, 7}, {30, 40}, {149, 1}}) {
    expect_agreement(tolerance_, [first = first, count = count](const Backend& backend) {
      Arena arena;
      Matrix part =
          random_matrix(backend, arena, {.outputs = 37, .inputs = 150, .outliers = {8, 69, 70}});
      part.first_input = first;
      const Rows out(9, 37, 2);
      backend.linear(Rows(9, count, 1).view, part, {}, out.view);
      return out.floats;
    });
  }
}

TEST_P(Products, Lookup) {
  for (const MatrixSource& source : {MatrixSource{131, 83},
                                     {131, 83, true},
                                     {131, 83, false, true},
                                     {131, 83, false, true, {}, true}}) {
    expect_agreement(source.exact ? 0 : by_dtype(0, 0.0005F, 0.005F), [&](const Backend& backend) {
      Arena arena;
      const std::vector<int> ids = {130, 0, 64, 17, 17, 31, 56};
      const Rows out(7, 83, 1);
      backend.lookup(random_matrix(backend, arena, source), ids, out.view);
      return out.floats;
    });
  }
}

// Random signs cancel. A vector times itself, or its opposite, is what would overflow a sum.
TEST_P(Products, NoSumOverflows) {
  constexpr int kInputs = 64;
  std::vector<std::vector<float>> vectors = {random_floats(kInputs, 1),
                                             random_floats(kInputs, 2, 1e6F)};
  const auto wave = [](unsigned frequency, unsigned i) {
    return std::popcount(frequency & i) % 2 == 0 ? 1.0F : -1.0F;
  };
  for (unsigned k = 0; k < 8; ++k) {
    vectors.emplace_back(kInputs).at(k) = 1;                    // Turned, it is as flat as can be.
    std::vector<float>& waves = vectors.emplace_back(kInputs);  // And this is one or two peaks.
    for (unsigned i = 0; i < kInputs; ++i) waves[i] = wave(k, i) + wave(k / 2 * 2, i);
  }
  for (const unsigned run :
       {0U, 16U}) {  // And this is flat on just the elements of one 16-bit sum.
    std::vector<float>& waves = vectors.emplace_back(kInputs);
    for (unsigned i = 0; i < kInputs; ++i) {
      for (unsigned k = run; k < run + 16; k += 4) waves[i] += wave(k, i) - wave(k + 1, i);
    }
  }
  for (const std::vector<float>& vector : vectors) {
    std::vector<float> both = vector;
    for (const float value : vector) both.push_back(-value);
    EXPECT_LT(relative_error(product_of(*tuned_, both, both, kInputs),
                             product_of(*reference_, both, both, kInputs)),
              0.03);
  }
}

TEST_P(Products, OutliersLoseNothing) {
  for (const bool transposed : {false, true}) {
    const MatrixSource source{
        .outputs = 70, .inputs = 100, .transposed = transposed, .outliers = {99, 0, 40}};
    expect_agreement(std::max(tolerance_, 1e-4F), [&](const Backend& backend) {
      Arena arena;
      const Rows x(9, 100, 1);
      for (int row = 0; row < 9; ++row) x.view.row(row)[source.outliers[row % 3]] = 200;
      const Rows out(9, 70, 2);
      backend.linear(x.view, random_matrix(backend, arena, source), {}, out.view);
      return out.floats;
    });
    expect_agreement(0, [&](const Backend& backend) {
      Arena arena;
      const Rows row(1, 100, 1);
      backend.lookup(random_matrix(backend, arena, source), std::vector{69}, row.view);
      return std::vector{row.floats[99], row.floats[0], row.floats[40]};
    });
  }
}

TEST_P(Products, ZerosStayZerosAndNanSpreads) {
  const std::vector<float> ones(70, 1);
  EXPECT_EQ(product_of(*tuned_, std::vector<float>(70), ones, 70)[0], 0);
  EXPECT_EQ(product_of(*tuned_, ones, std::vector<float>(70), 70)[0], 0);
  for (const float bad : {NAN, std::bit_cast<float>(0x7FFFFFFFU), INFINITY}) {
    std::vector<float> spoiled = ones;
    spoiled[41] = bad;
    EXPECT_FALSE(std::isfinite(product_of(*tuned_, spoiled, ones, 70)[0]));
    EXPECT_FALSE(std::isfinite(product_of(*tuned_, ones, spoiled, 70)[0]));
  }
}

TEST_P(Products, ARowGetsTheSameBitsAloneAndInACrowd) {
  for (const int inputs : {777, 128}) {
    Arena arena;
    const Matrix weights = random_matrix(*tuned_, arena, {300, inputs});
    std::vector<float> floats = random_floats(size_t{80} * inputs, 1);
    const Tensor x = Tensor::dense(floats.data(), 80, inputs);
    const Rows together(80, 300, 2);
    const Epilogue epilogue{.activation = Activation::gelu_tanh};
    tuned_->linear(x, weights, epilogue, together.view);
    const Rows apart(80, 300, 2);
    for (int first = 0, count = 1; first < 80; first += count++) {
      const int rows = std::min(count, 80 - first);
      tuned_->linear(x.slice_rows(first, rows), weights, epilogue,
                     apart.view.slice_rows(first, rows));
    }
    EXPECT_TRUE(same_bits(apart.floats, together.floats));
  }
}

INSTANTIATE_TEST_SUITE_P(Levels, Products, ::testing::ValuesIn(levels_and_dtypes()), test_name);

TEST(Bf16, RoundsToTheNearestAndTiesToEven) {
  for (const std::string& level : levels()) {
    // Between 1 and 2, bf16 has steps of 1/128.
    const std::vector<float> weights = {1 + 0.4F / 128, 1 + 0.6F / 128, 1 + 0.5F / 128,
                                        -1 - 1.5F / 128};
    EXPECT_TRUE(all_near(product_of(*backend_for(level + " bf16", 1), {1}, weights, 1),
                         std::vector<float>{1, 1 + 1.0F / 128, 1, -1 - 2.0F / 128}, 0));
  }
}

}  // namespace
}  // namespace clearhead::test
