// The weights under TransformerLens's names, and in its shapes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "clearhead/array.hpp"
#include "model/transformer.h"

namespace clearhead {

struct NamedWeight {
  std::string name;
  std::function<Array()> copy;
};

/// A linear layer without a bias has one of zeros here, as it does there.
std::vector<NamedWeight> name_weights(const Transformer& model);

}  // namespace clearhead
