#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/file.h"

namespace clearhead {

/// Writes f32 tensors whose shapes are known beforehand. The file appears whole, or not at all.
class SafetensorsWriter {
 public:
  using Shapes = std::vector<std::pair<std::string, std::vector<uint64_t>>>;
  using Metadata = std::map<std::string, std::string>;

  /// Throws at once if the disk has no room.
  SafetensorsWriter(const std::string& path, const Shapes& shapes, const Metadata& metadata);

  /// Elements of one tensor, from `first` on, in any order.
  void write(const std::string& name, uint64_t first, std::span<const float> values);
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  uint64_t data_start_ = 0;
  std::map<std::string, uint64_t> offsets_;
};

}  // namespace clearhead
