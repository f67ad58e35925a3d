#include <algorithm>
#include <array>
#include <deque>

#include "ops/reference.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

/// Each sequence's logits.
std::vector<std::vector<float>> run_logits(const Transformer& model, Batch batch) {
  std::vector<std::vector<float>> results(batch.size());
  Context context(model.backend());
  model.run(context, batch, [&](const Transformer::Outputs& outputs) {
    const Tensor logits = model.logits(context, outputs.vectors);
    std::vector<float>& result = results[outputs.sequence];
    EXPECT_EQ(result.size(), static_cast<size_t>(outputs.first) * logits.cols);
    result.insert(result.end(), logits.data, logits.row(logits.rows));
  });
  return results;
}

std::vector<float> all_logits(const Transformer& model, std::span<const int> ids,
                              KvCache* cache = nullptr, std::span<Probe* const> probes = {}) {
  const Sequence sequence{
      .ids = ids, .outputs = static_cast<int>(ids.size()), .cache = cache, .probes = probes};
  return run_logits(model, {&sequence, 1})[0];
}

class Lambda final : public Probe {
 public:
  Lambda(HookPoint point, bool edits, std::function<void(const Slice&)> action)
      : Probe(point), edits_(edits), action_(std::move(action)) {}
  [[nodiscard]] bool edits() const override { return edits_; }
  void visit(const Operations& /*operations*/, const Slice& slice) override { action_(slice); }

 private:
  bool edits_;
  std::function<void(const Slice&)> action_;
};

TEST(Spec, ABlockThatTheAnalysesCannotFollowIsRefused) {
  const Transformer model = load_fixture("gpt2", make_reference_backend());
  for (const auto& [first, second] :
       {std::pair{Mixer::mlp, Mixer::attention}, std::pair{Mixer::attention, Mixer::attention}}) {
    Spec spec = model.spec();
    spec.stack.layers.back().sublayers = {{first}, {second}};
    EXPECT_TRUE(fails_with([&] { (void)model.with_spec(spec); }, "begin with self-attention"));
  }
}

class SameBits : public ::testing::TestWithParam<std::string> {
 protected:
  Transformer model_ = load_fixture("gpt2", backend_for(GetParam(), 2));
  std::vector<int> ids_ = random_ids(600, 1);  // More than one step's rows.
  std::vector<float> expected_ = all_logits(model_, ids_);

  [[nodiscard]] std::span<const float> expected(size_t first, size_t count) const {
    const size_t vocab = model_.spec().vocab;
    return std::span(expected_).subspan(first * vocab, count * vocab);
  }
};

TEST_P(SameBits, AtAnyThreadCount) {
  for (const int threads : {1, 3, 7}) {
    EXPECT_TRUE(same_bits(all_logits(load_fixture("gpt2", backend_for(GetParam(), threads)), ids_),
                          expected_));
  }
}

TEST_P(SameBits, HoweverTheSequenceIsCut) {
  for (const size_t step : {1, 5, 64, 101, 600}) {
    KvCache cache = model_.make_cache();
    for (size_t at = 0; at < ids_.size(); at += step) {
      const size_t count = std::min(step, ids_.size() - at);
      ASSERT_TRUE(same_bits(all_logits(model_, std::span(ids_).subspan(at, count), &cache),
                            expected(at, count)))
          << "steps of " << step << ", at " << at;
    }
  }
}

TEST_P(SameBits, AfterAReusedPrefix) {
  KvCache cache = model_.make_cache();
  std::vector<int> other = random_ids(200, 2);
  std::copy_n(ids_.begin(), 70, other.begin());
  all_logits(model_, other, &cache);
  cache.set_length(70);
  EXPECT_TRUE(
      same_bits(all_logits(model_, std::span(ids_).subspan(70, 30), &cache), expected(70, 30)));
}

TEST_P(SameBits, InAnyBatchAndForAnyOutputs) {
  const std::vector<int> other = random_ids(333, 2);
  const std::span<const int> ids = ids_;
  KvCache cache = model_.make_cache();
  const std::vector<Sequence> batch = {{.ids = ids.first(1), .outputs = 1},
                                       {.ids = other},
                                       {.ids = ids, .outputs = 450, .cache = &cache},
                                       {.ids = ids.first(77), .outputs = 3},
                                       {.ids = ids, .outputs = 1}};
  const auto results = run_logits(model_, batch);
  EXPECT_TRUE(same_bits(results[0], expected(0, 1)));
  EXPECT_TRUE(results[1].empty());
  EXPECT_TRUE(same_bits(results[2], expected(150, 450)));
  EXPECT_TRUE(same_bits(results[3], expected(74, 3)));
  EXPECT_TRUE(same_bits(results[4], expected(599, 1)));
}

