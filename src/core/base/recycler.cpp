#include "base/recycler.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

namespace clearhead {
namespace {

class Recycler {
 public:
  struct Block {
    Buffer memory;
    size_t size;
  };
  /// A list of one block, so that moving it in and out allocates nothing.
  using Blocks = std::list<Block>;

  /// Never destroyed, as arrays may be freed while the process ends.
  static Recycler& instance() {
    static auto* recycler = new Recycler;
    return *recycler;
  }

  // Neither of these waits for the lock: after a fork, nobody would release it.
  Blocks take(size_t size) {
    Blocks taken;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return taken;
    const auto found = std::ranges::find(waiting_, size, &Block::size);
    if (found == waiting_.end()) return taken;
    bytes_ -= size;
    taken.splice(taken.end(), waiting_, found);
    return taken;
  }

  void give(Blocks& block) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || block.front().size > limit_) return block.clear();
    bytes_ += block.front().size;
    waiting_.splice(waiting_.begin(), block);
    for (; bytes_ > limit_; waiting_.pop_back()) bytes_ -= waiting_.back().size;
  }

 private:
#ifdef __wasm__
  const size_t limit_ = 0;  // Its heap never gives pages back, so they are all warm.
#else
  const size_t limit_ =
      std::min<size_t>(512'000'000, sysconf(_SC_PHYS_PAGES) / 32 * sysconf(_SC_PAGESIZE));
#endif
  std::mutex mutex_;
  Blocks waiting_;  // The newest first.
  size_t bytes_ = 0;
};

}  // namespace

Buffer allocate_recycled(size_t bytes, bool zeroed) {
  constexpr size_t kWorthKeeping = 1 << 20;
  if (bytes < kWorthKeeping) return allocate_host(bytes, zeroed);
  const auto block = std::make_shared<Recycler::Blocks>(Recycler::instance().take(bytes));
  if (block->empty()) {
    block->push_back({allocate_host(bytes, zeroed), bytes});
  } else if (zeroed) {
    std::memset(block->front().memory.get(), 0, bytes);
  }
  return {block->front().memory.get(), [block](std::byte*) { Recycler::instance().give(*block); }};
}

}  // namespace clearhead
