#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace clearhead::serve {

/// Why a request gets no answer.
struct Fault : std::exception {
  Fault(int status, std::string message, std::string param = "", std::string code = "")
      : status(status),
        message(std::move(message)),
        param(std::move(param)),
        code(std::move(code)) {}

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
  /// In OpenAI's shape.
  [[nodiscard]] std::string json() const;

  int status;
  std::string message;
  std::string param;  ///< The field at fault, if one is.
  std::string code;
};

/// Runs `work`, and lays the library's errors to that field, unless they name their own.
void blame(const std::string& param, FunctionRef<void()> work);

}  // namespace clearhead::serve
