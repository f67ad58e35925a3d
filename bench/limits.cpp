// Measures what the processor can do at best: multiply-adds from registers, and reads from memory.
// Usage: limits THREADS
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "base/memory.h"
#include "base/string_util.h"
#include "base/thread_pool.h"

// This file alone is built for the machine that it runs on, and picks its level from that.
#ifndef CLEARHEAD_LEVEL
#define CLEARHEAD_LEVEL native
#if defined(__AVX512BF16__)
#define CLEARHEAD_LEVEL_HEADER "cpu/simd/avx512_bf16.h"
#elif defined(__AVX512VNNI__)
#define CLEARHEAD_LEVEL_HEADER "cpu/simd/avx512_vnni.h"
#elif defined(__AVX512BW__)
#define CLEARHEAD_LEVEL_HEADER "cpu/simd/avx512.h"
#elif defined(__AVX2__)
#define CLEARHEAD_LEVEL_HEADER "cpu/simd/avx2.h"
#elif defined(__ARM_FEATURE_DOTPROD)
#define CLEARHEAD_LEVEL_HEADER "cpu/simd/neon.h"
#else
#define CLEARHEAD_LEVEL_HEADER "cpu/simd/portable.h"
#endif
#endif
#include "cpu/simd/simd.h"

namespace {

using namespace clearhead::cpu::CLEARHEAD_LEVEL;

constexpr int kChains = kTileRows * kTileVecs;
constexpr int kSteps = 1'000'000;
constexpr size_t kBlockBytes = size_t{4} << 20U;
constexpr size_t kStreams = 4;

volatile float opaque = 0.5F;  // Keeps the compiler from working the loops out.

/// Hides a register's value from the compiler, at no cost.
inline void forget(Vec& v) {
#ifdef __x86_64__
  asm volatile("" : "+v"(v));
#else
  asm volatile("" : "+w"(v));
#endif
}

template <typename Sum, Sum (*kDot)(Vec, Vec, Sum)>
float multiply_add(int /*task*/) {
  Vec factor = splat(opaque);
  Sum sums[kChains] = {};
  for (int step = 0; step < kSteps; ++step) {
    CLEARHEAD_UNROLL
    for (Sum& sum : sums) {
      forget(factor);
      sum = kDot(factor, factor, sum);
    }
  }
  Sum total{};
  CLEARHEAD_UNROLL
  for (const Sum& sum : sums) total += sum;
  return total[0];
}

float read_block(const Vec* block) {
  constexpr size_t kLength = kBlockBytes / sizeof(Vec) / kStreams;
  Vec sums[kStreams] = {};
  for (size_t i = 0; i < kLength; ++i) {
    for (size_t stream = 0; stream < kStreams; ++stream)
      sums[stream] += block[stream * kLength + i];
  }
  return sum_of_lanes(sums[0] + sums[1] + sums[2] + sums[3]);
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
  const double operations = 2.0 * tasks * kSteps * kChains * kLanes;
  const double f32 = operations / best_seconds(pool, tasks, multiply_add<Vec, mul_add>);
  const double int8 = 4 * operations / best_seconds(pool, tasks, multiply_add<ByteSums, dot_bytes>);
#ifdef CLEARHEAD_HAS_BF16
  const double bf16 = 2 * operations / best_seconds(pool, tasks, multiply_add<Vec, dot_bf16>);
#else
  const double bf16 = f32;
#endif

  constexpr int kBlocks = 256;
  const Buffer memory = allocate_host(kBlocks * kBlockBytes);
  std::memset(memory.get(), 0x3C, kBlocks * kBlockBytes);
  const double seconds = best_seconds(pool, kBlocks, [&](int block) {
    return read_block(reinterpret_cast<const Vec*>(memory.get() + block * kBlockBytes));
  });
  std::printf(R"({"flops": {"f32": %g, "bf16": %g, "int8": %g}, "bytes_per_second": %g})"
              "\n",
              f32, bf16, int8, kBlocks * kBlockBytes / seconds);
}
