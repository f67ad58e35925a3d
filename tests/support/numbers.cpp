#include "support/numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "base/string_util.h"
#include "cpu/levels.h"

namespace clearhead::cpu::wide {
std::unique_ptr<Backend> make_backend(const std::string& name, std::shared_ptr<ThreadPool> pool,
                                      Dtype dtype);
}

namespace clearhead::test {

std::vector<std::string> levels() {
  std::vector<std::string> names = cpu::supported_levels();
#ifdef ONLY_FASTEST_LEVEL
  names.resize(1);
#else
  names.emplace_back("wide");
#endif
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
#ifndef ONLY_FASTEST_LEVEL
  if (level == "wide")
    return cpu::wide::make_backend(level, std::make_shared<ThreadPool>(threads), dtype);
#endif
  return cpu::make_backend(threads, dtype, level);
}

std::vector<float> random_floats(size_t count, unsigned seed, float spread) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-spread, spread);
  std::vector<float> floats(count);
  for (float& value : floats) value = uniform(random);
  return floats;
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

std::string test_name(const ::testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

}  // namespace clearhead::test
