#include "generate/text_stream.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"

namespace clearhead {

std::string TextStream::push(std::string_view bytes) {
  unfinished_ += bytes;
  const size_t whole = unfinished_.size() - unfinished_utf8_suffix(unfinished_);
  const std::string text = replace_invalid_utf8(std::string_view(unfinished_).substr(0, whole));
  unfinished_.erase(0, whole);
  return add(text, kShown);
}

std::string TextStream::push_hidden(std::string_view text) {
  return stop_strings_.empty() ? "" : add(text, kHidden);
}

std::string TextStream::add(std::string_view text, char mark) {
  if (stopped_) return "";
  held_ += text;
  marks_.append(text.size(), mark == kHidden ? kInsideHidden : mark);
  if (!text.empty()) marks_[marks_.size() - text.size()] = mark;
  const std::string visible = shown(held_.size());
  const auto earliest = [&](const auto& find) {
    size_t at = held_.size();
    for (const std::string& stop : stop_strings_)
      at = std::min({at, find(held_, stop), place_of(find(visible, stop))});
    return at;
  };
  size_t certain = earliest([&](std::string_view in, std::string_view stop) {
    size_t at = in.find(stop);
    // "_" must not match inside a hidden <extra_id_0>.
    while (at != in.npos && in.data() == held_.data() &&
           (splits_hidden(at) || splits_hidden(at + stop.size())))
      at = in.find(stop, at + 1);
    return at;
  });
  stopped_ = certain < held_.size();
  if (!stopped_) {
    certain = earliest([](std::string_view in, std::string_view stop) {
      size_t at = 0;
      while (!stop.starts_with(in.substr(at))) ++at;
      return at;
    });
  }
  std::string released = shown(certain);
  held_.erase(0, certain);
  marks_.erase(0, certain);
  return released;
}

std::string TextStream::shown(size_t size) const {
  std::string text;
  for (size_t at = 0; at < size; ++at) {
    if (marks_[at] == kShown) text += held_[at];
  }
  return text;
}

size_t TextStream::place_of(size_t shown_byte) const {
  size_t at = marks_.find(kShown);
  for (; shown_byte > 0 && at != std::string::npos; --shown_byte) at = marks_.find(kShown, at + 1);
  return at;
}

std::string TextStream::flush() {
  if (stopped_) return "";
  const std::string text = shown(held_.size());
  held_.clear();
  marks_.clear();
  return text + replace_invalid_utf8(std::exchange(unfinished_, {}));
}

}  // namespace clearhead
