// A text of any length, as overlapping windows that each fit the model.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

/// Tokens [first, first + count) of a text.
struct TextWindow {
  int first = 0;
  int count = 0;
};

/// The most tokens in a window: `chosen`, or else the lesser of the model's and its tokenizer's
/// limits.
int window_limit(const LoadedModel& model, std::optional<int> chosen);
/// The windows over a text of `tokens`, each with room for `reserved` others. None if it is empty.
std::vector<TextWindow> slide_window(int tokens, int limit, int reserved,
                                     std::optional<int> overlap);

/// Runs `count` prompts, which are made as they are needed, and reports their [position, label]
/// logits in order.
void read_windows(const LoadedModel& model, size_t count, const Edits& edits,
                  const ProgressCallback& on_progress, FunctionRef<Prompt(size_t)> make,
                  FunctionRef<void(size_t, const Prompt&, std::span<const float>)> report);

}  // namespace clearhead
