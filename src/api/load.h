#pragma once

#include <string>
#include <vector>

#include "clearhead/model.hpp"

namespace clearhead {

/// A use of a model that needs a certain output head.
enum class Purpose { generate, chat, predict, score, classify, zero_shot, tag, answer };

/// As `load`, but a model that cannot serve the purpose is refused before its weights download.
Model load_for(Purpose purpose, const std::string& name, const LoadOptions& options);

/// Models that share one pool of threads. An adapter, or a draft model, is for the first.
std::vector<Model> load_together(const std::vector<std::string>& names, LoadOptions options);

/// A copy that checks and tokenizes its inputs, and calls `stop` before any layer. That must throw.
Model stopping_before_layers(const Model& model, std::function<void()> stop);

}  // namespace clearhead
