#pragma once

#include <cstdint>
#include <string_view>

namespace clearhead {

/// Receives the parts of a JSON text in the order in which they are written.
class JsonListener {
 public:
  virtual ~JsonListener() = default;

  virtual void null() = 0;
  virtual void boolean(bool value) = 0;
  virtual void integer(int64_t value) = 0;
  virtual void real(double value) = 0;
  /// A string, or the key before a member's value.
  virtual void string(std::string_view value) = 0;
  /// An array or an object begins.
  virtual void open() = 0;
  virtual void close_array() = 0;
  virtual void close_object() = 0;
};

/// For callers that need the order of keys, which Json does not keep. It does not recurse, and
/// leaves it to the listener to bound the nesting. `source` names the text in messages.
void walk_json(std::string_view text, std::string_view source, JsonListener& listener);

}  // namespace clearhead
