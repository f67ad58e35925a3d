// The kernels that work row by row, against the plain reference, on shapes that fit no tile, at
// every level.
#include <algorithm>
#include <cmath>
#include <limits>

#include "support/kernels.h"

namespace clearhead::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::initializer_list<Activation> kActivations = {Activation::none, Activation::relu,
                                                            Activation::gelu, Activation::gelu_tanh,
                                                            Activation::silu, Activation::tanh};

TEST_P(Kernels, Activations) {
  for (const Activation activation : kActivations) {
    for (const float spread : {0.01F, 6.0F, 300.0F}) {
      expect_agreement(5e-7F * std::max(spread, 1.0F), [&](const Backend& backend) {
        const Rows x(3, 1001, 1, spread);
        backend.elementwise(x.view, {.activation = activation}, x.view);
        return x.floats;
      });
    }
  }
}

TEST_P(Kernels, Norms) {
  for (const NormKind kind : {NormKind::none, NormKind::layer, NormKind::rms}) {
    for (const int width : {1, 7, 64, 773}) {
      expect_agreement(3e-5F, [&](const Backend& backend) {
        Rows x(30, width, 1);
        for (float& value : x.floats) value += 20;  // A large mean must not cost precision.
        const Rows affine(2, width, 2);
        const Rows scale(30, 1, 3);
        backend.norm(x.view, {kind, 1e-3F, affine.view.row(0), affine.view.row(1), scale.view},
                     x.view);
        x.floats.insert(x.floats.end(), scale.floats.begin(), scale.floats.end());
        return x.floats;
      });
    }
  }
}

TEST_P(Kernels, NormsByHead) {
  expect_agreement(1e-5F, [&](const Backend& backend) {
    const Rows x(5, 3 * 19, 1);
    const Rows gain(1, 19, 2);
    backend.norm(x.view, {.kind = NormKind::rms, .gain = gain.view.data, .group = 19}, x.view);
    return x.floats;
  });
}

TEST_P(Kernels, Rotations) {
  for (const Pairing pairing : {Pairing::halves, Pairing::interleaved}) {
    for (const int pairs : {1, 7, 21}) {
      expect_agreement(1e-6F, [&](const Backend& backend) {
        const Rows x(5, 3 * 43, 1);
        const Rows turns(5, 2 * pairs, 2);
        backend.rotate(x.view, {turns.view, 43, pairing});
        return x.floats;
      });
    }
  }
}

TEST_P(Kernels, SoftmaxAndLogSumExp) {
  for (const int width : {1, 5, 64, 50257}) {
    const auto scores = [&] {
      Rows x(3, width, 1, 12);
      x.view.row(0)[0] = width > 1 ? -kInfinity : 0;
      x.view.row(1)[width - 1] = 1000;
      return x;
    };
    expect_agreement(1e-6F, [&](const Backend& backend) {
      const Rows x = scores();
      backend.softmax(x.view, x.view);
      return x.floats;
    });
    expect_agreement(4e-6F, [&](const Backend& backend) {
      const Rows out(3, 1, 2);
      backend.log_sum_exp(scores().view, out.view);
      return out.floats;
    });
  }
}

TEST_P(Kernels, AFullyMaskedRowGivesZeros) {
  std::vector<float> row(19, -kInfinity);
  const Tensor x = Tensor::dense(row.data(), 1, 19);
  tuned_->softmax(x, x);
  EXPECT_TRUE(same_bits(row, std::vector<float>(19, 0)));
}

INSTANTIATE_TEST_SUITE_P(Levels, Kernels, ::testing::ValuesIn(levels()), test_name);

}  // namespace
}  // namespace clearhead::test
