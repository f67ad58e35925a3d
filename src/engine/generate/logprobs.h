#pragma once

#include <span>
#include <vector>

#include "clearhead/options.hpp"
#include "loaded/distribution.h"

namespace clearhead {

struct Window {
  int size;
  int stride;
};

/// Each token's log-probability given those before it, as far back as the window reaches. Every
/// token is scored once; the first, which nothing predicts, gets NaN.
std::vector<float> score_tokens(const Transformer& model, const Sequence& text, Window window,
                                const ProgressCallback& on_progress);

}  // namespace clearhead
