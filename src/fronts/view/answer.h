#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/interpretation.hpp"
#include "formats/json_writer.h"

namespace clearhead::viewer {

/// How arrays travel. viewer/arrays.js reads both.
enum class Packing {
  exact,  ///< As f32.
  /// As 16-bit codes for the square root of each number's share of the largest. A weight comes
  /// back within 0.00004, and small ones closer still.
  compact,
};

/// One JSON object for the page.
class Answer : public JsonWriter {
 public:
  Answer(std::string& text, Packing packing)
      : JsonWriter([&text](std::string_view part) { text += part; }), packing_(packing) {}

  /// Numbers in base64, which is smaller than digits and far quicker to read.
  void packed(std::span<const float> values);
  void numbers(std::string_view name, std::span<const float> values) {
    key(name);
    packed(values);
  }
  void candidates(const std::vector<Candidate>& candidates);

 private:
  Packing packing_;
};

/// What a compact number takes in a page.
inline constexpr double kCompactBytes = 2 * 4 / 3.0;

inline std::span<const float> all_of(const Array& array) { return {array.data(), array.size()}; }
/// One of the rows along the last axis.
inline std::span<const float> row_of(const Array& array, size_t row) {
  return all_of(array).subspan(row * array.shape().back(), array.shape().back());
}

}  // namespace clearhead::viewer
