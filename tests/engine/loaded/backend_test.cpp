// The engine asks nothing of a backend's memory that a GPU's could not give.
#include <unistd.h>

#include <array>

#include "loaded/load.h"
#include "ops/reference.h"
#include "support/opaque_backend.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

Model load_on(const std::string& name, const std::shared_ptr<const Backend>& backend) {
  return load_model(*open_checkpoint(fixture(name), {}), {}, backend);
}

TEST(OpaqueBackend, KeepsTheHostOutAndRefusesItsMemory) {
  const std::unique_ptr<Backend> backend = make_opaque_backend();
  Arena arena = backend->make_arena();
  const float* uploaded = upload({1, 2}, *backend, arena);
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(write(ends[1], uploaded, sizeof(float)), -1);  // Reading it here would crash.
  for (const int end : ends) close(end);
  EXPECT_EQ(to_host(*backend, uploaded, 2), (std::vector<float>{1, 2}));
  float host = 0;
  EXPECT_THROW(backend->softmax(Tensor::dense(&host, 1, 1), arena.tensor(1, 1)), std::logic_error);
}

class OpaqueMemory : public ::testing::TestWithParam<std::string> {
 protected:
  /// `ask` must give the same bits as it does on the reference backend.
  void expect_same(const std::function<std::vector<float>(const Model&)>& ask) const {
    const std::vector<float> expected = ask(reference_);
    EXPECT_FALSE(expected.empty());
    EXPECT_TRUE(same_bits(ask(opaque_), expected));
  }

  Model reference_ = load_on(GetParam(), make_reference_backend());
  Model opaque_ = load_on(GetParam(), make_opaque_backend());
  Input ids_ = random_ids(6, 1);
};

TEST_P(OpaqueMemory, EveryHookPointIsKeptAndEdited) {
  const auto halve = [](Array& array, const HookInfo& /*info*/) { array.data()[0] /= 2; };
  const Edits edits = {scale("*", Array::scalar(0.95F)),
                       add("*hook_resid_post", Array::scalar(0.1F)),
                       zero("*.0.attn.hook_pattern", {.heads = {1}}), apply("*hook_z", halve)};
  for (const Edits& chosen : {Edits{}, edits}) {
    expect_same([&](const Model& model) {
      const clearhead::Run run = model.run(ids_, {.keep = {"*"}, .edits = chosen});
      std::vector<float> all = values(run.logits);
      for (const auto& [name, array] : run.kept)
        all.insert(all.end(), array.data(), array.data() + array.size());
      return all;
    });
  }
}

TEST_P(OpaqueMemory, TheAnalysesRun) {
  const std::optional<int> mask =
      reference_.config().output == "masked-token" ? std::optional(2) : std::nullopt;
  const Input answer = std::vector{1};
  expect_same([&](const Model& model) { return values(model.embed({ids_}).vectors); });
  expect_same([&](const Model& model) { return values(model.weight("unembed.W_U")); });
  expect_same([&](const Model& model) {
    return values(model.lens(ids_, {.positions = {0}, .answer = answer}).metric);
  });
  for (const char* site : {"head", "resid"}) {
    expect_same([&](const Model& model) {
      const PatchCase experiment{.clean = ids_, .corrupt = random_ids(6, 2), .answer = answer};
      return values(model.patch({experiment}, {.site = site, .position = mask}).effects);
    });
  }
  if (mask) return;
  for (const int beams : {1, 3}) {
    expect_same([&](const Model& model) {
      return model.generate(ids_, {.max_tokens = 4, .beams = beams}).logprobs;
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, OpaqueMemory, ::testing::Values("gpt2", "gemma2", "t5", "bert"),
                         test_name);

}  // namespace
}  // namespace clearhead::test
