#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "families/family.h"
#include "model/positions.h"

namespace clearhead {
namespace {

double read_positive(const Json& json) {
  const double value = json.as_number();
  if (value < 1e-6 || value > 1e15) json.reject("a positive number is expected");
  return value;
}

/// Llama 3 slows the slow pairs, leaves the fast ones, and blends the two in between.
void stretch_slow_pairs(const Json& settings, const Json& config, std::vector<float>& frequencies) {
  const double factor = read_positive(settings["factor"]);
  const double low = read_positive(settings["low_freq_factor"]);
  const double high = read_positive(settings["high_freq_factor"]);
  const double trained = read_positive(
      settings["original_max_position_embeddings"].otherwise(config["max_position_embeddings"]));
  if (high <= low) settings["high_freq_factor"].reject("it must exceed low_freq_factor");
  for (float& frequency : frequencies) {
    const double cycles = trained * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((cycles - low) / (high - low), 0.0, 1.0);
    frequency = static_cast<float>(kept * frequency + (1 - kept) * frequency / factor);
  }
}

}  // namespace

Json rotary_settings(const Json& config) {
  return config["rope_scaling"].otherwise(config["rope_parameters"]);
}

RotarySpec read_rotary(const Json& config, const Json& base, int dims) {
  if (dims < 2 || dims % 2 != 0) {
    fail(ErrorKind::unsupported,
         "{}: rotary positions rotate pairs, but would cover {} of a head's elements",
         config.source(), dims);
  }
  const Json settings = rotary_settings(config);
  const Json theta = settings["rope_theta"].otherwise(base);
  RotarySpec spec{rotary_frequencies(theta.present() ? read_positive(theta) : 1e4, dims)};

  const Json type = settings["rope_type"].otherwise(settings["type"]);
  const std::string name = type.string_or("default");
  if (name == "linear") {
    const auto factor = static_cast<float>(read_positive(settings["factor"]));
    for (float& frequency : spec.frequencies) frequency /= factor;
  } else if (name == "llama3") {
    stretch_slow_pairs(settings, config, spec.frequencies);
  } else if (name != "default") {
    type.unsupported("default, linear and llama3");
  }
  return spec;
}

}  // namespace clearhead
