#include "cpu/levels.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"

namespace clearhead::cpu {

using Factory = std::unique_ptr<Backend>(const std::string& name, std::shared_ptr<ThreadPool> pool,
                                         Dtype dtype);

// kernels.cpp defines these, once for each level that is built.
namespace avx512_bf16 {
Factory make_backend;
}
namespace avx512_vnni {
Factory make_backend;
}
namespace avx512 {
Factory make_backend;
}
namespace avx2 {
Factory make_backend;
}
namespace neon {
Factory make_backend;
}
namespace simd128_relaxed {
Factory make_backend;
}
namespace simd128 {
Factory make_backend;
}
namespace portable {
Factory make_backend;
}

namespace {

struct Level {
  std::string name;
  Factory* make;
};

std::vector<Level> runnable_levels() {
  std::vector<Level> levels;
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  [[maybe_unused]] const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
#endif
#ifdef CLEARHEAD_HAS_AVX512_BF16
  if (has_vnni && __builtin_cpu_supports("avx512bf16"))
    levels.push_back({"avx512_bf16", avx512_bf16::make_backend});
#endif
#ifdef CLEARHEAD_HAS_AVX512_VNNI
  if (has_vnni) levels.push_back({"avx512_vnni", avx512_vnni::make_backend});
#endif
#ifdef CLEARHEAD_HAS_AVX512
  if (has_avx512) levels.push_back({"avx512", avx512::make_backend});
#endif
#ifdef CLEARHEAD_HAS_AVX2
  if (has_avx2) levels.push_back({"avx2", avx2::make_backend});
#endif
#if defined(CLEARHEAD_HAS_NEON) && defined(__APPLE__)
  levels.push_back({"neon", neon::make_backend});
#elif defined(CLEARHEAD_HAS_NEON) && defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) levels.push_back({"neon", neon::make_backend});
#endif
  // A WebAssembly module holds one level, and the page picks the module.
#if defined(CLEARHEAD_HAS_SIMD128_RELAXED)
  levels.push_back({"simd128_relaxed", simd128_relaxed::make_backend});
#elif defined(CLEARHEAD_HAS_SIMD128)
  levels.push_back({"simd128", simd128::make_backend});
#else
  levels.push_back({"portable", portable::make_backend});
#endif
  return levels;
}

}  // namespace

std::vector<std::string> supported_levels() {
  std::vector<std::string> names;
  for (const Level& level : runnable_levels()) names.push_back(level.name);
  return names;
}

std::unique_ptr<Backend> make_backend(int threads, Dtype dtype, std::string level) {
  return make_backend(std::make_shared<ThreadPool>(threads), dtype, std::move(level));
}

std::unique_ptr<Backend> make_backend(std::shared_ptr<ThreadPool> pool, Dtype dtype,
                                      std::string level) {
  if (level.empty()) level = environment("CLEARHEAD_CPU").value_or("");
  for (const Level& candidate : runnable_levels()) {
    if (level.empty() || level == candidate.name)
      return candidate.make(candidate.name, std::move(pool), dtype);
  }
  fail(ErrorKind::unsupported, "CLEARHEAD_CPU is {}, but this processor runs only: {}",
       quote(level), join(supported_levels(), ", "));
}

}  // namespace clearhead::cpu
