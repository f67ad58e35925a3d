// Values from and to JSON, as Python's `json` module has it.
#pragma once

#include <optional>
#include <string_view>

#include "jinja/value.h"

namespace clearhead::jinja {

/// `text` must hold an object.
Dict read_variables(std::string_view text);

struct JsonStyle {
  bool ascii_only = false;
  bool sort_keys = false;
  std::optional<std::string_view> indent;  ///< Without one, everything is on one line.
  std::string_view after_item = ", ";
  std::string_view after_key = ": ";
};

String to_json(const Value& value, const JsonStyle& style);

}  // namespace clearhead::jinja
