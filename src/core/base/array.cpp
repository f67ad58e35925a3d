#include "clearhead/array.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/recycler.h"

namespace clearhead {

Array::Array(std::vector<size_t> shape) : shape_(std::move(shape)), size_(1) {
  for (const size_t extent : shape_) {
    if (__builtin_mul_overflow(size_, extent, &size_) ||
        size_ > std::numeric_limits<size_t>::max() / 16) {
      fail(ErrorKind::too_large, "an array of shape [{}] is too large", fmt::join(shape_, ", "));
    }
  }
  const std::shared_ptr<std::byte> owner = allocate_recycled(size_ * sizeof(float), true);
  data_ = {owner, reinterpret_cast<float*>(owner.get())};
}

Array::Array(std::vector<size_t> shape, std::span<const float> values) : Array(std::move(shape)) {
  if (values.size() != size_) {
    fail(ErrorKind::invalid_argument, "{} values do not fill the shape [{}]", values.size(),
         fmt::join(shape_, ", "));
  }
  std::ranges::copy(values, data());
}

float Array::at(std::initializer_list<size_t> index) const {
  bool inside = size_ > 0 && index.size() == shape_.size();
  size_t offset = 0;
  for (size_t axis = 0; inside && axis < shape_.size(); ++axis) {
    inside = index.begin()[axis] < shape_[axis];
    offset = offset * shape_[axis] + index.begin()[axis];
  }
  if (!inside) {
    fail(ErrorKind::invalid_argument, "index [{}] is outside an array of shape [{}]",
         fmt::join(index.begin(), index.end(), ", "), fmt::join(shape_, ", "));
  }
  return data()[offset];
}

}  // namespace clearhead
