#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "families/blueprint.h"

namespace clearhead {

/// A tensor that the checkpoint must hold, and the rows of it that are wanted. A vector's elements
/// count as rows, and a stack of matrices as one below the other.
struct Wanted {
  std::string name;
  std::vector<uint64_t> shape;
  uint64_t first_row = 0;
  uint64_t rows = 0;
  uint64_t cols = 1;
};

/// One matrix or vector of the model, and the tensors that fill it, one below the other.
struct Slot {
  Role role;
  std::vector<Wanted> parts;
  Layout layout = Layout::out_in;
  bool lookup_only = false;
  int head_dim = 0;          ///< For Layout::by_head.
  Matrix* matrix = nullptr;  ///< Exactly one of these two is set.
  const float** vector = nullptr;
  Norms reads = {};
};

/// Works out every tensor's name and shape from the blueprint alone. The slots point into
/// `weights`, and the first is the last stack's table of tokens.
std::vector<Slot> plan_weights(const Blueprint& blueprint, Weights& weights);

bool is_tied_head(const Blueprint& blueprint, const Slot& slot);
double count_elements(const std::vector<Slot>& slots);
/// A tied matrix counts once.
uint64_t count_parameters(const Blueprint& blueprint);

}  // namespace clearhead
