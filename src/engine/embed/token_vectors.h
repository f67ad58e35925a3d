#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "model/transformer.h"

namespace clearhead {

/// Where to read a token's vector: a hook point, or else the top of the stack.
using Place = std::optional<HookPoint>;

/// Runs whole texts through the stack that reads them, and hands over each one's rows, on the host,
/// at each place. Empty texts are passed over.
void read_token_vectors(const Transformer& model, Context& context, Batch texts,
                        std::span<const Place> places,
                        FunctionRef<void(size_t text, size_t place, Tensor rows)> receive);

}  // namespace clearhead
