#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "base/tensor.h"

namespace clearhead {

/// Owned bytes, on the host or a device.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Aligned to a cache line. Large blocks ask for huge pages, and take no memory until
/// they are touched.
Buffer allocate_host(size_t bytes, bool zeroed = true);

/// Gives the system back what the heap no longer uses.
void trim_heap();

/// Hands out memory by bumping a pointer, and takes it back all at once. It keeps its blocks, so
/// work that repeats stops allocating after its first round.
class Arena {
 public:
  using Allocator = std::function<Buffer(size_t)>;
  struct Mark {
    size_t block = 0;
    size_t used = 0;
  };

  explicit Arena(Allocator allocator = [](size_t bytes) { return allocate_host(bytes); })
      : allocator_(std::move(allocator)) {}
  Arena(Arena&&) = default;
  Arena& operator=(Arena&&) = delete;
  ~Arena();

  std::byte* bytes(size_t size);
  float* floats(size_t count) { return reinterpret_cast<float*>(bytes(count * sizeof(float))); }
  Tensor tensor(int rows, int cols);

  [[nodiscard]] Mark mark() const { return top_; }
  /// Takes back everything handed out since `mark`.
  void rewind(Mark mark);

 private:
  struct Block {
    Buffer memory;
    size_t size;
  };
  Allocator allocator_;
  std::vector<Block> blocks_;
  Mark top_;
};

/// Rewinds an arena at the end of a C++ scope.
class ArenaScope {
 public:
  explicit ArenaScope(Arena& arena) : arena_(arena), mark_(arena.mark()) {}
  ArenaScope(const ArenaScope&) = delete;
  ArenaScope& operator=(const ArenaScope&) = delete;
  ~ArenaScope() { arena_.rewind(mark_); }

 private:
  Arena& arena_;
  Arena::Mark mark_;
};

}  // namespace clearhead
