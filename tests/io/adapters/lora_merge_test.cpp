#include "adapters/lora_merge.h"

#include <gtest/gtest.h>

#include <cmath>

namespace clearhead {
namespace {

StoredTensor wavy_tensor(uint64_t rows, uint64_t cols) {
  StoredTensor tensor;
  tensor.dtype = "F32";
  tensor.shape = {rows, cols};
  tensor.elements = rows * cols;
  tensor.invent = [rows](uint64_t i) { return std::sin(static_cast<float>(i * i % 97 + rows)); };
  return tensor;
}

TEST(LoraMerge, AnyRangeHasTheBitsOfTheWhole) {
  constexpr uint64_t kRows = 37;
  constexpr uint64_t kCols = 70;
  for (const bool transposed : {false, true}) {
    const uint64_t outputs = transposed ? kCols : kRows;
    const StoredTensor merged =
        merge_lora(wavy_tensor(kRows, kCols),
                   {wavy_tensor(3, transposed ? kRows : kCols), wavy_tensor(outputs, 3),
                    wavy_tensor(outputs, 1), 2, transposed});
    const std::vector<float> whole = merged.read_all();
    for (const int first : {0, 1, 69, 70, 1399}) {
      for (const int count : {0, 1, 70, 71, 1191}) {
        std::vector<float> part(count);
        merged.read(first, count, part.data());
        EXPECT_EQ(part, std::vector(whole.begin() + first, whole.begin() + first + count));
      }
    }
  }
}

}  // namespace
}  // namespace clearhead
