#pragma once

#include <cstddef>

#include "base/error.h"

namespace clearhead::grammar {

/// Counts the steps of some work on an untrusted schema, which bounds its time and its memory.
class Budget {
 public:
  explicit Budget(size_t steps) : left_(steps) {}

  [[nodiscard]] size_t left() const { return left_; }

  void spend(size_t steps) {
    if (steps > left_) {
      fail(ErrorKind::invalid_argument,
           "the schema is too large or too complex to enforce; use fewer alternatives, or simpler "
           "patterns");
    }
    left_ -= steps;
  }

 private:
  size_t left_;
};

}  // namespace clearhead::grammar