TEST_P(SameBits, WhateverComesLater) {
  std::vector<int> changed(ids_.begin(), ids_.begin() + 100);
  changed[50] += 1;
  const std::vector<float> logits = all_logits(model_, changed);
  const size_t before = expected(0, 50).size();
  EXPECT_TRUE(same_bits(std::span(logits).first(before), expected(0, 50)));
  EXPECT_FALSE(same_bits(std::span(logits).subspan(before), expected(50, 50)));
}

INSTANTIATE_TEST_SUITE_P(Levels, SameBits, ::testing::ValuesIn(levels_and_dtypes()), test_name);

/// What must hold for every family.
class Families : public ::testing::TestWithParam<std::string> {
 protected:
  Transformer model_ = load_fixture(GetParam(), backend_for(levels().front(), 2));
  std::vector<int> ids_ = random_ids(70, 1);

  /// Final vectors, with the last stack's tokens fed `step` at a time beside another sequence.
  std::vector<float> vectors(const Transformer& model, size_t step,
                             std::span<Probe* const> probes = {}) {
    Context context(model.backend());
    const std::vector<int> text = random_ids(23, 2);
    const KvCache source = model.spec().encoder
                               ? model.read_source(context, {.ids = text, .probes = probes})
                               : model.make_cache();
    KvCache cache = model.make_cache();
    std::vector<float> result;
    for (size_t at = 0; at < ids_.size(); at += step) {
      const std::span<const int> ids =
          std::span(ids_).subspan(at, std::min(step, ids_.size() - at));
      std::vector<Sequence> batch = {{.ids = ids,
                                      .outputs = static_cast<int>(ids.size()),
                                      .probes = probes,
                                      .source = &source,
                                      .later = static_cast<int>(ids_.size() - at - ids.size())}};
      if (step < ids_.size()) batch[0].cache = &cache;
      if (step != ids_.size())
        batch.insert(batch.begin(), {.ids = ids.first(1), .source = &source});
      model.run(context, batch, [&](const Transformer::Outputs& outputs) {
        result.insert(result.end(), outputs.vectors.data,
                      outputs.vectors.row(outputs.vectors.rows));
      });
    }
    return result;
  }

  std::vector<float> with(Lambda probe) {
    Probe* const pointer = &probe;
    return vectors(model_, 70, {&pointer, 1});
  }
};

TEST_P(Families, SameBitsForAnyThreadsBatchAndStepsAndCloseToTheReference) {
  // Rounding may change which experts are the best, so here all of them run.
  const auto smooth = [&](const Transformer& model) {
    Spec spec = model.spec();
    for (LayerSpec& layer : spec.stack.layers)
      layer.mlp.experts.per_token = layer.mlp.experts.count;
    return vectors(model.with_spec(spec), 70);
  };
  const std::vector<float> exact = smooth(load_fixture(GetParam(), make_reference_backend()));
  for (const std::string& name : levels_and_dtypes()) {
    SCOPED_TRACE(name);
    const std::vector<float> alone = vectors(load_fixture(GetParam(), backend_for(name, 1)), 70);
    const Transformer model = load_fixture(GetParam(), backend_for(name, 3));
    EXPECT_TRUE(same_bits(vectors(model, 100), alone));
    if (model.backend().dtype() == Dtype::f32) {
      EXPECT_TRUE(all_near(smooth(model), exact, 2e-4F));
    } else {
      // Random weights amplify rounding, T5's unscaled scores above all. Accuracy is judged on real
      // ones.
      EXPECT_LT(relative_error(smooth(model), exact),
                model.backend().dtype() == Dtype::bf16 ? 0.03 : 0.15);
    }
    if (!model.spec().stack.causal) continue;
    for (const size_t step : {1, 9}) EXPECT_TRUE(same_bits(vectors(model, step), alone));
  }
}

TEST_P(Families, Int4GivesTheSameBitsHoweverItIsRun) {
  const std::string name = levels().front() + " int4";
  const std::vector<float> alone = vectors(load_fixture(GetParam(), backend_for(name, 1)), 70);
  const Transformer model = load_fixture(GetParam(), backend_for(name, 3));
  EXPECT_TRUE(same_bits(vectors(model, model.spec().stack.causal ? 9 : 100), alone));
}

