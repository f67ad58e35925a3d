#pragma once

#include <stdexcept>
#include <string>

namespace clearhead {

enum class ErrorKind {
  invalid_argument,  ///< The caller's text, ids or options are wrong.
  not_found,         ///< No such model, revision or file.
  bad_file,          ///< A file is damaged or contradicts itself.
  unsupported,       ///< A sound file asks for something that clearhead does not implement.
  too_large,         ///< The work does not fit the model's context or the machine's memory.
  io,                ///< Reading or writing failed, as on a full disk.
  network,           ///< The Hub cannot be reached, or refused the request.
};

/// What every failure in the library throws. `what()` is one sentence for the user. It names an
/// option in backticks, as `stride` or with a value as `truncate=true`.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace clearhead
