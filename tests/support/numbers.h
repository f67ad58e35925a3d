// Backends, random numbers and comparisons: all that a kernel's test needs.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ops/backend.h"

namespace clearhead::test {

/// Every level that this processor runs, and "wide".
std::vector<std::string> levels();
/// Such as "avx2 int8".
std::vector<std::string> levels_and_dtypes();
/// Takes a name from either list. A level alone is f32.
std::shared_ptr<const Backend> backend_for(const std::string& name, int threads);

std::vector<float> random_floats(size_t count, unsigned seed, float spread = 1);

::testing::AssertionResult all_near(std::span<const float> actual, std::span<const float> expected,
                                    float tolerance);
::testing::AssertionResult same_bits(std::span<const float> actual,
                                     std::span<const float> expected);
/// The length of the difference, as a share of the length of `expected`.
double relative_error(std::span<const float> actual, std::span<const float> expected);

/// Turns a parameter such as "openai-community/gpt2" into a test's name.
std::string test_name(const ::testing::TestParamInfo<std::string>& info);

}  // namespace clearhead::test
