#include "generate/text_stream.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"

namespace clearhead {

std::string TextStream::push(std::string_view bytes) {
  if (stopped_) return "";
  unfinished_ += bytes;
  const size_t whole = unfinished_.size() - unfinished_utf8_suffix(unfinished_);
  held_ += replace_invalid_utf8(std::string_view(unfinished_).substr(0, whole));
  unfinished_.erase(0, whole);

  size_t certain = held_.size();
  for (const std::string& stop : stop_strings_) certain = std::min(certain, held_.find(stop));
  stopped_ = certain < held_.size();
  for (size_t at = 0; at < certain && !stopped_; ++at) {
    const std::string_view tail = std::string_view(held_).substr(at);
    const auto may_become = [&](const std::string& stop) { return stop.starts_with(tail); };
    if (std::ranges::any_of(stop_strings_, may_become)) certain = at;
  }
  std::string text = held_.substr(0, certain);
  held_.erase(0, certain);
  return text;
}

std::string TextStream::flush() {
  if (stopped_) return "";
  return std::exchange(held_, {}) + replace_invalid_utf8(std::exchange(unfinished_, {}));
}

}  // namespace clearhead
