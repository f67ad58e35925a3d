// int4's choice of codes. Each group is rotated, as in int8, and then tries several scales. With so
// few levels, the best one often clips the group's largest weight, or leaves it short of the end.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/f16.h"
#include "cpu/codes.h"
#include "cpu/group_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

using CodeGroups = Vec[kCodeGroup];

/// Rounds numbers to a format's levels.
class LevelRounder {
 public:
  explicit LevelRounder(const Quantization& format)
      : lowest_(splat(static_cast<float>(format.lowest_level()))),
        highest_(splat(static_cast<float>(format.highest_level()))),
        has_table_(format.table != nullptr) {
    std::array<int8_t, sizeof(Vec)> levels{};
    for (size_t i = 0; i < levels.size() && has_table_; ++i) levels[i] = (*format.table)[i % 16];
    table_ = load(reinterpret_cast<const float*>(levels.data()));
  }

  [[nodiscard]] BitsVec code(Vec value) const {
    value = min(max(value, lowest_), highest_);
    // This curve passes within a tenth of a step of each border between own_quantization's levels.
    const Vec code =
        has_table_
            ? mul_add(value, mul_add(abs(value), splat(-0.001079F), splat(0.1916F)), splat(7.861F))
            : value - lowest_;
    return bits_of(code + kRounder) & (has_table_ ? 15 : 63);
  }

  [[nodiscard]] Vec level(BitsVec code) const {
    if (!has_table_) return to_floats(reinterpret_cast<IntVec>(code)) + lowest_;
    return to_floats(reinterpret_cast<IntVec>(look_up_bytes(table_, from_bits(code << 24))) >> 24);
  }

 private:
  Vec lowest_;
  Vec highest_;
  Vec table_;
  bool has_table_;
};

/// Each candidate takes the largest weight to near one end of the levels. Its codes then get the
/// scale that fits them best, by least squares.
Vec best_scale(const Quantization& format, const LevelRounder& rounder, const CodeGroups& values) {
  Vec peak = splat(kLeastScale);
  for (const Vec value : values) peak = abs(value) > abs(peak) ? value : peak;
  Vec best{};
  Vec most_explained = splat(-1);
  for (int i = 0; i < 8; ++i) {
    const auto end = static_cast<float>(i < 4 ? format.lowest_level() : format.highest_level());
    const auto steps = static_cast<float>(i < 4 ? i - 2 : i - 5);
    const Vec levels_per_unit = end * (1 + steps / static_cast<float>(1 << format.bits)) / peak;
    Vec products{};
    Vec squares = splat(kLeastScale);
    for (const Vec value : values) {
      const Vec level = rounder.level(rounder.code(value * levels_per_unit));
      products = mul_add(value, level, products);
      squares = mul_add(level, level, squares);
    }
    const Vec scale = products / squares;
    best = scale * products <= most_explained ? best : scale;
    most_explained = max(scale * products, most_explained);
  }
  return best;
}

/// The f16 of which each of a superblock's scales can be an int8 multiple.
uint16_t shared_scale(const Vec* scales, int groups, int lane) {
  float largest = 0;
  for (int group = 0; group < groups; ++group) {
    const float size = std::abs(scales[group][lane]);
    if (!(size < 1e6F)) {
      fail(ErrorKind::bad_file,
           "a weight is huge or not a number, so the model's file may be damaged; get it again");
    }
    largest = std::max(largest, size);
  }
  return std::max<uint16_t>(to_f16_upwards(largest / 127), 1);
}

}  // namespace

void choose_codes(const Quantization& format, const float* from, int groups, UnpackedGroups* to) {
  const LevelRounder rounder(format);
  for (int col = 0; col < kPanel; col += kLanes) {
    CodeGroups values[kSuperblockGroups];
    Vec scales[kSuperblockGroups];
    for (int group = 0; group < groups; ++group) {
      for (int i = 0; i < kCodeGroup; ++i)
        values[group][i] = load(from + (group * kCodeGroup + i) * kPanel + col);
      hadamard(values[group]);
      scales[group] = best_scale(format, rounder, values[group]);
    }

    BitsVec shared_bits{};
    Vec shared{};
    for (int lane = 0; lane < kLanes; ++lane) {
      shared_bits[lane] = shared_scale(scales, groups, lane);
      shared[lane] = from_f16(static_cast<uint16_t>(shared_bits[lane]));
    }
    for (int group = 0; group < groups; ++group) {
      const Vec rounded = scales[group] / shared + kRounder;
      const Vec scale = (rounded - kRounder) * shared;
      const Vec levels_per_unit = scale == 0 ? Vec{} : 1 / scale;
      Word* words = to[group] + col;
      for (int word = 0; word < kCodeWords; ++word) {
        BitsVec codes{};
        for (int i = 0; i < 4; ++i)
          codes |= rounder.code(values[group][4 * word + i] * levels_per_unit) << 8 * i;
        store(from_bits(codes), words + word * kPanel);
      }
      store(from_bits(shared_bits), words + kCodeWords * kPanel);
      store(from_bits(bits_of(rounded) & 255), words + (kCodeWords + 1) * kPanel);
    }
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
