#include "cpu/kernels.h"

#include <memory>

namespace clearhead::cpu::CLEARHEAD_LEVEL {

std::unique_ptr<Backend> make_backend(const std::string& name, int threads, Dtype dtype) {
  return std::make_unique<Kernels>(name, threads, dtype);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
