#include "inspect/leading_link.h"

namespace clearhead {

std::optional<HeadLink> leading_link(const Attention& attention, const Focus& focus) {
  const bool targeted = !attention.targets.empty();
  if (attention.mean.size() > 0) return std::nullopt;
  // Cross-attention's mean already shows the alignment, which its sharpest head often does not.
  if (attention.kind == AttentionKind::cross && !targeted) return std::nullopt;
  for (const HeadLink& link : focus.heads) {
    const bool is_neighbour =
        link.key == focus.positions.front() - 1 || link.key == focus.positions.back() + 1;
    if (targeted || !is_neighbour) return link;
  }
  return std::nullopt;
}

}  // namespace clearhead
