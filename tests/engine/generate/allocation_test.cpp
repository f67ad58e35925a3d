#include <cstdlib>
#include <new>

#include "generate/generator.h"
#include "support/support.h"

namespace {
// The caller takes its share of every task. A helper may start late, and that allocates.
thread_local long allocations = 0;
}  // namespace

// AddressSanitizer has its own operator new, and reports each call instead.
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1  // NOLINT(bugprone-reserved-identifier)
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) {  // NOLINT
  ++allocations;
}
#else
void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t size, std::align_val_t alignment) {
  ++allocations;
  const auto step = static_cast<size_t>(alignment);
  if (void* memory = std::aligned_alloc(step, (size / step + 1) * step)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace clearhead::test {
namespace {

class Decoding : public ::testing::TestWithParam<std::string> {};

TEST_P(Decoding, AStepAllocatesNothing) {
  const Transformer model = load_fixture("gpt2", backend_for(GetParam(), 2));
  std::vector<long> counts;
  counts.reserve(250);
  const std::vector<int> prompt = {5};
  const GenerationJob job{
      .prompt = prompt,
      .settings = {.max_tokens = 250, .sampling = {.temperature = 1, .top_k = 40, .top_p = 0.9}},
      .on_text = [&](std::string_view /*text*/) {
        counts.push_back(allocations);
        return true;
      }};
  KvCache cache = model.make_cache();
  const long before = allocations;
  (void)generate_tokens(model, job, cache);
  ASSERT_EQ(counts.size(), 250);
  EXPECT_GT(counts[0], before);
  // The lists of ids double their room for the last time at 128.
  EXPECT_EQ(counts[130], counts[248]);
}

TEST(Allocations, AlignedOnesAreCountedToo) {
  const long before = allocations;
  void* volatile memory = operator new (64, std::align_val_t{64});
  EXPECT_EQ(allocations, before + 1);
  operator delete (memory, std::align_val_t{64});
}

INSTANTIATE_TEST_SUITE_P(Levels, Decoding, ::testing::ValuesIn(levels_and_dtypes()), test_name);

}  // namespace
}  // namespace clearhead::test
