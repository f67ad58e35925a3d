// Measures what the processor can do at best: multiply-adds from registers, and reads from memory.
// Usage: limits THREADS
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "base/memory.h"
#include "base/string_util.h"
#include "base/thread_pool.h"

namespace {

// This file alone is built for the machine that it runs on.
#if defined(__AVX512F__)
constexpr size_t kVecBytes = 64;
#elif defined(__AVX__)
constexpr size_t kVecBytes = 32;
#else
constexpr size_t kVecBytes = 16;
#endif
using Vec = float __attribute__((vector_size(kVecBytes)));

constexpr int kChains = 12;
constexpr int kSteps = 2'000'000;
constexpr size_t kBlockBytes = size_t{4} << 20U;
constexpr size_t kStreams = 4;

volatile float opaque = 0.5F;  // Keeps the compiler from working the loops out.

float multiply_add() {
  const Vec factor = Vec{} + opaque;
  Vec sums[kChains];
  for (Vec& sum : sums) sum = Vec{} + opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 16
    for (Vec& sum : sums) sum = sum * factor + factor;
  }
  Vec total{};
  for (const Vec& sum : sums) total += sum;
  return total[0];
}

float read_block(const Vec* block) {
  constexpr size_t kLength = kBlockBytes / sizeof(Vec) / kStreams;
  Vec sums[kStreams] = {};
  for (size_t i = 0; i < kLength; ++i) {
    for (size_t stream = 0; stream < kStreams; ++stream)
      sums[stream] += block[stream * kLength + i];
  }
  const Vec total = sums[0] + sums[1] + sums[2] + sums[3];
  float sum = 0;
  for (size_t lane = 0; lane < kVecBytes / sizeof(float); ++lane) sum += total[lane];
  return sum;
}

template <typename Task>
double best_seconds(clearhead::ThreadPool& pool, int tasks, Task task) {
  double best = 1e9;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(tasks, [&](int index) { [[maybe_unused]] volatile float result = task(index); });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace clearhead;
  ThreadPool pool(static_cast<int>(parse_integer(argc > 1 ? argv[1] : "").value_or(0)));
  const int tasks = 16 * pool.threads();
  const double flops = 2.0 * tasks * kSteps * kChains * kVecBytes / sizeof(float) /
                       best_seconds(pool, tasks, [](int) { return multiply_add(); });

  constexpr int kBlocks = 256;
  const Buffer memory = allocate_host(kBlocks * kBlockBytes);
  std::memset(memory.get(), 0x3C, kBlocks * kBlockBytes);
  const double seconds = best_seconds(pool, kBlocks, [&](int block) {
    return read_block(reinterpret_cast<const Vec*>(memory.get() + block * kBlockBytes));
  });
  std::printf("{\"flops\": %g, \"bytes_per_second\": %g}\n", flops,
              kBlocks * kBlockBytes / seconds);
}
