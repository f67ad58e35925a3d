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
  int4,  ///< The same, but most weights have four bits: see quantization.h.
};

/// f32, unless the checkpoint has a precision of its own.
inline constexpr std::string_view kAutoDtype = "auto";

/// Throws unless `name` is "auto", "f32", "bf16", "int8" or "int4".
Dtype parse_dtype(std::string_view name);

/// Whether a Runtime's dtype, which may be a GGUF type, has integer products.
constexpr bool rounds_to_bytes(std::string_view name) {
  return name.starts_with("int") || name.find('Q') != name.npos;
}

/// Scales are included. For int4 it depends a little on the model.
constexpr double bytes_per_weight(Dtype dtype) {
  return dtype == Dtype::f32 ? 4 : dtype == Dtype::bf16 ? 2 : dtype == Dtype::int8 ? 1.0625 : 0.6;
}

}  // namespace clearhead
