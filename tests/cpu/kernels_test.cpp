// Every tuned kernel against the plain reference, on shapes that fit no tile, at every level.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "ops/reference.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::initializer_list<Activation> kActivations = {Activation::none, Activation::relu,
                                                            Activation::gelu, Activation::gelu_tanh,
                                                            Activation::silu, Activation::tanh};

/// Random rows with a gap after each. The gaps are compared too, which catches stray writes.
struct Rows {
  Rows(int rows, int cols, unsigned seed, float spread = 1)
      : floats(random_floats(static_cast<size_t>(rows) * (cols + 3), seed, spread)),
        view{floats.data(), rows, cols, cols + 3} {}
  std::vector<float> floats;
  Tensor view;
};

Matrix random_matrix(const Backend& backend, Arena& arena, MatrixSource source) {
  const size_t cols = source.transposed ? source.outputs : source.inputs;
  const std::vector<float> floats =
      random_floats(static_cast<size_t>(source.outputs) * source.inputs, 9,
                    2 / std::sqrt(static_cast<float>(source.inputs)));
  source.read = [&](int first, int count, float* into) {
    std::copy_n(&floats[first * cols], count * cols, into);
  };
  return backend.pack(source, arena);
}

class Kernels : public ::testing::TestWithParam<std::string> {
 protected:
  template <typename Work>
  void expect_agreement(float tolerance, Work work) {
    EXPECT_TRUE(all_near(work(*tuned_), work(*reference_), tolerance));
  }

  std::shared_ptr<const Backend> tuned_ = backend_for(GetParam(), 3);
  std::shared_ptr<const Backend> reference_ = make_reference_backend();
};

