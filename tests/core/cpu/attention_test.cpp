// Tiled attention against the plain reference, on shapes that fit no tile, at every level and
// dtype.
#include <algorithm>
#include <cmath>

#include "support/kernels.h"

namespace clearhead::test {
namespace {

class Attending : public Kernels {};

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
    for (float& value : qkv.floats) value = std::round(value * 64) / 64;  // Exact in bf16.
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

TEST_P(Attending, MatchesTheReference) {
  // The inputs lose nothing in bf16, so only rounded weights can differ: by 2 · 2⁻⁸ at most.
  const float tolerance = by_dtype(1e-5F, 8e-3F, 8e-3F);
  for (const HeadShape shape : {HeadShape{1, 1, 1}, {3, 3, 7}, {4, 2, 64}, {2, 1, 83}}) {
    for (const Mask mask :
         {Mask{false}, {true}, {true, 1}, {true, 67}, {false, 0, 5}, {true, 0, 100}}) {
      SCOPED_TRACE(
          fmt::format("dim {}, mask {} {} {}", shape.dim, mask.causal, mask.window, mask.reach));
      expect_agreement(tolerance, [&](const Backend& backend) {
        const AttentionCase given(backend, shape, mask);
        const Rows out(AttentionCase::kRows, shape.heads * shape.dim, 2);
        backend.attention(given.op, out.view);
        return out.floats;
      });
      expect_agreement(tolerance, [&](const Backend& backend) {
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

INSTANTIATE_TEST_SUITE_P(Levels, Attending, ::testing::ValuesIn(levels_and_dtypes()), test_name);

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
