// Quantised weights against their plain values, in every format and at every level.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "base/f16.h"
#include "support/kernels.h"

namespace clearhead::test {
namespace {

using Second = Quantization::Second;

constexpr LevelTable kWideLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
const std::vector<Quantization> kStoredFormats = {{4},
                                                  {5},
                                                  {8},
                                                  {4, Second::minimum},
                                                  {5, Second::minimum},
                                                  {4, Second::minimum, true},
                                                  {5, Second::minimum, true},
                                                  {6, Second::scale, true},
                                                  {4, Second::unused, false, &kWideLevels},
                                                  {4, Second::unused, true, &kWideLevels}};

/// Random codes, or all the same one. Some scales are subnormal.
struct Coded {
  Coded(Quantization format, int outputs, int inputs, std::optional<int> code = {})
      : source{
            .outputs = outputs, .inputs = inputs, .format = Dtype::int4, .quantization = format} {
    std::mt19937 random(outputs);
    const int per_row = inputs / kCodeGroup;
    groups.resize(static_cast<size_t>(outputs) * per_row);
    floats.resize(groups.size() * kCodeGroup);
    for (size_t i = 0; i < groups.size(); ++i) {
      QuantizedGroup& group = groups[i];
      for (uint8_t& each : group.codes) each = code.value_or(random() % (1U << format.bits));
      for (int which = 0; which < 2; ++which) {
        group.scales[which] = code ? 0x1000 : (random() % 0x1000) | (random() & kF16Sign);
        group.multiples[which] = static_cast<int8_t>(format.superblocks && !code ? random() : 1);
      }
      if (format.superblocks && i % per_row % kSuperblockGroups > 0)
        group.scales = groups[i - 1].scales;
      format.dequantize(group, &floats[i * kCodeGroup]);
    }
    source.read = [this, inputs](int first, int count, float* into) {
      std::copy_n(&floats[size_t{1} * first * inputs], count * inputs, into);
    };
    source.read_groups = [this, per_row](int first, int count, QuantizedGroup* into) {
      std::copy_n(&groups[size_t{1} * first * per_row], count * per_row, into);
    };
  }

  std::vector<QuantizedGroup> groups;
  std::vector<float> floats;
  MatrixSource source;
};

std::vector<float> all_rows(const Backend& backend, const Matrix& matrix) {
  std::vector<int> ids(matrix.outputs);
  std::iota(ids.begin(), ids.end(), 0);
  return rows_to_host(backend, matrix, ids);
}

std::vector<float> product(const Backend& backend, const Matrix& weights, Tensor x) {
  std::vector<float> out(static_cast<size_t>(x.rows) * weights.outputs);
  backend.linear(x, weights, {}, Tensor::dense(out.data(), x.rows, weights.outputs));
  return out;
}

class Codes : public Kernels {
 protected:
  [[nodiscard]] double error_of(const MatrixSource& source, Tensor x, int first_input = 0) {
    Matrix tuned = tuned_->pack(source, arena_);
    Matrix plain = reference_->pack(source, arena_);
    tuned.first_input = plain.first_input = first_input;
    return relative_error(product(*tuned_, tuned, x), product(*reference_, plain, x));
  }

