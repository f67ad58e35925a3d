#include <cstdlib>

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
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace clearhead::test {
namespace {

class Decoding : public ::testing::TestWithParam<std::string> {};

TEST_P(Decoding, AStepAllocatesNothing) {
  const Transformer model = load_fixture("gpt2", backend_for(GetParam(), 2));
  Context context(model.backend());
  KvCache cache = model.make_cache();
  cache.reserve(100);
  const auto allocations_in_step = [&](int id) {
    const long before = allocations;
    const Sequence sequence{.ids = {&id, 1}, .outputs = 1, .cache = &cache};
    model.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
      (void)model.logits(context, outputs.vectors);
    });
    return allocations - before;
  };
  EXPECT_GT(allocations_in_step(0), 0);
  for (int id = 1; id < 100; ++id) ASSERT_EQ(allocations_in_step(id), 0);
}

INSTANTIATE_TEST_SUITE_P(Levels, Decoding, ::testing::ValuesIn(levels_and_dtypes()), test_name);

}  // namespace
}  // namespace clearhead::test
