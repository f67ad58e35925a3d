#pragma once

#include <optional>

#include "clearhead/attention.hpp"

namespace clearhead {

/// The head to show first for a chosen word. If `to` was given, it is the one with most weight on
/// that. Otherwise it is the strongest whose favourite key is not next to the word: heads that
/// look at a neighbour are usually the sharpest, but they do so whatever the words are.
/// Empty if no word was chosen, or no head qualifies.
std::optional<HeadLink> leading_link(const Attention& attention, const Focus& focus);

}  // namespace clearhead
