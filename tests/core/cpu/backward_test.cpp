// The backward kernels against the plain reference, on shapes that fit no tile, at every level.
#include <algorithm>
#include <array>
#include <numeric>

#include "support/kernels.h"

namespace clearhead::test {
namespace {

Matrix pack_rows(const Backend& backend, Tensor rows, Arena& arena, bool lookup_only = false) {
  return backend.pack({rows.rows, rows.cols, false, lookup_only,
                       [&](int first, int count, float* into) {
                         for (int i = 0; i < count; ++i)
                           std::copy_n(rows.row(first + i), rows.cols,
                                       into + std::ptrdiff_t{i} * rows.cols);
                       }},
                      arena);
}

std::vector<float> unpacked(const Backend& backend, const Matrix& matrix) {
  std::vector<int> ids(matrix.outputs);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<float> floats(ids.size() * matrix.inputs);
  backend.lookup(matrix, ids, Tensor::dense(floats.data(), matrix.outputs, matrix.inputs));
  return floats;
}

std::vector<float> end_to_end(std::initializer_list<std::vector<float>> parts) {
  std::vector<float> all;
  for (const std::vector<float>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

TEST_P(Kernels, LinearBackward) {
  for (const auto shape :
       {std::array{1, 1, 1}, {2, 300, 67}, {50, 19, 531}, {801, 70, 33}, {13, 128, 128}}) {
    for (const bool add : {false, true}) {
      expect_agreement(3e-4F, [&](const Backend& backend) {
        const auto [rows, inputs, outputs] = shape;
        Arena arena = backend.make_arena();
        const Rows x(rows, inputs, 1);
        const Rows dy(rows, outputs, 2);
        const Rows dx(rows, inputs, 3);
        const Rows d_bias(1, outputs, 4);
        const Matrix weights = pack_rows(backend, Rows(outputs, inputs, 5).view, arena);
        backend.backward().linear_backward(dy.view, weights, {dx.view, add});
        backend.backward().weights_backward(x.view, dy.view, weights, add, d_bias.view.data);
        // The padding must stay zero, or it would count in the gradient's norm.
        const std::vector<float> d_weights = unpacked(backend, weights);
        const double whole = backend.backward().sum_of_squares(
            {static_cast<const float*>(weights.data), backend.backward().floats_in(weights)});
        EXPECT_NEAR(whole, reference_backward().sum_of_squares(d_weights), 1e-5 * whole);
        return end_to_end({dx.floats, d_bias.floats, d_weights});
      });
    }
  }
}

TEST_P(Kernels, LookupBackward) {
  for (const bool lookup_only : {false, true}) {
    expect_agreement(1e-6F, [&](const Backend& backend) {
      Arena arena = backend.make_arena();
      const Matrix table = pack_rows(backend, Rows(70, 101, 1).view, arena, lookup_only);
      backend.backward().lookup_backward(Rows(5, 101, 2).view, std::array{69, 3, -1, 69, 0}, table);
      return unpacked(backend, table);
    });
  }
}

TEST_P(Kernels, ActivationBackward) {
  using enum Activation;
  for (const Activation activation : {none, relu, gelu, gelu_tanh, silu, tanh}) {
    for (const float spread : {0.01F, 5.0F, 300.0F}) {
      const bool gated = spread < 10;
      expect_agreement(1e-5F, [&](const Backend& backend) {
        const Rows gate(3, 333, 2);
        const Rows dy(3, 333, 3);
        const Rows d_gate(3, 333, 4);
        backend.backward().activation_backward(Rows(3, 333, 1, spread).view, activation,
                                               gated ? gate.view : Tensor{}, dy.view, d_gate.view);
        return end_to_end({dy.floats, d_gate.floats});
      });
    }
  }
}

TEST_P(Kernels, NormBackward) {
  for (const NormKind kind : {NormKind::none, NormKind::layer, NormKind::rms}) {
    for (const int form : {0, 1, 2, 3}) {
      expect_agreement(2e-4F, [&](const Backend& backend) {
        const Rows x(300, 3 * 41, 1);
        const Rows dx(300, 3 * 41, 2);
        const Rows affine(3, 3 * 41, 3);
        Rows scale(300, 1, 4);
        const Rows d_scale(300, 1, 5);
        for (float& value : scale.floats) value = 1 + value * value;
        const NormOp op{kind,
                        1e-3F,
                        affine.view.row(0),
                        nullptr,
                        form == 1 ? scale.view : Tensor{},
                        form == 2 ? scale.view : Tensor{},
                        form == 3 ? 41 : 0};
        backend.backward().norm_backward(
            x.view, op, Rows(300, 3 * 41, 6).view,
            {{dx.view, form % 2 == 1}, affine.view.row(1), affine.view.row(2), d_scale.view});
        return end_to_end({dx.floats, affine.floats, d_scale.floats});
      });
    }
  }
}

TEST_P(Kernels, AttentionBackward) {
  struct Case {
    HeadShape shape;
    bool causal;
    int window;
    bool biased;
    int extra_keys;
  };
  for (const Case& c : {Case{{2, 2, 32}, true},
                        {{4, 2, 7}, true, 9},
                        {{3, 1, 70}, false, 0, true},
                        {{2, 2, 5}, false, 0, false, 30}}) {
    expect_agreement(1e-4F, [&](const Backend& backend) {
      const std::array<AttentionSpan, 3> spans = {{{0, 1, 0, 1 + c.extra_keys},
                                                   {1, 150, 0, 150 + c.extra_keys},
                                                   {151, 33, 0, 33 + c.extra_keys}}};
      const auto of_queries = [&](unsigned seed) { return Rows(184, c.shape.q_width(), seed); };
      const auto of_keys = [&](unsigned seed) {
        return Rows(184 + 3 * c.extra_keys, c.shape.kv_width(), seed);
      };
      const Rows q = of_queries(1);
      const Rows dq = of_queries(2);
      const Rows dk = of_keys(3);
      const Rows dv = of_keys(4);
      const Rows bias(21, c.shape.heads, 5);
      const Rows d_bias(21, c.shape.heads, 6);
      backend.backward().attention_backward(
          {c.shape, 0.3F, c.causal, q.view, spans, c.window, c.biased ? bias.view : Tensor{}},
          {of_keys(7).view, of_keys(8).view, of_queries(9).view, dq.view, dk.view, dv.view,
           c.biased ? d_bias.view : Tensor{}});
      return end_to_end({dq.floats, dk.floats, dv.floats, d_bias.floats});
    });
  }
}

TEST_P(Kernels, CrossEntropy) {
  for (const int width : {1, 65, 5001}) {
    expect_agreement(1e-5F, [&](const Backend& backend) {
      const Rows logits(3, width, 1, 8);
      std::vector<float> losses(3);
      backend.backward().cross_entropy(logits.view, std::array{0, width / 2, width - 1}, 0.3F,
                                       losses);
      return end_to_end({logits.floats, losses});
    });
  }
}

TEST_P(Kernels, Dropout) {
  expect_agreement(0, [&](const Backend& backend) {
    Rows x(2, 5001, 1);
    backend.backward().dropout(x.view, {0.25F, std::array<uint64_t, 2>{1234567, 0xFFFFFFF0}});
    EXPECT_NEAR(std::ranges::count(x.floats, 0.0F), 2500, 150);
    return x.floats;
  });
}

TEST_P(Kernels, AdamW) {
  expect_agreement(1e-6F, [&](const Backend& backend) {
    std::vector<float> weights = random_floats(40'001, 1);
    std::vector<float> means(weights.size());
    std::vector<float> squares(weights.size());
    for (int step = 1; step <= 3; ++step) {
      backend.backward().adamw(
          {weights, random_floats(weights.size(), step + 1).data(), means.data(), squares.data()},
          {0.01F, 0.9F, 0.99F, 1e-8F, 0.1F, 0.5F, step});
    }
    return end_to_end({weights, means, squares});
  });
}

}  // namespace
}  // namespace clearhead::test
