#include "base/dtype.h"

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

Dtype parse_dtype(std::string_view name) {
  if (name == "f32" || name == kAutoDtype) return Dtype::f32;
  if (name == "bf16") return Dtype::bf16;
  if (name == "int8") return Dtype::int8;
  if (name == "int4") return Dtype::int4;
  fail(ErrorKind::unsupported, "dtype {} is not available; use f32, bf16, int8 or int4",
       quote(name));
}

}  // namespace clearhead
