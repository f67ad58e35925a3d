// int8: weights and inputs are quantised in groups along the depth, each with a scale of its own.
//
// Transformers have outlier channels, and one outlier would leave the rest of its group a few
// coarse steps. So each group, on both sides, is first rotated by a Hadamard matrix. A rotation
// changes no dot product, and this one spreads an outlier evenly over the group.
#pragma once

#include "base/tensor.h"
#include "cpu/simd/simd.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// Where no instruction sums four products, 16-bit sums are the fastest. They hold only a short run
/// of words, and their limits cost some precision, which a smaller group makes up for.
inline constexpr bool kNarrowSums = sizeof(ByteSums{}[0]) == 2;
inline constexpr int kGroup = kNarrowSums ? 32 : 64;
inline constexpr int kGroupWords = kGroup / 4;
inline constexpr int kRunWords = kNarrowSums ? 4 : kGroupWords;
inline constexpr int kRuns = kGroupWords / kRunWords;

/// A group of one row's inputs: its bytes, its scale, and for each run the ByteSums lane to start
/// from, which cancels kWeightOffset.
inline constexpr int kInputScale = kGroupWords;
inline constexpr int kInputStarts = kGroupWords + 1;
inline constexpr int kInputGroupWords = kInputStarts + kRuns;

/// A group of one panel: bytes as [kGroupWords][kPanel], then the columns' scales in bf16, with
/// each two neighbouring vectors paired up.
inline constexpr int kPanelScales = kGroupWords * kPanel;
inline constexpr int kPanelGroupWords = kPanelScales + kPanel / 2;
static_assert(kTileVecs % 2 == 0);

/// From `groups` · kGroup floats.
void quantize_inputs(const float* from, int groups, Word* to);
/// From [kGroup][kPanel] floats.
void quantize_weights(const float* from, Word* to);
/// The kGroup weights that one column of a panel's group stands for.
void restore_weights(const Word* from, int col, float* to);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
