#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "clearhead/blend.hpp"
#include "inspect/word_files.h"

namespace clearhead {

/// Somewhere other than a file to look words up, such as a model's embedding table.
struct VectorSource {
  std::string description;
  std::function<WordVectors(const std::set<std::string>& words)> look_up;
};

/// Vectors come from `options`, or else `fallback`, or else the built-in example.
Blend blend_words(std::string_view text, const BlendOptions& options, const VectorSource* fallback);

}  // namespace clearhead
