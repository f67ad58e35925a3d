// NumPy's .npy files, for matrices of floats.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "formats/file.h"
#include "formats/safetensors.h"

namespace clearhead {

/// Streams rows of f32 to a file, which appears only once it is whole.
class NpyWriter {
 public:
  NpyWriter(const std::string& path, size_t width);

  void append(std::span<const float> rows);
  void commit();
  [[nodiscard]] uint64_t rows() const { return floats_ / width_; }

 private:
  [[nodiscard]] std::string header() const;

  AtomicFile file_;
  size_t width_;
  uint64_t floats_ = 0;
};

/// What the start of a .npy file says. It refers to `start`.
struct NpyHeader {
  /// Throws unless it holds little-endian floats, row by row.
  NpyHeader(std::string_view start, const std::string& path);

  uint64_t offset = 0;  ///< Of the numbers.
  uint64_t item_bytes = 0;
  std::string_view shape;  ///< Such as "3, 4".
};

/// Checks the header, and leaves the numbers on disk. The shape is [rows, width].
StoredTensor open_npy(const std::string& path);

}  // namespace clearhead
