#pragma once

#include <cstddef>

namespace clearhead {

/// A view of f32 rows in a backend's memory; it owns nothing. For activations a row is a token.
struct Tensor {
  float* data = nullptr;
  int rows = 0;
  int cols = 0;
  std::ptrdiff_t stride = 0;  ///< Floats from one row to the next.

  static Tensor dense(float* data, int rows, int cols) { return {data, rows, cols, cols}; }

  explicit operator bool() const { return data != nullptr; }
  [[nodiscard]] float* row(int index) const { return data + index * stride; }
  [[nodiscard]] Tensor slice_rows(int first, int count) const {
    return {row(first), count, cols, stride};
  }
  [[nodiscard]] Tensor slice_cols(int first, int count) const {
    return {data + first, rows, count, stride};
  }
};

template <typename Int>
constexpr Int ceil_div(Int value, Int step) {
  return (value + step - 1) / step;
}

template <typename Int>
constexpr Int round_up(Int value, Int step) {
  return ceil_div(value, step) * step;
}

}  // namespace clearhead
