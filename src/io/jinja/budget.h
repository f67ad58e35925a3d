#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "jinja/limits.h"

namespace clearhead::jinja {

/// The work, memory and stack that one render may use. While it lives, everything below charges
/// it on this thread, and throws `too_large` when it runs out. Without one they charge nothing.
class Budget {
 public:
  explicit Budget(size_t variables_bytes);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();
};

void spend(size_t steps);
/// For going through text a character at a time.
inline void spend_on_scan(size_t bytes) { spend(1 + bytes / 4); }
/// For copying, comparing or searching text, which the C library does many bytes at a time.
inline void spend_on_bulk(size_t bytes) { spend(1 + bytes / 128); }

void claim_memory(size_t bytes);
void release_memory(size_t bytes) noexcept;

/// One level of recursion, for as long as it lives.
class Descent {
 public:
  Descent();
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent();
};

/// An allocator that charges the budget first, so no operation has to predict its own size.
template <typename T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <typename Other>
  Metered(const Metered<Other>&) {}

  T* allocate(size_t count) {
    claim_memory(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) noexcept {
    release_memory(count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  friend bool operator==(const Metered&, const Metered&) { return true; }
};

template <typename T, typename... Args>
std::shared_ptr<T> make_metered(Args&&... args) {
  return std::allocate_shared<T>(Metered<T>(), std::forward<Args>(args)...);
}

using String = std::basic_string<char, std::char_traits<char>, Metered<char>>;

}  // namespace clearhead::jinja
