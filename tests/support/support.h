#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "clearhead/clearhead.hpp"
#include "model/transformer.h"
#include "support/numbers.h"

namespace clearhead::test {

std::string fixture(const std::string& name);
std::vector<std::string> fixture_names();
Transformer load_fixture(const std::string& name, std::shared_ptr<const Backend> backend);

std::vector<int> random_ids(size_t count, unsigned seed);
std::vector<float> values(const Array& array);

/// A scratch file that lasts until the test program ends.
std::string scratch_file(const std::string& name, std::string_view bytes);

::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view words);

}  // namespace clearhead::test
