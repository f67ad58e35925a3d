#include "support/support.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <random>

#include "base/file.h"
#include "base/string_util.h"
#include "base/system.h"
#include "cpu/levels.h"
#include "families/loader.h"

namespace clearhead::cpu::wide {
std::unique_ptr<Backend> make_backend(const std::string& name, int threads, Dtype dtype);
}

namespace clearhead::test {
namespace {

std::string scratch_folder() {
  return ::testing::TempDir() + "clearhead-test-" + std::to_string(getpid());
}

}  // namespace

std::vector<std::string> levels() {
  std::vector<std::string> names = cpu::supported_levels();
  names.emplace_back("wide");
  return names;
}

std::vector<std::string> levels_and_dtypes() {
  std::vector<std::string> names;
  for (const std::string& level : levels()) {
    for (const char* dtype : {"f32", "bf16", "int8"}) names.push_back(level + " " + dtype);
  }
  return names;
}

std::shared_ptr<const Backend> backend_for(const std::string& name, int threads) {
  const std::vector<std::string_view> words = split(name, ' ');
  const std::string level(words[0]);
  const Dtype dtype = words.size() > 1 ? parse_dtype(words[1]) : Dtype::f32;
  return level == "wide" ? cpu::wide::make_backend(level, threads, dtype)
                         : cpu::make_backend(threads, dtype, level);
}

std::string fixture(const std::string& name) { return TESTS_FOLDER "/fixtures/" + name; }

std::vector<std::string> fixture_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(fixture(""))) {
    if (exists(entry.path() / "expected.safetensors")) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Transformer load_fixture(const std::string& name, std::shared_ptr<const Backend> backend) {
  Repository repository(fixture(name), {});
  return load_transformer(read_blueprint(Json::load(repository.require("config.json"))),
                          open_weights(repository), name, std::move(backend));
}

std::vector<float> random_floats(size_t count, unsigned seed, float spread) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-spread, spread);
  std::vector<float> floats(count);
  for (float& value : floats) value = uniform(random);
  return floats;
}

std::vector<int> random_ids(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> ids(count);
  for (int& id : ids) id = 5 + static_cast<int>(random() % 90);
  return ids;
}

std::vector<float> values(const Array& array) {
  return {array.data(), array.data() + array.size()};
}

std::string scratch_file(const std::string& name, std::string_view bytes) {
  std::string path = scratch_folder() + "/" + name;
  make_parent_folders(path);
  write_file(path, bytes);
  return path;
}

::testing::AssertionResult all_near(std::span<const float> actual, std::span<const float> expected,
                                    float tolerance) {
  if (actual.size() != expected.size() || actual.empty()) {
    return ::testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= tolerance) continue;
    return ::testing::AssertionFailure()
           << "[" << i << "] is " << actual[i] << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult same_bits(std::span<const float> actual,
                                     std::span<const float> expected) {
  ::testing::AssertionResult equal = all_near(actual, expected, 0);
  if (!equal || std::memcmp(actual.data(), expected.data(), actual.size_bytes()) == 0) return equal;
  return ::testing::AssertionFailure() << "a zero has the other sign";
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

std::string test_name(const ::testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

}  // namespace clearhead::test

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  ::testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  std::filesystem::remove_all(clearhead::test::scratch_folder());
  const bool skipped = ::testing::UnitTest::GetInstance()->skipped_test_count() > 0;
  return skipped && clearhead::environment("CI") ? 1 : status;
}