TEST_P(Kernels, Linear) {
  struct Shape {
    int rows, inputs, outputs;
  };
  std::vector<Shape> shapes = {
      {1, 1, 1}, {137, 401, 70}, {20, 33, 450}, {1, 900, 531}, {270, 5, 9}};
  for (int rows = 1; rows <= 13; ++rows) shapes.push_back({rows, 19, 250 + 7 * rows});
  for (const Shape shape : shapes) {
    for (const bool transposed : {false, true}) {
      SCOPED_TRACE(fmt::format("{} x {} x {}", shape.rows, shape.inputs, shape.outputs));
      expect_agreement(2e-5F, [&](const Backend& backend) {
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

TEST_P(Kernels, Lookup) {
  for (const bool lookup_only : {false, true}) {
    expect_agreement(0, [&](const Backend& backend) {
      Arena arena;
      const std::vector<int> ids = {130, 0, 64, 17, 17};
      const Rows out(5, 23, 1);
      backend.lookup(random_matrix(backend, arena, {131, 23, false, lookup_only}), ids, out.view);
      return out.floats;
    });
  }
}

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

struct Mask {
  bool causal;
  int window = 0;
  int reach = 0;
};

/// Three sequences, the last of which has 70 tokens stored before the step.
struct AttentionCase {
  AttentionCase(const Backend& backend, HeadShape shape, Mask mask)
      : bias(2 * mask.reach + 1, shape.heads, 7, 3),
        qkv(kRows, (shape.heads + 2 * shape.kv_heads) * shape.dim, 1, 2),
        spans{{0, 131, 0, 131}, {131, 1, 0, 1}, {132, 9, 70, 79}},
        op{.shape = shape,
           .scale = 1 / std::sqrt(static_cast<float>(shape.dim)),
           .causal = mask.causal,
           .queries = qkv.view.slice_cols(0, shape.heads * shape.dim),
           .spans = spans,
           .window = mask.window,
           .distance_bias = mask.reach > 0 ? bias.view : Tensor{}} {
    for (AttentionSpan& span : spans) {
      const size_t bytes = backend.kv_bytes(shape, span.keys);
      span.kv = arena.bytes(bytes);
      std::fill_n(span.kv, bytes, std::byte{0xFF});  // NaN, which must never reach a result.
    }
    const int width = shape.kv_heads * shape.dim;
    const Tensor keys = qkv.view.slice_cols(op.queries.cols, width);
    const Tensor values = qkv.view.slice_cols(op.queries.cols + width, width);
    const AttentionSpan past{3, 70, 0, 70, spans[2].kv};
    backend.store_kv(shape, {&past, 1}, keys, values);
    backend.store_kv(shape, spans, keys, values);
  }

  static constexpr int kRows = 141;
  Arena arena;
  Rows bias;
  Rows qkv;
  std::vector<AttentionSpan> spans;
  AttentionOp op;
};

TEST_P(Kernels, Attention) {
  for (const HeadShape shape : {HeadShape{1, 1, 1}, {3, 3, 7}, {4, 2, 64}, {2, 1, 83}}) {
    for (const Mask mask :
         {Mask{false}, {true}, {true, 1}, {true, 67}, {false, 0, 5}, {true, 0, 100}}) {
      SCOPED_TRACE(
          fmt::format("dim {}, mask {} {} {}", shape.dim, mask.causal, mask.window, mask.reach));
      expect_agreement(1e-5F, [&](const Backend& backend) {
        const AttentionCase given(backend, shape, mask);
        const Rows out(AttentionCase::kRows, shape.heads * shape.dim, 2);
        backend.attention(given.op, out.view);
        return out.floats;
      });
      expect_agreement(1e-5F, [&](const Backend& backend) {
        const AttentionCase given(backend, shape, mask);
        std::vector<float> results;
        for (const AttentionSpan& span : given.spans) {
          const Rows grid(span.rows, span.keys, 2);
          const Rows out(span.rows, shape.dim, 3);
          backend.attention_scores(given.op, span, shape.heads - 1, grid.view);
          results.insert(results.end(), grid.floats.begin(), grid.floats.end());
          backend.softmax(grid.view, grid.view);
          backend.attention_mix(given.op, span, shape.heads - 1, grid.view, out.view);
          results.insert(results.end(), out.floats.begin(), out.floats.end());
        }
        return results;
      });
    }
  }
}

TEST_P(Kernels, ARowGetsTheSameBitsAloneAndInACrowd) {
  Arena arena;
  const Matrix weights = random_matrix(*tuned_, arena, {300, 777});
  const Rows x(140, 777, 1);
  const Rows together(140, 300, 2);
  const Epilogue epilogue{.activation = Activation::gelu_tanh};
  tuned_->linear(x.view, weights, epilogue, together.view);
  const Rows apart(140, 300, 2);
  for (int first = 0, count = 1; first < 140; first += count++) {
    const int rows = std::min(count, 140 - first);
    tuned_->linear(x.view.slice_rows(first, rows), weights, epilogue,
                   apart.view.slice_rows(first, rows));
  }
  EXPECT_TRUE(same_bits(apart.floats, together.floats));
}

INSTANTIATE_TEST_SUITE_P(Levels, Kernels, ::testing::ValuesIn(levels()), test_name);

TEST(Reference, AttentionByHand) {
  // The second query scores the keys 0 and ln 3, so it takes a quarter and three quarters.
  std::vector<float> qkv = {5, 0, 4, 1, std::log(3.0F), 8};
  const Tensor rows = Tensor::dense(qkv.data(), 2, 3);
  const auto reference = make_reference_backend();
  Arena arena;
  const AttentionSpan span{0, 2, 0, 2, arena.bytes(reference->kv_bytes({1, 1, 1}, 2))};
  reference->store_kv({1, 1, 1}, {&span, 1}, rows.slice_cols(1, 1), rows.slice_cols(2, 1));
  std::vector<float> out(2);
  reference->attention(
      {.shape = {1, 1, 1}, .causal = true, .queries = rows.slice_cols(0, 1), .spans = {&span, 1}},
      Tensor::dense(out.data(), 2, 1));
  EXPECT_TRUE(all_near(out, std::vector<float>{4, 7}, 1e-6F));
}

}  // namespace
}  // namespace clearhead::test
