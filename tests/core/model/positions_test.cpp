// What word order does to a transformer, against figures worked out by hand.
#include "model/positions.h"

#include <algorithm>
#include <numeric>

#include "checkpoint/hugging_face.h"
#include "families/loader.h"
#include "ops/reference.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

std::vector<float> turned(std::vector<float> x, int position, Pairing pairing,
                          const Backend& backend) {
  const int dims = static_cast<int>(x.size());
  std::vector<float> turns(dims);
  write_cos_sin(position, rotary_frequencies(10000, dims), 1, turns.data());
  backend.rotate(Tensor::dense(x.data(), 1, dims),
                 {Tensor::dense(turns.data(), 1, dims), dims, pairing});
  return x;
}

TEST(Positions, RotaryByHand) {
  for (const auto& backend : {backend_for(levels().front(), 1),
                              std::shared_ptr<const Backend>(make_reference_backend())}) {
    EXPECT_TRUE(all_near(turned({1, 0, 0, 0}, 1, Pairing::halves, *backend),
                         std::vector{0.5403F, 0.0F, 0.8415F, 0.0F}, 1e-4F));
    EXPECT_TRUE(all_near(turned({1, 0, 0, 0}, 1, Pairing::interleaved, *backend),
                         std::vector{0.5403F, 0.8415F, 0.0F, 0.0F}, 1e-4F));
  }
}

TEST(Positions, RotaryScoresDependOnlyOnDistance) {
  const auto backend = backend_for(levels().front(), 1);
  const auto score = [&](int query, int key) {
    const std::vector<float> q = turned(random_floats(22, 1), query, Pairing::halves, *backend);
    const std::vector<float> k = turned(random_floats(22, 2), key, Pairing::halves, *backend);
    return std::inner_product(q.begin(), q.end(), k.begin(), 0.0);
  };
  EXPECT_NEAR(score(7, 2), score(305, 300), 1e-4);
  EXPECT_GT(std::abs(score(7, 2) - score(7, 3)), 1e-2);
}

TEST(Positions, SinusoidsByHand) {
  std::vector<float> row(4);
  write_sinusoids(0, Pairing::interleaved, row);
  EXPECT_EQ(row, (std::vector<float>{0, 1, 0, 1}));
  write_sinusoids(0, Pairing::halves, row);
  EXPECT_EQ(row, (std::vector<float>{0, 0, 1, 1}));
  write_sinusoids(1, Pairing::interleaved, row);
  EXPECT_TRUE(all_near(row, std::vector{0.8415F, 0.5403F, 0.01F, 1.0F}, 1e-4F));
}

/// Whether "dog bites man" and "man bites dog" give the same vectors, permuted, once a model has
/// no mask and, perhaps, no positions.
bool order_is_lost(const std::string& name, bool keep_positions) {
  Repository repository(fixture(name), {});
  Blueprint blueprint = read_blueprint(Json::load(repository.require("config.json")));
  blueprint.spec.stack.causal = false;
  if (!keep_positions) {
    blueprint.spec.positions = {};
    for (LayerSpec& layer : blueprint.spec.stack.layers) layer.attention.rotary = {};
  }
  const Transformer model =
      load_transformer(blueprint, open_weights(repository), name, backend_for(levels().front(), 1));

  const auto vectors = [&](const std::vector<int>& ids, const std::vector<int>& order) {
    std::vector<float> rows;
    Context context(model.backend());
    const Sequence sequence{.ids = ids, .outputs = 3};
    model.run(model.spec().reader(), context, {&sequence, 1},
              [&](const Transformer::Outputs& outputs) {
                for (const int row : order)
                  rows.insert(rows.end(), outputs.vectors.row(row), outputs.vectors.row(row + 1));
              });
    return rows;
  };
  return all_near(vectors({10, 20, 30}, {0, 1, 2}), vectors({30, 20, 10}, {2, 1, 0}), 1e-4F);
}

TEST(Positions, EachKindTellsDogBitesManFromManBitesDog) {
  for (const char* name : {"bert", "marian", "llama", "t5"}) {  // Learned, waves, rotary, bias.
    EXPECT_TRUE(order_is_lost(name, false)) << name;
    EXPECT_FALSE(order_is_lost(name, true)) << name;
  }
}

}  // namespace
}  // namespace clearhead::test
