#include "view/answer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "formats/base64.h"

namespace clearhead::viewer {
namespace {

static_assert(std::endian::native == std::endian::little, "the page reads little-endian numbers");

constexpr float kLargestCode = 32767;
constexpr int16_t kNotFinite = -32768;

template <typename Number>
std::string quoted_base64(std::span<const Number> numbers) {
  return '"' + base64({reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()}) + '"';
}

}  // namespace

void Answer::packed(std::span<const float> values) {
  open('{');
  if (packing_ == Packing::exact) {
    key("f32").literal(quoted_base64(values));
    return close('}');
  }
  float largest = 0;
  for (const float value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  std::vector<int16_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), [&](float value) {
    if (!std::isfinite(value)) return kNotFinite;
    const float root = value == 0 ? 0 : std::sqrt(std::abs(value) / largest);
    return static_cast<int16_t>(std::lround(std::copysign(root * kLargestCode, value)));
  });
  field("largest", largest);
  key("roots").literal(quoted_base64<int16_t>(codes));
  close('}');
}

void Answer::candidates(const std::vector<Candidate>& candidates) {
  objects(candidates, [&](const Candidate& candidate) {
    field("token", candidate.token);
    field("prob", candidate.prob);
  });
}

}  // namespace clearhead::viewer
