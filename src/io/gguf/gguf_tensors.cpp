// Reads a GGUF tensor's weights: as floats, or still as codes.
#include <algorithm>

#include "base/error.h"
#include "base/f16.h"
#include "gguf/gguf_file.h"

namespace clearhead {
namespace {

/// Groups [first, first + count), which must be whole blocks.
void read_groups(const GgufTensor& tensor, uint64_t first, size_t count, QuantizedGroup* into) {
  const GgufType& type = *tensor.type;
  const size_t per_block = type.block_weights / kCodeGroup;
  thread_local std::vector<uint8_t> bytes;
  bytes.resize(std::max(bytes.size(), count / per_block * type.block_bytes));
  tensor.file->read_at(tensor.offset + first / per_block * type.block_bytes, bytes.data(),
                       count / per_block * type.block_bytes);
  const uint8_t* block = bytes.data();
  for (size_t i = 0; i < count; i += per_block, block += type.block_bytes) {
    type.unpack(block, into + i);
    for (const uint16_t scale : into[i].scales) {
      if ((scale & kF16Exponent) != kF16Exponent) continue;
      fail(ErrorKind::bad_file,
           "{} is damaged: a scale is not a number; download or convert it again",
           tensor.file->path());
    }
  }
}

void read_floats(const GgufTensor& tensor, uint64_t first, size_t count, float* into) {
  constexpr uint64_t kAtOnce = 16384;
  std::vector<QuantizedGroup> groups(kAtOnce / kCodeGroup);
  std::vector<float> floats(kAtOnce);
  const uint64_t block = tensor.type->block_weights;
  const uint64_t end = first + count;
  for (uint64_t at = first / block * block; at < end; at += kAtOnce) {
    const size_t size = std::min(kAtOnce, (end - at + block - 1) / block * block);
    read_groups(tensor, at / kCodeGroup, size / kCodeGroup, groups.data());
    for (size_t i = 0; i < size; i += kCodeGroup)
      tensor.type->quantization.dequantize(groups[i / kCodeGroup], &floats[i]);
    into = std::copy(floats.data() + (std::max(at, first) - at),
                     floats.data() + std::min<uint64_t>(size, end - at), into);
  }
}

/// The same reader of items, with `width` to a row, after each head's rows are put back in order.
template <typename Item>
std::function<void(uint64_t, size_t, Item*)> unpaired(
    std::function<void(uint64_t, size_t, Item*)> read, uint64_t width, uint64_t rows,
    uint64_t head_dim) {
  return [=](uint64_t first, size_t count, Item* into) {
    for (const uint64_t end = first + count; first < end;) {
      const uint64_t row = first / width;
      if (row >= rows) return read(first, end - first, into);
      const uint64_t place = row % head_dim;
      const uint64_t stored = row - place + place % (head_dim / 2) * 2 + place / (head_dim / 2);
      const size_t size = std::min(end, (row + 1) * width) - first;
      read(stored * width + first % width, size, into);
      first += size;
      into += size;
    }
  };
}

}  // namespace

StoredTensor GgufFile::stored(const std::string& name, uint64_t paired_rows,
                              uint64_t head_dim) const {
  const GgufTensor& tensor = tensors.at(name);
  const Quantization& quantization = tensor.type->quantization;
  StoredTensor result{name,          quantization ? "F32" : tensor.type->name,
                      tensor.shape,  tensor.elements,
                      tensor.offset, tensor.file};
  if (quantization) {
    result.compute = std::bind_front(read_floats, tensor);
    result.read_groups = std::bind_front(read_groups, tensor);
    result.quantization = quantization;
  }
  const uint64_t rows = std::min(paired_rows, tensor.shape[0]);
  if (rows == 0) return result;
  if (head_dim % 2 != 0 || rows % head_dim != 0) {
    fail(ErrorKind::bad_file, "{}: tensor {} has shape {}, which is not whole heads of {} in pairs",
         tensor.file->path(), quote(name), format_shape(tensor.shape), head_dim);
  }
  const uint64_t width = tensor.elements / tensor.shape[0];
  result.compute =
      unpaired<float>(std::bind_front(&StoredTensor::read, result), width, rows, head_dim);
  if (quantization)
    result.read_groups = unpaired(result.read_groups, width / kCodeGroup, rows, head_dim);
  return result;
}

}  // namespace clearhead
