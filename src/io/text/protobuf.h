// Protocol Buffers' wire format. A message is a run of fields, each a number and a value.
#pragma once

#include <cstdint>
#include <string_view>

namespace clearhead {

/// From the first four bytes, which must exist.
uint32_t little_endian_u32(std::string_view bytes);

/// Steps through the fields of a stranger's message. Every fault throws, naming `source`.
class ProtobufReader {
 public:
  ProtobufReader(std::string_view message, std::string_view source)
      : rest_(message), source_(source) {}

  /// Moves to the next field; false once there is none.
  bool next();

  [[nodiscard]] uint64_t field() const { return field_; }
  [[nodiscard]] uint64_t as_integer() const;
  [[nodiscard]] bool as_bool() const { return as_integer() != 0; }
  [[nodiscard]] float as_float() const;
  [[nodiscard]] std::string_view as_bytes() const;
  [[nodiscard]] ProtobufReader as_message() const { return {as_bytes(), source_}; }

  [[noreturn]] void damaged(std::string_view why) const;

 private:
  enum class WireType { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

  uint64_t take_varint();
  std::string_view take(uint64_t size);
  void require_type(WireType type) const;

  std::string_view rest_;
  std::string_view source_;
  uint64_t field_ = 0;
  WireType type_ = WireType::varint;
  uint64_t integer_ = 0;
  std::string_view bytes_;
};

}  // namespace clearhead
