// Times causal attention over 12 heads of 64, from queries, keys and values in f32 rows.
// Usage: attention THREADS DTYPE TOKENS
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

#include "base/string_util.h"
#include "cpu/levels.h"

int main(int argc, char** argv) try {
  using namespace clearhead;
  const auto number = [&](int index) {
    return static_cast<int>(parse_integer(argv[index]).value_or(0));
  };
  if (argc != 4 || number(3) < 1)
    throw std::invalid_argument("usage: attention THREADS DTYPE TOKENS");
  const auto backend = cpu::make_backend(number(1), parse_dtype(argv[2]));
  const int tokens = number(3);
  const HeadShape shape{12, 12, 64};
  const int width = shape.q_width();

  Arena arena;
  const Tensor qkv = arena.tensor(tokens, 3 * width);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (float* value = qkv.data; value != qkv.row(tokens); ++value) *value = normal(random);
  const Tensor out = arena.tensor(tokens, width);
  const AttentionSpan span{0, tokens, 0, tokens, arena.bytes(backend->kv_bytes(shape, tokens))};
  const AttentionOp op{shape, 1 / std::sqrt(64.0F), true, qkv.slice_cols(0, width), {&span, 1}};

  std::chrono::duration<double> taken{};
  for (int run = 0; run < 2; ++run) {  // The first warms up.
    const auto start = std::chrono::steady_clock::now();
    backend->store_kv(shape, op.spans, qkv.slice_cols(width, width),
                      qkv.slice_cols(2 * width, width));
    backend->attention(op, out);
    taken = std::chrono::steady_clock::now() - start;
  }
  std::printf("%g\n", taken.count());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
