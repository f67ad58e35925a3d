#pragma once

#include <cstdint>
#include <string_view>

namespace clearhead {

/// How the inputs of matrix products are held. Sums, norms, softmax and the residual stream are
/// f32 at every precision.
enum class Dtype : uint8_t {
  f32,
  bf16,  ///< The upper half of an f32: the same range, with 8 significant bits.
  int8,  ///< Bytes, with a scale for each small group. Attention's keys and values are bf16.
};

/// Throws unless `name` is "f32", "bf16" or "int8".
Dtype parse_dtype(std::string_view name);

/// At most; int8's scales are included.
constexpr double bytes_per_weight(Dtype dtype) {
  return dtype == Dtype::f32 ? 4 : dtype == Dtype::bf16 ? 2 : 1.0625;
}

}  // namespace clearhead
