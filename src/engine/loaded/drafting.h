#pragma once

#include <memory>
#include <optional>

#include "checkpoint/checkpoint.h"
#include "model/transformer.h"

namespace clearhead {

/// Where speculative decoding gets its drafts.
struct Drafting {
  bool looks_up = true;  ///< In the text so far.
  std::optional<Transformer> model = {};
};

/// What `options.draft` asks for. A draft model is checked against `target`, and shares its
/// backend.
Drafting load_drafting(Checkpoint& target, const LoadOptions& options,
                       const std::shared_ptr<const Backend>& backend);

}  // namespace clearhead
