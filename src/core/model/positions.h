// The arithmetic behind each kind of position.
#pragma once

#include <span>
#include <vector>

#include "model/spec.h"

namespace clearhead {

/// Pair i of `row` becomes the sine and cosine of position / 10000^(2i / width).
void write_sinusoids(int position, Pairing pairing, std::span<float> row);

/// base^(−2i / dims) for each of the dims / 2 pairs.
std::vector<float> rotary_frequencies(double base, int dims);
/// Those of a sequence with that many tokens.
void frequencies_at(const RotarySpec& rotary, int length, std::vector<float>& frequencies);
/// A row of RotaryOp::cos_sin.
void write_cos_sin(int position, std::span<const float> frequencies, float scale, float* row);

/// The bucket for a key that lies `distance` after its query. Near distances have one each; far
/// ones share buckets that widen logarithmically.
int distance_bucket(const PositionSpec& spec, bool causal, int distance);

}  // namespace clearhead
