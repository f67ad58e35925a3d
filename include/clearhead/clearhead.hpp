// clearhead, a glass-box transformer engine. This is the one header to include.
#pragma once

#include <string>

#include "clearhead/array.hpp"
#include "clearhead/attention.hpp"
#include "clearhead/blend.hpp"
#include "clearhead/cache.hpp"
#include "clearhead/chat.hpp"
#include "clearhead/classification.hpp"
#include "clearhead/embedding.hpp"
#include "clearhead/error.hpp"
#include "clearhead/generation.hpp"
#include "clearhead/gradients.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"
#include "clearhead/interpretation.hpp"
#include "clearhead/model.hpp"
#include "clearhead/options.hpp"
#include "clearhead/spans.hpp"
#include "clearhead/tokenizer.hpp"
#include "clearhead/training.hpp"
#include "clearhead/view.hpp"

namespace clearhead {

std::string version();

}  // namespace clearhead
