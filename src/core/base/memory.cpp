#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "base/error.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

// AddressSanitizer sees overruns inside an arena only if told which parts are in use.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace clearhead {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20U;
#ifdef __wasm__
constexpr bool kHasPages = false;
#else
constexpr bool kHasPages = true;
#endif
/// Without pages, the unused end of a block takes real memory too.
constexpr size_t kArenaBlock = (kHasPages ? 32 : 1) * kHugePage;

}  // namespace

Buffer allocate_host(size_t bytes, bool zeroed) {
  if (bytes < kHugePage || !kHasPages) {
    static constexpr std::align_val_t kAlignment{kCacheLine};
    auto* data = static_cast<std::byte*>(::operator new(bytes, kAlignment));
    if (zeroed) std::memset(data, 0, bytes);
    return {data, [](std::byte* owned) { ::operator delete(owned, kAlignment); }};
  }
  const size_t size = bytes + kHugePage;
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    fail(ErrorKind::too_large, "out of memory: cannot allocate {}",
         format_bytes(static_cast<double>(bytes)));
  }
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  std::byte* data = static_cast<std::byte*>(mapping) + (round_up(address, kHugePage) - address);
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return {data, [mapping, size](std::byte*) { munmap(mapping, size); }};
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

Arena::~Arena() {
  for (const Block& block : blocks_) ASAN_UNPOISON_MEMORY_REGION(block.memory.get(), block.size);
}

std::byte* Arena::bytes(size_t size) {
  // The spare line keeps neighbours apart, and gives even an empty request its own address.
  const size_t taken = round_up(size, kCacheLine) + kCacheLine;
  while (top_.block < blocks_.size() && top_.used + taken > blocks_[top_.block].size) {
    top_ = {top_.block + 1, 0};
  }
  if (top_.block == blocks_.size()) {
    const size_t block_size = std::max(taken, kArenaBlock);
    blocks_.push_back({allocator_(block_size), block_size});
  }
  std::byte* data = blocks_[top_.block].memory.get() + top_.used;
  top_.used += taken;
  ASAN_UNPOISON_MEMORY_REGION(data, size);
  ASAN_POISON_MEMORY_REGION(data + size, taken - size);
  return data;
}

Tensor Arena::tensor(int rows, int cols) {
  return Tensor::dense(floats(static_cast<size_t>(rows) * static_cast<size_t>(cols)), rows, cols);
}

void Arena::rewind(Mark mark) {
  for (size_t i = mark.block; i <= top_.block && i < blocks_.size(); ++i) {
    const size_t begin = i == mark.block ? mark.used : 0;
    const size_t end = i == top_.block ? top_.used : blocks_[i].size;
    ASAN_POISON_MEMORY_REGION(blocks_[i].memory.get() + begin, end - begin);
  }
  top_ = mark;
}

}  // namespace clearhead