  Arena arena_;
};

TEST_P(Codes, StoredWeightsKeepTheirValues) {
  for (const Quantization& format : kStoredFormats) {
    Coded coded(format, 70, 352);
    coded.source.outliers = {5, 351};
    EXPECT_EQ(all_rows(*tuned_, tuned_->pack(coded.source, arena_)), coded.floats);
  }
}

TEST_P(Codes, OnlyTheInputsAreRounded) {
  for (const Quantization& format : kStoredFormats) {
    SCOPED_TRACE(format.bits);
    Coded coded(format, 37, 2400);
    coded.source.outliers = {5, 700};
    for (const int rows : {1, 7})
      EXPECT_LT(error_of(coded.source, Rows(rows, 2400, 1).view), 0.015);
    EXPECT_LT(error_of(coded.source, Rows(3, 100, 1).view, 410), 0.015);
  }
}

TEST_P(Codes, NoSumOverflows) {
  std::vector<float> ones(256, 1);
  for (const Quantization& format : kStoredFormats) {
    for (const int code : {0, (1 << format.bits) - 1}) {
      const Coded coded(format, 3, 256, code);
      EXPECT_LT(error_of(coded.source, Tensor::dense(ones.data(), 1, 256)), 0.02) << format.bits;
    }
  }
}

TEST_P(Codes, ARowGetsTheSameBitsAloneAndInACrowd) {
  const Rows x(15, 1120, 1);
  for (const Quantization& format : kStoredFormats) {
    const Matrix weights = tuned_->pack(Coded(format, 130, 1120).source, arena_);
    std::vector<float> apart;
    for (int first = 0, count = 1; first < 15; first += count++)
      std::ranges::copy(product(*tuned_, weights, x.view.slice_rows(first, count)),
                        std::back_inserter(apart));
    EXPECT_TRUE(same_bits(apart, product(*tuned_, weights, x.view)));
  }
}

TEST_P(Codes, AMatrixMayHaveSeveralFormats) {
  const Coded first(kStoredFormats[0], 37, 64);
  const Coded second(kStoredFormats[7], 90, 64);
  const Matrix both =
      tuned_->pack({.outputs = 127, .inputs = 64, .parts = {first.source, second.source}}, arena_);
  std::vector<float> floats = first.floats;
  floats.insert(floats.end(), second.floats.begin(), second.floats.end());
  EXPECT_EQ(all_rows(*tuned_, both), floats);
  EXPECT_EQ(all_rows(*tuned_, tuned_->from_output(both, 40)), second.floats);

  const Matrix plain = pack_rows(*reference_, Tensor::dense(floats.data(), 127, 64), false, arena_);
  const Rows bias(1, 127, 2);
  const Rows residual(3, 127, 4);
  expect_agreement(0.2F, [&](const Backend& backend) {
    const Rows out(3, 127, 3);
    backend.linear(Rows(3, 64, 1, 0.05F).view, &backend == tuned_.get() ? both : plain,
                   {.bias = bias.view.data, .residual = residual.view}, out.view);
    return out.floats;
  });
}

// The best quantiser of single Gaussian numbers leaves errors of 0.0975, 0.050 and 0.025 (Max
// 1960). A scale for each group must do better.
TEST_P(Codes, Int4BeatsLloydAndMax) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, 0.02F);
  std::vector<float> floats(size_t{40} * 320);
  for (float& value : floats) value = normal(random);
  for (const auto& [bits, bound] : {std::pair{4, 0.078}, {5, 0.043}, {6, 0.022}}) {
    for (const bool transposed : {false, true}) {
      const int cols = transposed ? 40 : 320;
      const MatrixSource source{.outputs = 40,
                                .inputs = 320,
                                .transposed = transposed,
                                .read =
                                    [&](int first, int count, float* into) {
                                      std::copy_n(&floats[size_t{1} * first * cols], count * cols,
                                                  into);
                                    },
                                .format = Dtype::int4,
                                .quantization = own_quantization(bits)};
      EXPECT_LT(relative_error(all_rows(*tuned_, tuned_->pack(source, arena_)),
                               all_rows(*reference_, reference_->pack(source, arena_))),
                bound);
      EXPECT_LT(error_of(source, Rows(9, 320, 1).view), 1.2 * bound);
    }
  }
}

TEST_P(Codes, ZerosStayZerosAndNanIsNotLost) {
  std::vector<float> weights(70);
  const MatrixSource source{
      .outputs = 1,
      .inputs = 70,
      .read = [&](int, int, float* into) { std::ranges::copy(weights, into); },
      .format = Dtype::int4};
  EXPECT_EQ(all_rows(*tuned_, tuned_->pack(source, arena_)), weights);
  for (const float bad : {NAN, INFINITY}) {
    weights[41] = 1;
    const Rows x(1, 70, 1);
    x.view.data[3] = bad;
    EXPECT_FALSE(std::isfinite(product(*tuned_, tuned_->pack(source, arena_), x.view)[0]));
    const Matrix stored = tuned_->pack(Coded({4}, 1, 64).source, arena_);
    EXPECT_FALSE(std::isfinite(product(*tuned_, stored, x.view.slice_cols(0, 64))[0]));
    weights[41] = bad;
    EXPECT_THROW((void)tuned_->pack(source, arena_), Error);
  }
}

INSTANTIATE_TEST_SUITE_P(Levels, Codes, ::testing::ValuesIn(levels()), test_name);

}  // namespace
}  // namespace clearhead::test
