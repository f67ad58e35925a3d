// Gradients and AdamW, against what tests/reference/make_gradients.py recorded of PyTorch.
#include "train/learner.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "families/loader.h"
#include "ops/reference.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

struct TrainingRig {
  TrainingRig(const std::string& name, std::shared_ptr<const Backend> backend, int batch = 3)
      : config(Json::load(fixture(name) + "/config.json")),
        blueprint(read_blueprint(config)),
        tensors(open_safetensors(fixture(name) + "/model.safetensors")),
        expected(open_safetensors(TESTS_FOLDER "/expected/training/" + name + ".safetensors")),
        model(load(name, std::move(backend))),
        parameters(model, blueprint, tensors, {true, fixed_token(blueprint, config)}),
        learner(model, parameters, group, batch) {}

  Transformer load(const std::string& name, std::shared_ptr<const Backend> backend) {
    reconcile(blueprint, tensors, name);
    return load_transformer(blueprint, tensors, name, std::move(backend));
  }

  [[nodiscard]] std::vector<int> ints(const std::string& key) const {
    const std::vector<float> floats =
        expected.contains(key) ? expected.at(key).read_all() : std::vector<float>{};
    return {floats.begin(), floats.end()};
  }

  [[nodiscard]] std::vector<Example> batch(int step) const {
    std::vector<Example> examples;
    for (int i = 0; i < 3; ++i) {
      const std::string key = std::to_string(step) + "/" + std::to_string(i) + "/";
      examples.push_back({ints(key + "source"), ints(key + "ids"), ints(key + "targets"),
                          ints(key + "rows"), RandomKey(i)});
    }
    return examples;
  }

  /// By the checkpoint's names.
  [[nodiscard]] std::map<std::string, std::vector<float>> saved(Parameters::Set set) const {
    const std::string path = scratch_file("parameters.safetensors", "");
    SafetensorsWriter::Shapes shapes;
    parameters.list(set, "", shapes);
    SafetensorsWriter file(path, shapes, {});
    parameters.write(set, "", file);
    file.commit();
    std::map<std::string, std::vector<float>> all;
    for (const auto& [name, tensor] : open_safetensors(path)) all[name] = tensor.read_all();
    return all;
  }

  /// The elements that were recorded.
  [[nodiscard]] std::vector<float> sampled(const std::string& name,
                                           const std::vector<float>& all) const {
    std::vector<float> chosen;
    for (const int at : ints("at/" + name)) chosen.push_back(all[at]);
    return chosen.empty() ? all : chosen;
  }

  Json config;
  Blueprint blueprint;
  TensorIndex tensors;
  TensorIndex expected;
  Transformer model;
  Parameters parameters;
  ProcessGroup group;
  Learner learner;
};

float largest_magnitude(const std::vector<float>& values) {
  return std::max(std::ranges::max(values), -std::ranges::min(values));
}

/// The same bias on every key moves all of a query's scores alike, so its true gradient is zero.
/// What is computed is rounding error, which Adam, here and in PyTorch, blows up into steps.
bool is_rounding_error(float gradient, float beside) { return std::abs(gradient) < 1e-6F * beside; }

void expect_pytorchs_steps(const std::string& name, std::shared_ptr<const Backend> backend) {
  TrainingRig rig(name, std::move(backend));
  const std::vector<float> losses = rig.expected.at("losses").read_all();
  for (int step = 0; step < 10; ++step) {
    EXPECT_NEAR(rig.learner.find_gradients(rig.batch(step), 0).mean, losses[step],
                1e-4 * losses[step]);
    const double norm = rig.learner.gradient_norm();
    for (const auto& [key, all] :
         step == 0 ? rig.saved(Parameters::kGradients) : decltype(rig.saved({})){}) {
      const float scale = rig.expected.at("scales/" + key).read_all()[0];
      const float tolerance =
          is_rounding_error(scale, 1e-3F) ? 1e-7F * static_cast<float>(norm) : 1e-4F * scale;
      EXPECT_TRUE(all_near(rig.sampled(key, all), rig.expected.at("gradients/" + key).read_all(),
                           tolerance))
          << key;
    }
    rig.parameters.update({1e-3F, 0.9F, 0.99F, 1e-8F, 0.1F,
                           static_cast<float>(std::min(1.0, 1 / (norm + 1e-6))), step + 1});
  }

  const auto weights = rig.saved(Parameters::kWeights);
  for (const auto& [key, recorded] : rig.expected) {
    if (!key.starts_with("weights/")) continue;
    const std::string tensor = key.substr(key.find('/') + 1);
    ASSERT_TRUE(weights.contains(tensor)) << tensor;
    std::vector<float> actual = rig.sampled(tensor, weights.at(tensor));
    const std::vector<float> wanted = recorded.read_all();
    const std::vector<float> gradients = rig.expected.at("gradients/" + tensor).read_all();
    const bool is_bias_in_attention =
        tensor.ends_with(".bias") && tensor.find("att") != std::string::npos;
    for (size_t i = 0; i < actual.size(); ++i) {
      if (is_bias_in_attention &&
          is_rounding_error(gradients[i], std::max(largest_magnitude(gradients), 1e-3F)))
        actual[i] = wanted[i];
    }
    EXPECT_TRUE(all_near(actual, wanted, 1e-4F * largest_magnitude(weights.at(tensor)))) << tensor;
  }
}

