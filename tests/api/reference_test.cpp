// clearhead against what transformers computed; tests/reference/expected.py describes the files.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/string_util.h"
#include "formats/safetensors.h"
#include "support/support.h"

namespace clearhead::test {
namespace {

std::vector<int> ints(const StoredTensor& tensor) {
  std::vector<int> numbers(tensor.elements);
  tensor.file->read_at(tensor.offset, numbers.data(), sizeof(int) * numbers.size());
  return numbers;
}

Array log_softmax(Array logits) {
  const size_t vocab = logits.shape().back();
  for (float* row = logits.data(); row < logits.data() + logits.size(); row += vocab) {
    const float largest = *std::max_element(row, row + vocab);
    double sum = 0;
    for (size_t i = 0; i < vocab; ++i) sum += std::exp(row[i] - largest);
    const auto total = static_cast<float>(largest + std::log(sum));
    for (size_t i = 0; i < vocab; ++i) row[i] -= total;
  }
  return logits;
}

float tolerance_for(const std::string& name, const std::vector<float>& expected) {
  if (name == "logprobs") return 1e-3F;
  if (name.ends_with("hook_pattern")) return 1e-4F;
  return 1e-4F * std::max({1.0F, std::ranges::max(expected), -std::ranges::min(expected)});
}

/// `embed` would cut a sentence embedder's long cases, so its last hook point stands in.
Array final_vectors(const Model& model, const std::vector<int>& ids) {
  const Embeddings embeddings = model.embed({ids}, {.tokens = true});
  const std::string last = model.hook_names().back();
  return embeddings.cut == 0 ? embeddings.vectors : model.run(ids, {.keep = {last}})[last];
}

void check_case(const Model& model, const TensorIndex& file, const std::string& label) {
  std::vector<std::string> names;
  RunOptions options;
  for (const auto& entry : file) {
    const std::vector<std::string_view> parts = split(entry.first, '/');
    if (parts[0] != label || parts.back() != "at") continue;
    names.emplace_back(parts[1]);
    if (names.back().find("hook_") != std::string::npos) options.keep.emplace_back(names.back());
  }
  ASSERT_FALSE(names.empty());
  if (file.contains(label + "/target")) options.target = ints(file.at(label + "/target"));
  const clearhead::Run run = model.run(ints(file.at(label + "/ids")), options);
  for (const std::string& name : names) {
    const std::string key = join({label, name, ""}, "/");
    const Array array = name == "logprobs"  ? log_softmax(run.logits)
                        : name == "logits"  ? run.logits
                        : name == "vectors" ? final_vectors(model, run.ids)
                                            : run[name];
    std::vector<float> actual;
    for (const size_t at : ints(file.at(key + "at"))) {
      ASSERT_LT(at, array.size());
      actual.push_back(array.data()[at]);
    }
    const std::vector<float> expected = file.at(key + "values").read_all();
    EXPECT_TRUE(all_near(actual, expected, tolerance_for(name, expected))) << key;
  }
}

void check_against(const std::string& name, const std::string& expected_path) {
  const Model model = load(name);
  const TensorIndex file = open_safetensors(expected_path);
  int cases = 0;
  for (const auto& entry : file) {
    if (!entry.first.ends_with("/ids")) continue;
    check_case(model, file, entry.first.substr(0, entry.first.find('/')));
    ++cases;
  }
  EXPECT_GE(cases, 3);

  int generations = 0;
  for (const auto& entry : file) {
    if (!entry.first.ends_with("/new")) continue;
    const std::string label = entry.first.substr(0, entry.first.find('/'));
    const std::vector<int> settings = ints(file.at(label + "/settings"));
    const GenerateOptions options{
        .max_tokens = settings[0], .temperature = 0, .beams = settings[1]};
    EXPECT_EQ(model.generate(ints(file.at(label + "/prompt")), options).ids, ints(entry.second))
        << label;
    ++generations;
  }
  EXPECT_EQ(generations > 0, model.config().output == "next-token");
}

std::vector<std::string> real_names(const char* folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".safetensors") continue;
    names.push_back(replace_all(entry.path().stem().string(), "--", "/"));
  }
  std::ranges::sort(names);
  return names;
}

using Checkpoint = ::testing::TestWithParam<std::string>;

TEST_P(Checkpoint, MatchesTransformers) {
  const std::string& name = GetParam();
  if (name.find('/') == std::string::npos) {
    check_against(fixture(name), fixture(name) + "/expected.safetensors");
  } else {
    const std::string file = replace_all(name, "/", "--") + ".safetensors";
    const bool is_large = std::filesystem::exists(TESTS_FOLDER "/expected/large/" + file);
    check_against(name, TESTS_FOLDER "/expected/" + (is_large ? "large/" + file : file));
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, Checkpoint, ::testing::ValuesIn(fixture_names()), test_name);
INSTANTIATE_TEST_SUITE_P(Real, Checkpoint,
                         ::testing::ValuesIn(real_names(TESTS_FOLDER "/expected")), test_name);
// `scripts/test --large` runs these.
INSTANTIATE_TEST_SUITE_P(DISABLED_Large, Checkpoint,
                         ::testing::ValuesIn(real_names(TESTS_FOLDER "/expected/large")),
                         test_name);

}  // namespace
}  // namespace clearhead::test
