// A cache that retains only its layers' windows, against one that retains all.
#include <algorithm>

#include "support/support.h"

namespace clearhead::test {
namespace {

class WindowedCache : public ::testing::TestWithParam<std::string> {
 protected:
  /// Its first layer has a window of 7, and so a ring of 576 positions.
  Transformer model_ = longer(load_fixture("qwen3", backend_for(GetParam(), 2)));
  std::vector<int> ids_ = random_ids(1300, 1);

  static Transformer longer(const Transformer& model) {
    Spec spec = model.spec();
    spec.context = 2000;
    return model.with_spec(spec);
  }

  /// Goes on to `end`, and returns the last token's final vector.
  std::vector<float> advance(KvCache& cache, int end) {
    const Sequence sequence{
        .ids = std::span(ids_).first(end).subspan(cache.length()), .outputs = 1, .cache = &cache};
    Context context(model_.backend());
    std::vector<float> last;
    model_.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
      last.assign(outputs.vectors.data, outputs.vectors.row(1));
    });
    return last;
  }
};

TEST_P(WindowedCache, GivesTheSameBitsInLessMemory) {
  KvCache all = model_.make_cache();
  KvCache windowed = model_.make_cache(Retain::window);
  for (const int end : {60, 575, 576, 577, 578, 1150, 1153, 1300})
    EXPECT_TRUE(same_bits(advance(windowed, end), advance(all, end))) << end;
  EXPECT_EQ(2 * windowed.bytes_for(1920), all.bytes_for(1920) + all.bytes_for(576));
}

TEST_P(WindowedCache, GoesBackOnlyAsFarAsItHolds) {
  KvCache cache = model_.make_cache(Retain::window);
  advance(cache, 570);
  EXPECT_EQ(cache.reusable(3, 10), 3);
  advance(cache, 1201);
  EXPECT_EQ(cache.reusable(688, 700), 0);
  ASSERT_EQ(cache.reusable(689, 700), 689);

  KvCache fresh = model_.make_cache();
  const std::vector<float> expected = advance(fresh, 690);
  KvCache copy = model_.make_cache(Retain::window);
  copy.copy_from(cache, 0, 689);
  EXPECT_TRUE(same_bits(advance(copy, 690), expected));
  cache.set_length(689);
  EXPECT_TRUE(same_bits(advance(cache, 690), expected));
  EXPECT_EQ(cache.reusable(600, 700), 0);
}

INSTANTIATE_TEST_SUITE_P(Levels, WindowedCache, ::testing::ValuesIn(levels_and_dtypes()),
                         test_name);

TEST(LongRope, KeysAreReusedOnlyIfTheyRotateAlike) {
  const auto reusable = [](const char* name, int held, int total) {
    const Transformer model = load_fixture(name, backend_for(levels().front(), 1));
    const std::vector<int> ids = random_ids(held, 1);
    KvCache cache = model.make_cache();
    const Sequence sequence{.ids = ids, .cache = &cache};
    Context context(model.backend());
    model.run(context, {&sequence, 1}, [](const Transformer::Outputs& /*none*/) {});
    return cache.reusable(20, total);
  };
  for (const char* name : {"phi3", "llama-dynamic"}) {  // Both change past 40 tokens.
    EXPECT_EQ(reusable(name, 30, 40), 20);
    EXPECT_EQ(reusable(name, 30, 41), 0);
    EXPECT_EQ(reusable(name, 50, 40), 0);
  }
  EXPECT_EQ(reusable("phi3", 50, 60), 20);
  EXPECT_EQ(reusable("llama-dynamic", 50, 60), 0);
}

}  // namespace
}  // namespace clearhead::test
