#include "gguf/gguf_types.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/f16.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

/// Half a group's codes.
using Bytes = uint8_t __attribute__((vector_size(16)));

template <typename Value>
Value read_as(const uint8_t* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void set_codes(QuantizedGroup& group, int half, Bytes codes) {
  std::memcpy(&group.codes[half * sizeof codes], &codes, sizeof codes);
}

/// Low nibbles are the first half of the group.
void set_nibbles(QuantizedGroup& group, const uint8_t* bytes) {
  set_codes(group, 0, read_as<Bytes>(bytes) & 15);
  set_codes(group, 1, read_as<Bytes>(bytes) >> 4);
}

/// Q4_0, Q4_1, Q5_0, Q5_1 and IQ4_NL: a scale, perhaps a number to add, perhaps fifth bits,
/// nibbles.
template <bool kAdds, bool kFifthBits>
void unpack_small(const uint8_t* block, QuantizedGroup* group) {
  const uint8_t* rest = block + (kAdds ? 4 : 2);
  group->scales = {read_as<uint16_t>(block),
                   static_cast<uint16_t>(kAdds ? read_as<uint16_t>(block + 2) ^ kF16Sign : 0)};
  group->multiples = {1, 1};
  set_nibbles(*group, rest + (kFifthBits ? 4 : 0));
  for (size_t i = 0; kFifthBits && i < 4; ++i) {
    // Bit j of a byte moves to the top of byte j, and then down to that byte's fifth bit.
    const uint64_t own =
        (rest[i] * 0x0101010101010101U & 0x8040201008040201U) + 0x7F7F7F7F7F7F7F7FU;
    const uint64_t codes =
        read_as<uint64_t>(&group->codes[8 * i]) | (own >> 3 & 0x1010101010101010U);
    std::memcpy(&group->codes[8 * i], &codes, sizeof codes);
  }
}

void unpack_q8(const uint8_t* block, QuantizedGroup* group) {
  group->scales = {read_as<uint16_t>(block), 0};
  group->multiples = {1, 1};
  set_codes(*group, 0, read_as<Bytes>(block + 2) ^ 128);
  set_codes(*group, 1, read_as<Bytes>(block + 18) ^ 128);
}

/// Q4_K and Q5_K: two scales, 16 multiples of six bits, perhaps fifth bits, and nibbles of which
/// the low ones belong to one group and the high ones to the next.
template <bool kFifthBits>
void unpack_k(const uint8_t* block, QuantizedGroup* groups) {
  const uint8_t* packed = block + 4;
  const uint8_t* nibbles = block + (kFifthBits ? 48 : 16);
  for (size_t g = 0; g < kSuperblockGroups; ++g) {
    const auto multiple = [&](size_t which) {
      if (g < 4) return static_cast<int8_t>(packed[g + 4 * which] & 63);
      return static_cast<int8_t>((packed[g + 4] >> 4 * which & 15) |
                                 packed[g - 4 + 4 * which] >> 6 << 4);
    };
    groups[g].scales = read_as<std::array<uint16_t, 2>>(block);
    groups[g].multiples = {multiple(0), multiple(1)};
    for (int half = 0; half < 2; ++half) {
      const int at = 16 * half;
      Bytes codes =
          read_as<Bytes>(nibbles + g / 2 * 32 + at) >> static_cast<uint8_t>(g % 2 * 4) & 15;
      if (kFifthBits)
        codes |= (read_as<Bytes>(block + 16 + at) >> static_cast<uint8_t>(g) & 1) << 4;
      set_codes(groups[g], half, codes);
    }
  }
}

/// 128 bytes of low nibbles, 64 of two high bits each, a multiple for each 16 weights, and a scale.
void unpack_q6(const uint8_t* block, QuantizedGroup* groups) {
  const auto scale = read_as<uint16_t>(block + 208);
  for (size_t g = 0; g < kSuperblockGroups; ++g) {
    groups[g].scales = {scale, scale};
    groups[g].multiples = {read_as<int8_t>(block + 192 + 2 * g),
                           read_as<int8_t>(block + 193 + 2 * g)};
    for (int half = 0; half < 2; ++half) {
      const int at = 16 * half;
      const auto low = read_as<Bytes>(block + g / 4 * 64 + g % 2 * 32 + at);
      const auto high = read_as<Bytes>(block + 128 + g / 4 * 32 + at);
      set_codes(groups[g], half,
                (low >> static_cast<uint8_t>(g % 4 / 2 * 4) & 15) |
                    (high >> static_cast<uint8_t>(g % 4 * 2) & 3) << 4);
    }
  }
}

/// A scale, the multiples' two high bits, their low nibbles, and each group's nibbles.
void unpack_iq4_xs(const uint8_t* block, QuantizedGroup* groups) {
  const auto high = read_as<uint16_t>(block + 2);
  for (size_t g = 0; g < kSuperblockGroups; ++g) {
    const int multiple = (block[4 + g / 2] >> g % 2 * 4 & 15) | (high >> 2 * g & 3) << 4;
    groups[g].scales = {read_as<uint16_t>(block), 0};
    groups[g].multiples = {static_cast<int8_t>(multiple - 32), 0};
    set_nibbles(groups[g], block + 8 + 16 * g);
  }
}

constexpr LevelTable kIq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};

