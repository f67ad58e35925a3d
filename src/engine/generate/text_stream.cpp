#include "generate/text_stream.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"

namespace clearhead {
namespace {

/// Where `text` ends in a start of `stop`; its size if it does not.
size_t find_begun(std::string_view text, std::string_view stop) {
  size_t at = 0;
  while (!stop.starts_with(text.substr(at))) ++at;
  return at;
}

}  // namespace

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
  size_t certain = held_.size();
  for (const std::string& stop : stop_strings_)
    certain = std::min({certain, find_whole(stop), place_of(visible.find(stop))});
  stopped_ = certain < held_.size();
  if (!stopped_) {
    for (const std::string& stop : stop_strings_)
      certain = std::min({certain, find_begun(held_, stop), place_of(find_begun(visible, stop))});
  }
  std::string released = shown(certain);
  held_.erase(0, certain);
  marks_.erase(0, certain);
  return released;
}

size_t TextStream::find_whole(const std::string& stop) const {
  size_t at = held_.find(stop);
  while (at != std::string::npos &&
         (marks_[at] == kInsideHidden || marks_[at + stop.size()] == kInsideHidden))
    at = held_.find(stop, at + 1);
  return at;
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
