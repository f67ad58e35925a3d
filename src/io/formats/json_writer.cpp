#include "formats/json_writer.h"

#include <array>
#include <charconv>
#include <cmath>

#include "formats/json.h"

namespace clearhead {
namespace {

/// The fewest digits that read back as the same number.
template <typename Number>
std::string shortest(Number number) {
  if (!std::isfinite(number)) return "null";
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

}  // namespace

void JsonWriter::finish() {
  close('}');
  output_(buffer_ + "\n");
}

void JsonWriter::literal(std::string_view text) {
  constexpr size_t kBufferBytes = 65536;
  if (buffer_.size() > kBufferBytes) {
    output_(buffer_);
    buffer_.clear();
  }
  if (needs_comma_) buffer_ += ',';
  buffer_ += text;
  needs_comma_ = true;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  literal(json_string(name) + ":");
  needs_comma_ = false;
  return *this;
}

void JsonWriter::open(char bracket) {
  literal({&bracket, 1});
  needs_comma_ = false;
}

void JsonWriter::close(char bracket) {
  buffer_ += bracket;
  needs_comma_ = true;
}

void JsonWriter::value(std::string_view text) { literal(json_string(text)); }
void JsonWriter::value(float number) { literal(shortest(number)); }
void JsonWriter::value(double number) { literal(shortest(number)); }

const float* JsonWriter::nested(const float* data, std::span<const size_t> shape) {
  if (shape.empty()) {
    data != nullptr ? value(*data++) : null();
    return data;
  }
  open('[');
  for (size_t i = 0; i < shape[0]; ++i) data = nested(data, shape.subspan(1));
  close(']');
  return data;
}

}  // namespace clearhead
