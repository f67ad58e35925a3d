// RoPE's settings, in their present form and their older ones.
#pragma once

#include <string_view>
#include <vector>

#include "formats/json.h"
#include "model/spec.h"

namespace clearhead {

/// The rope_parameters, under that name or its older one.
Json rotary_settings(const Json& config);

/// Rotary positions over `dims` elements of each head. `base` applies unless the settings have one,
/// and `context` is the model's.
RotarySpec read_rotary(const Json& config, double base, int dims, int context);

/// For a family whose sliding and full layers rotate differently.
struct RotaryByLayer {
  double full_base;
  double sliding_base;
  bool scales_sliding = false;  ///< The older `rope_scaling` is not only for the full layers.
};
void set_rotary_by_layer(const Json& config, Spec& spec, const std::vector<bool>& sliding,
                         RotaryByLayer defaults);

}  // namespace clearhead
