#include "text/space_cleaner.h"

#include <numeric>
#include <utility>

#include "base/string_util.h"

namespace clearhead {

size_t SpaceCleaner::held() const {
  return std::accumulate(begun_.begin(), begun_.end(), size_t{holds_space_});
}

std::string SpaceCleaner::pass(std::string text, bool last) {
  if (at_end_) {
    if (holds_space_) text.insert(0, " ");
    holds_space_ = text.ends_with(' ');
    if (holds_space_) text.pop_back();
  }
  // Each pattern sees what the one before it left, as in transformers' chain of replacements.
  for (size_t i = 0; before_punctuation_ && i < kSpaced.size(); ++i) {
    const std::string_view spaced = kSpaced[i];
    const std::string given = std::exchange(text, {}).insert(0, spaced.substr(0, begun_[i]));
    std::string_view rest = given;
    for (size_t at = rest.find(spaced); at != std::string_view::npos; at = rest.find(spaced)) {
      text.append(rest.substr(0, at)).append(trim(spaced));
      rest.remove_prefix(at + spaced.size());
    }
    size_t begun = last ? 0 : spaced.size() - 1;
    while (!rest.ends_with(spaced.substr(0, begun))) --begun;
    begun_[i] = static_cast<unsigned char>(begun);
    text.append(rest.substr(0, rest.size() - begun));
  }
  return text;
}

}  // namespace clearhead