class Learning : public ::testing::TestWithParam<std::string> {};

TEST_P(Learning, GradientsAndTenStepsMatchPyTorch) {
  for (const std::string& level : {levels().front(), levels().back()}) {
    SCOPED_TRACE(level);
    expect_pytorchs_steps(GetParam(), backend_for(level, 2));
  }
}

TEST_P(Learning, TheThreadCountChangesNoBit) {
  std::vector<std::vector<float>> results;
  for (const int threads : {1, 5}) {
    TrainingRig rig(GetParam(), backend_for(levels().front(), threads));
    rig.learner.find_gradients(rig.batch(0), 0.2F);
    const std::span<float> gradients = rig.parameters.gradients();
    results.emplace_back(gradients.begin(), gradients.end())
        .push_back(static_cast<float>(rig.learner.gradient_norm()));
  }
  EXPECT_TRUE(same_bits(results[0], results[1]));
}

TEST_P(Learning, PassesAddUpToOneBatchEvenWithDropout) {
  TrainingRig whole(GetParam(), backend_for(levels().front(), 2));
  TrainingRig parts(GetParam(), backend_for(levels().front(), 2), 1);
  const double loss = whole.learner.find_gradients(whole.batch(0), 0.2F).mean;
  EXPECT_NEAR(parts.learner.find_gradients(parts.batch(0), 0.2F).mean, loss, 1e-6);
  EXPECT_LT(relative_error(parts.parameters.gradients(), whole.parameters.gradients()), 1e-5);
  EXPECT_GT(std::abs(whole.learner.measure(whole.batch(0)).mean - loss), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Families, Learning,
                         ::testing::Values("gpt2", "llama", "bert", "marian", "gpt-neox", "mistral",
                                           "qwen3", "gemma2", "roberta", "bart", "t5", "t5-gated",
                                           "gemma3", "phi3", "olmo2", "olmo3", "smollm3", "granite",
                                           "gpt-neo", "opt", "opt-projected", "modernbert",
                                           "granite-moe", "mixtral", "qwen3-moe", "olmoe"),
                         test_name);

TEST(Learner, TheReferenceBackendMatchesPyTorchToo) {
  for (const char* name : {"llama", "gemma2", "t5", "olmoe"})
    expect_pytorchs_steps(name, make_reference_backend());
}

TEST(Learner, WithDropoutTheGradientIsStillTheLossesSlope) {
  TrainingRig rig("bert", backend_for(levels().front(), 2));
  const double before = rig.learner.find_gradients(rig.batch(0), 0.3F).mean;
  double promised = 0;
  constexpr float kMove = 2e-6F;  // Adam's first step moves every weight by its learning rate.
  for (const float gradient : rig.parameters.gradients()) promised += kMove * std::abs(gradient);
  rig.parameters.update({kMove, 0.9F, 0.99F, 1e-8F});
  EXPECT_NEAR(before - rig.learner.find_gradients(rig.batch(0), 0.3F).mean, promised,
              0.02 * promised);
}

TEST(Examples, AShuffleTakesEachPlaceOnce) {
  for (const uint64_t count : {1, 2, 3, 16, 17, 1000}) {
    std::set<uint64_t> places;
    int unmoved = 0;
    for (uint64_t i = 0; i < count; ++i)
      unmoved += *places.insert(shuffled(i, count, RandomKey(count))).first == i ? 1 : 0;
    EXPECT_EQ(places.size(), count);
    EXPECT_EQ(*places.rbegin(), count - 1);
    EXPECT_LT(unmoved, 8);
  }
}

}  // namespace
}  // namespace clearhead::test