TEST_P(Families, HooksWorkAtNarrowerDtypes) {
  for (const char* dtype : {" bf16", " int8", " int4"}) {
    const Transformer model = load_fixture(GetParam(), backend_for(levels().front() + dtype, 1));
    const std::vector<float> plain = vectors(model, 70);
    std::deque<Lambda> readers;
    std::vector<Probe*> all;
    for (const HookPoint point : hook_points(model.spec())) {
      all.push_back(&readers.emplace_back(point, false, [](const Slice&) {}));
      if (point.layer != 0 || (point.site != Site::result && point.site != Site::pattern)) continue;
      // These two are worked out by another route when they are edited.
      Lambda idle(point, true, [](const Slice&) {});
      EXPECT_LT(relative_error(vectors(model, 70, std::array<Probe*, 1>{&idle}), plain), 0.1)
          << point.name();
    }
    EXPECT_TRUE(same_bits(vectors(model, 70, all), plain)) << dtype;
  }
}

TEST_P(Families, EveryHookPointIsReadForFreeAndCanBeEdited) {
  const std::vector<float> plain = vectors(model_, 70);
  for (const HookPoint point : hook_points(model_.spec())) {
    const HookShape shape = hook_shape(model_.spec(), point);
    const auto nudge = [&](const Slice& slice) {
      EXPECT_TRUE(point.is_grid() || slice.values.cols == std::max(shape.heads, 1) * shape.width);
      // Most of a mixture's columns belong to experts that do not run.
      for (int col = 0; point.module == Module::mlp && col < slice.values.cols; ++col)
        slice.values.row(6)[col] += static_cast<float>(col);
      slice.values.row(5)[std::min(5, slice.values.cols - 1)] += 3;
    };
    const auto look = [](const Slice&) {};
    EXPECT_FALSE(all_near(with({point, true, nudge}), plain, 1e-4F)) << point.name();
    EXPECT_TRUE(all_near(with({point, true, look}), plain, 1e-4F)) << point.name();
    EXPECT_TRUE(same_bits(with({point, false, look}), plain)) << point.name();
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, Families, ::testing::ValuesIn(fixture_names()), test_name);

class Hooks : public ::testing::Test {
 protected:
  Transformer model_ = load_fixture("gpt2", backend_for(levels().front(), 2));
  std::vector<int> ids_ = random_ids(70, 1);

  std::vector<float> with(Lambda probe, KvCache* cache = nullptr) {
    Probe* const pointer = &probe;
    return all_logits(model_, ids_, cache, {&pointer, 1});
  }
};

TEST_F(Hooks, ZeroingAPatternIsZeroingItsHead) {
  const int dim = model_.spec().stack.shape.dim;
  const auto zero = [](Tensor x) {
    for (int row = 0; row < x.rows; ++row) std::fill_n(x.row(row), x.cols, 0.0F);
  };
  const auto zero_pattern = [&](const Slice& slice) {
    if (slice.head == 1) zero(slice.values);
  };
  const auto zero_z = [&](const Slice& slice) { zero(slice.values.slice_cols(dim, dim)); };
  EXPECT_TRUE(all_near(with({{0, Module::attn, Site::pattern}, true, zero_pattern}),
                       with({{0, Module::attn, Site::z}, true, zero_z}), 1e-4F));
}

TEST_F(Hooks, AProbeThatThrowsLeavesTheCacheUsable) {
  KvCache cache = model_.make_cache();
  const auto refuse = [](const Slice&) { throw Error(ErrorKind::io, "no"); };
  EXPECT_THROW(with({{1, Module::mlp, Site::pre}, false, refuse}, &cache), Error);
  EXPECT_TRUE(same_bits(all_logits(model_, ids_, &cache), all_logits(model_, ids_)));
}

TEST(Layers, ThoseAfterTheLastThatIsWantedDoNotRun) {
  struct Reader : Probe {
    using Probe::Probe;
    void visit(const Operations& /*operations*/, const Slice& /*slice*/) override { ++visits; }
    int visits = 0;
  };
  int layers = 0;  // The heartbeat comes before each.
  const Transformer model =
      load_fixture("gpt2", backend_for(levels_and_dtypes()[0], 1)).with_heartbeat([&] {
        ++layers;
      });
  const auto count_layers = [&](int outputs) {
    layers = 0;
    Reader reader({0, Module::attn, Site::z});
    const std::array<Probe*, 1> probes = {&reader};
    const std::vector<int> ids = {5, 6};
    const Sequence sequence{.ids = ids, .outputs = outputs, .probes = probes};
    Context context(model.backend());
    model.run(context, {&sequence, 1}, [](const Transformer::Outputs& /*outputs*/) {});
    EXPECT_EQ(reader.visits, 1);
    return layers;
  };
  EXPECT_EQ(count_layers(1) - count_layers(0), model.spec().stack.depth() - 1);
}

}  // namespace
}  // namespace clearhead::test
