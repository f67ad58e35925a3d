#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "ops/backend.h"

namespace clearhead::cpu {

/// The instruction sets that this processor can run, fastest first. "portable" is always last.
std::vector<std::string> supported_levels();

/// An empty `level` means the one in CLEARHEAD_CPU, or else the fastest.
std::unique_ptr<Backend> make_backend(int threads, Dtype dtype = Dtype::f32,
                                      std::string level = "");
/// The same, on threads that other backends may use too.
std::unique_ptr<Backend> make_backend(std::shared_ptr<ThreadPool> pool, Dtype dtype,
                                      std::string level = "");

}  // namespace clearhead::cpu
