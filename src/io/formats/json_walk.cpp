#include "formats/json_walk.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace clearhead {
namespace {

/// nlohmann's SAX interface, in which `true` means "go on".
struct SaxRelay {
  std::string_view source;
  JsonListener& listener;

  bool null() { return listener.null(), true; }
  bool boolean(bool value) { return listener.boolean(value), true; }
  bool number_integer(int64_t value) { return listener.integer(value), true; }
  bool string(const std::string& value) { return listener.string(value), true; }
  bool key(const std::string& value) { return string(value); }
  bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_array(size_t) { return listener.open(), true; }
  bool start_object(size_t) { return listener.open(), true; }
  bool end_array() { return listener.close_array(), true; }
  bool end_object() { return listener.close_object(), true; }

  bool number_unsigned(uint64_t value) {
    if (value > std::numeric_limits<int64_t>::max()) refuse_integer(std::to_string(value));
    return number_integer(static_cast<int64_t>(value));
  }

  bool number_float(double value, const std::string& written) {
    // nlohmann rounds an integer that it cannot hold to a float.
    if (written.find_first_not_of("-0123456789") == std::string::npos) refuse_integer(written);
    return listener.real(value), true;
  }

  bool parse_error(size_t, const std::string&, const std::exception& error) const {
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    fail(ErrorKind::invalid_argument, "{} is not valid JSON: {}", source,
         reason.substr(reason.find("] ") + 2, 200));
  }

  [[noreturn]] void refuse_integer(std::string_view written) const {
    fail(ErrorKind::unsupported, "{} holds {}, but clearhead supports only integers of 64 bits",
         source, quote(written));
  }
};

}  // namespace

void walk_json(std::string_view text, std::string_view source, JsonListener& listener) {
  SaxRelay relay{source, listener};
  nlohmann::json::sax_parse(text, &relay);
}

}  // namespace clearhead
