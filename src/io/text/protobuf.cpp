#include "text/protobuf.h"

#include <bit>

#include "base/error.h"

namespace clearhead {

uint32_t little_endian_u32(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t i = 4; i-- > 0;) value = value << 8U | static_cast<uint8_t>(bytes[i]);
  return value;
}

bool ProtobufReader::next() {
  if (rest_.empty()) return false;
  const uint64_t key = take_varint();
  field_ = key >> 3U;
  type_ = static_cast<WireType>(key & 7U);
  if (field_ == 0) damaged("a field has the number 0");
  switch (type_) {
    case WireType::varint: integer_ = take_varint(); break;
    case WireType::fixed64: bytes_ = take(8); break;
    case WireType::bytes: bytes_ = take(take_varint()); break;
    case WireType::fixed32: bytes_ = take(4); break;
    default: damaged(fmt::format("field {} has the unknown wire type {}", field_, key & 7U));
  }
  return true;
}

uint64_t ProtobufReader::as_integer() const {
  require_type(WireType::varint);
  return integer_;
}

float ProtobufReader::as_float() const {
  require_type(WireType::fixed32);
  return std::bit_cast<float>(little_endian_u32(bytes_));
}

std::string_view ProtobufReader::as_bytes() const {
  require_type(WireType::bytes);
  return bytes_;
}

/// Seven bits a byte, lowest first; the eighth says that more follow.
uint64_t ProtobufReader::take_varint() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(take(1)[0]);
    value |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
  damaged("a number has no end");
}

std::string_view ProtobufReader::take(uint64_t size) {
  if (size > rest_.size()) damaged("it is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

void ProtobufReader::require_type(WireType type) const {
  if (type_ != type) damaged(fmt::format("field {} holds the wrong type of value", field_));
}

void ProtobufReader::damaged(std::string_view why) const {
  fail(ErrorKind::bad_file, "{} is damaged: {}", source_, why);
}

}  // namespace clearhead
