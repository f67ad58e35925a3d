#include "serve/fault.h"

#include "base/error.h"
#include "formats/json.h"
#include "serve/fields.h"

namespace clearhead::serve {

std::string Fault::json() const {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? "null" : json_string(text);
  };
  const char* type = status >= 500   ? "server_error"
                     : status == 429 ? "rate_limit_error"
                     : status == 401 ? "authentication_error"
                                     : "invalid_request_error";
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})",
                     json_string(message), type, or_null(param), or_null(code));
}

namespace {

/// Such as "truncate": true.
std::optional<std::string> as_json_field(std::string_view name, std::string_view value) {
  return value == "true" ? fmt::format(R"("{}": true)", name) : json_string(name);
}

}  // namespace

void blame(const std::string& param, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    const std::string message = spell_options(error.what(), &as_json_field);
    const std::string prefix = fmt::format("{}: ", kBodyName);
    const auto* in_json = dynamic_cast<const JsonError*>(&error);
    if (in_json != nullptr && message.starts_with(prefix))
      throw Fault(400, message.substr(prefix.size()), in_json->path());
    throw Fault(error.kind() == ErrorKind::too_large ? 413 : 400,
                param.empty() ? message : param + ": " + message, param);
  }
}

}  // namespace clearhead::serve
