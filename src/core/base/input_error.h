#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "clearhead/error.hpp"

namespace clearhead {

/// An error in one input of a call, which a front may name its own way, as by its line in a file.
class InputError : public Error {
 public:
  /// `name` goes before the cause's message, and may be empty.
  InputError(size_t index, const std::string& name, const Error& cause)
      : Error(cause.kind(), name + cause.what()), index_(index), name_size_(name.size()) {}

  [[nodiscard]] size_t index() const { return index_; }
  [[nodiscard]] std::string_view cause() const { return what() + name_size_; }

 private:
  size_t index_;
  size_t name_size_;
};

}  // namespace clearhead
