#include "model/positions.h"

#include <algorithm>
#include <cmath>

namespace clearhead {
namespace {

// Frequencies and angles are rounded to f32 where transformers rounds them. Far into a text that
// rounding exceeds our tolerances, so exact angles would not match.
void write_frequencies(double base, std::span<float> frequencies) {
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const float exponent = static_cast<float>(i) / static_cast<float>(frequencies.size());
    frequencies[i] = 1 / static_cast<float>(std::pow(base, exponent));
  }
}

}  // namespace

void write_sinusoids(int position, Pairing pairing, std::span<float> row) {
  const size_t sines = (row.size() + 1) / 2;
  for (size_t i = 0; i < row.size(); ++i) {
    const size_t pair = i / 2;
    const double exponent = 2 * static_cast<double>(pair) / static_cast<double>(row.size());
    const double angle = position / std::pow(10000.0, exponent);
    const size_t at = pairing == Pairing::interleaved ? i : pair + i % 2 * sines;
    row[at] = static_cast<float>(i % 2 == 0 ? std::sin(angle) : std::cos(angle));
  }
}

std::vector<float> rotary_frequencies(double base, int dims) {
  std::vector<float> frequencies(dims / 2);
  write_frequencies(base, frequencies);
  return frequencies;
}

void frequencies_at(const RotarySpec& rotary, int length, std::vector<float>& frequencies) {
  const bool is_long = rotary.is_long(length);
  frequencies =
      is_long && rotary.dynamic_factor == 0 ? rotary.long_frequencies : rotary.frequencies;
  if (!is_long || rotary.dynamic_factor == 0 || frequencies.size() == 1) return;
  const double stretch =
      rotary.dynamic_factor * (length - rotary.short_length) / rotary.short_length + 1;
  const auto pairs = static_cast<double>(frequencies.size());
  write_frequencies(rotary.dynamic_base * std::pow(stretch, pairs / (pairs - 1)), frequencies);
}

void write_cos_sin(int position, std::span<const float> frequencies, float scale, float* row) {
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const float angle = static_cast<float>(position) * frequencies[i];
    row[i] = std::cos(angle) * scale;
    row[frequencies.size() + i] = std::sin(angle) * scale;
  }
}

int distance_bucket(const PositionSpec& spec, bool causal, int distance) {
  // Without a mask, half of the buckets serve each direction.
  const int buckets = causal ? spec.buckets : spec.buckets / 2;
  const int first = !causal && distance > 0 ? buckets : 0;
  const int away = causal ? std::max(-distance, 0) : std::abs(distance);
  const int exact = buckets / 2;
  if (away < exact) return first + away;

  const float share = std::log(static_cast<float>(away) / static_cast<float>(exact)) /
                      static_cast<float>(std::log(static_cast<double>(spec.reach) / exact));
  const auto far = static_cast<int>(share * static_cast<float>(buckets - exact));
  return first + std::min(exact + far, buckets - 1);
}

}  // namespace clearhead
