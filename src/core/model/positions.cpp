#include "model/positions.h"

#include <algorithm>
#include <cmath>

namespace clearhead {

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

// Frequencies and angles are rounded to f32 where transformers rounds them. Far into a text that
// rounding exceeds our tolerances, so exact angles would not match.
std::vector<float> rotary_frequencies(double base, int dims) {
  std::vector<float> frequencies(dims / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const float exponent = static_cast<float>(2 * i) / static_cast<float>(dims);
    frequencies[i] = 1 / static_cast<float>(std::pow(base, exponent));
  }
  return frequencies;
}

void write_cos_sin(int position, std::span<const float> frequencies, float* row) {
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const float angle = static_cast<float>(position) * frequencies[i];
    row[i] = std::cos(angle);
    row[frequencies.size() + i] = std::sin(angle);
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
