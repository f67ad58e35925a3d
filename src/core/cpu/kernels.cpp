#include "cpu/kernels.h"

#include <memory>

namespace clearhead::cpu::CLEARHEAD_LEVEL {

std::unique_ptr<Backend> make_backend(const std::string& name, std::shared_ptr<ThreadPool> pool,
                                      Dtype dtype) {
  return std::make_unique<Kernels>(name, std::move(pool), dtype);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
