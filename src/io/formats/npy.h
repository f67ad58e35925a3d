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

/// Checks the header, and leaves the numbers on disk. The shape is [rows, width].
StoredTensor open_npy(const std::string& path);

}  // namespace clearhead