constexpr auto kMinimum = Quantization::Second::minimum;
constexpr std::array<GgufType, 13> kTypes = {{
    {0, "F32", 1, 4},
    {1, "F16", 1, 2},
    {30, "BF16", 1, 2},
    {8, "Q8_0", 32, 34, {8}, unpack_q8},
    {2, "Q4_0", 32, 18, {4}, unpack_small<false, false>},
    {3, "Q4_1", 32, 20, {4, kMinimum}, unpack_small<true, false>},
    {6, "Q5_0", 32, 22, {5}, unpack_small<false, true>},
    {7, "Q5_1", 32, 24, {5, kMinimum}, unpack_small<true, true>},
    {12, "Q4_K", 256, 144, {4, kMinimum, true}, unpack_k<false>},
    {13, "Q5_K", 256, 176, {5, kMinimum, true}, unpack_k<true>},
    {14, "Q6_K", 256, 210, {6, Quantization::Second::scale, true}, unpack_q6},
    {20, "IQ4_NL", 32, 18, {.bits = 4, .table = &kIq4Levels}, unpack_small<false, false>},
    {23, "IQ4_XS", 256, 136, {.bits = 4, .superblocks = true, .table = &kIq4Levels}, unpack_iq4_xs},
}};

constexpr std::array<std::pair<uint32_t, const char*>, 13> kOtherTypes = {{{10, "Q2_K"},
                                                                           {11, "Q3_K"},
                                                                           {16, "IQ2_XXS"},
                                                                           {17, "IQ2_XS"},
                                                                           {18, "IQ3_XXS"},
                                                                           {19, "IQ1_S"},
                                                                           {21, "IQ3_S"},
                                                                           {22, "IQ2_S"},
                                                                           {29, "IQ1_M"},
                                                                           {34, "TQ1_0"},
                                                                           {35, "TQ2_0"},
                                                                           {39, "MXFP4"},
                                                                           {40, "NVFP4"}}};

}  // namespace

const GgufType& gguf_type(uint32_t id, const std::string& tensor) {
  std::vector<std::string> known;
  for (const GgufType& type : kTypes) {
    if (type.id == id) return type;
    known.emplace_back(type.name);
  }
  std::string name = fmt::format("number {}", id);
  for (const auto& other : kOtherTypes) {
    if (other.first == id) name = other.second;
  }
  fail(ErrorKind::unsupported, "{} has the type {}, but clearhead reads only {}; try a Q4_K_M file",
       tensor, name, join(known, ", "));
}

}  // namespace clearhead
