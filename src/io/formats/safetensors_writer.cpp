#include "formats/safetensors_writer.h"

#include <fmt/ranges.h>

#include <functional>
#include <numeric>

#include "base/error.h"
#include "base/tensor.h"
#include "formats/json.h"

namespace clearhead {

SafetensorsWriter::SafetensorsWriter(const std::string& path, const Shapes& shapes,
                                     const Metadata& metadata)
    : file_(path) {
  std::vector<std::string> notes;
  for (const auto& [key, value] : metadata)
    notes.push_back(json_string(key) + ":" + json_string(value));
  std::string header = fmt::format(R"({{"__metadata__":{{{}}})", fmt::join(notes, ","));
  uint64_t offset = 0;
  for (const auto& [name, shape] : shapes) {
    const uint64_t end = offset + std::accumulate(shape.begin(), shape.end(),
                                                  uint64_t{sizeof(float)}, std::multiplies());
    header += fmt::format(R"(,{}:{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})",
                          json_string(name), fmt::join(shape, ","), offset, end);
    offsets_[name] = std::exchange(offset, end);
  }
  header += "}";
  header.resize(round_up(header.size(), size_t{8}), ' ');
  if (header.size() > 90'000'000 || shapes.size() > 500'000) {
    fail(ErrorKind::too_large,
         "{} arrays are too many for one safetensors file; save fewer at once", shapes.size());
  }
  const uint64_t length = header.size();
  data_start_ = sizeof length + length;
  file_.require_room(data_start_ + offset);
  file_.write({reinterpret_cast<const char*>(&length), sizeof length});
  file_.write(header);
}

void SafetensorsWriter::write(const std::string& name, uint64_t first,
                              std::span<const float> values) {
  file_.write_at(data_start_ + offsets_.at(name) + sizeof(float) * first,
                 {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

}  // namespace clearhead
