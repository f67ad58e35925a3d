#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/quantization.h"
#include "formats/file.h"
#include "formats/json.h"

namespace clearhead {

/// A tensor that is still on disk. It is read with pread and never mapped: a file that shrinks is
/// then an error and not a SIGBUS, and its pages never count towards this process.
struct StoredTensor {
  std::string name;
  std::string dtype;
  std::vector<uint64_t> shape;
  uint64_t elements = 0;
  uint64_t offset = 0;  ///< In the file.
  std::shared_ptr<const File> file;
  /// If set, it stands in for the file, and gives each element by its index.
  std::function<float(uint64_t)> invent = {};
  /// The same for a run of elements. It has the arguments of `read`.
  std::function<void(uint64_t, size_t, float*)> compute = {};
  /// If it is stored quantised, how, and the same for a run of groups that is whole rows.
  Quantization quantization = {};
  std::function<void(uint64_t, size_t, QuantizedGroup*)> read_groups = {};
  std::optional<Dtype> format =
      {};  ///< If set, a matrix is to be held so, whatever the model's dtype.

  /// Throws unless the dtype is F32, F16, BF16 or F64.
  void require_floats() const;
  /// Converts elements [first, first + count) to f32. Safe on several threads at once.
  void read(uint64_t first, size_t count, float* into) const;
  [[nodiscard]] std::vector<float> read_all() const;
};

using TensorIndex = std::map<std::string, StoredTensor>;

/// Reads and checks the header: the tensors must tile the rest of the file exactly.
TensorIndex open_safetensors(const std::string& path);

/// The `__metadata__` of a file that `open_safetensors` accepts.
Json read_safetensors_metadata(const std::string& path);

/// "[768, 2304]".
std::string format_shape(const std::vector<uint64_t>& shape);

}  // namespace clearhead
