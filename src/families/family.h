// The families, and the helpers that they read a config with.
#pragma once

#include <initializer_list>
#include <string_view>

#include "families/blueprint.h"

namespace clearhead {

Blueprint read_gpt2(const Json& config);

/// Sizes past these are taken for damage, and refused before anything is allocated.
int read_width(const Json& json, int fallback);
int read_depth(const Json& json, int fallback);
int read_count(const Json& json, int fallback);  ///< Of tokens or positions.
float read_epsilon(const Json& json, double fallback);

/// Heads that share a width equally.
HeadShape split_heads(int width, const Json& heads, int fallback);
/// `depth` layers that scale their scores by 1/√d.
std::vector<LayerSpec> plain_layers(int depth, HeadShape shape);
Activation read_activation(const Json& json, std::string_view fallback);

/// Which of the `known` class names the checkpoint was saved from; the first if it does not say.
std::string_view read_architecture(const Json& config,
                                   std::initializer_list<std::string_view> known);
/// Refuses each of these settings if it is switched on.
void refuse(const Json& config, std::initializer_list<std::string_view> keys);

}  // namespace clearhead
