#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

namespace clearhead {

/// Row-major floats. Copies share the numbers, which outlive the model that made them.
class Array {
 public:
  Array() = default;
  /// An array of zeros.
  explicit Array(std::vector<std::size_t> shape);
  /// A copy of `values`, which must fill the shape.
  Array(std::vector<std::size_t> shape, std::span<const float> values);
  /// One number, with no axes.
  static Array scalar(float value) { return {{}, {&value, 1}}; }

  [[nodiscard]] const std::vector<std::size_t>& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] float* data() { return data_.get(); }
  [[nodiscard]] const float* data() const { return data_.get(); }

  /// One element, bounds-checked: `pattern.at({head, query, key})`.
  [[nodiscard]] float at(std::initializer_list<std::size_t> index) const;

 private:
  std::vector<std::size_t> shape_;
  std::size_t size_ = 0;
  std::shared_ptr<float> data_;
};

}  // namespace clearhead
