#pragma once

#include "base/error.h"
#include "ops/reference.h"
#include "support/numbers.h"

namespace clearhead::test {

/// Random rows with a gap after each. The gaps are compared too, which catches stray writes.
struct Rows {
  Rows(int rows, int cols, unsigned seed, float spread = 1)
      : floats(random_floats(static_cast<size_t>(rows) * (cols + 3), seed, spread)),
        view{floats.data(), rows, cols, cols + 3} {}
  std::vector<float> floats;
  Tensor view;
};

/// A tuned backend, named as `backend_for` takes it, beside the reference.
class Kernels : public ::testing::TestWithParam<std::string> {
 protected:
  template <typename Work>
  void expect_agreement(float tolerance, Work work) {
    EXPECT_TRUE(all_near(work(*tuned_), work(*reference_), tolerance));
  }

  [[nodiscard]] float by_dtype(float f32, float bf16, float int8) const {
    return tuned_->dtype() == Dtype::f32 ? f32 : tuned_->dtype() == Dtype::bf16 ? bf16 : int8;
  }

  std::shared_ptr<const Backend> tuned_ = backend_for(GetParam(), 3);
  std::shared_ptr<const Backend> reference_ = make_reference_backend();
};

}  // namespace clearhead::test
