// The weights that a Spec calls for. Loading, training and reading weights all go by this list.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "model/weights.h"
#include "ops/backend.h"

namespace clearhead {

/// The job that a weight does. A family maps each role to a name in its checkpoints.
enum class Role {
  tokens,
  token_projection,
  positions,
  token_types,
  distance_bias,
  embedding_norm,
  attention_norm,
  qkv,  ///< One tensor in place of the next three.
  query,
  key,
  value,
  query_norm,
  key_norm,
  attention_output,
  attention_output_norm,
  cross_norm,
  cross_query,
  cross_key,
  cross_value,
  cross_output,
  cross_output_norm,
  mlp_norm,
  mlp_up,
  mlp_linear,
  mlp_down,
  router,
  expert_up,
  expert_linear,
  expert_down,
  mlp_output_norm,
  final_norm,
  head_hidden,
  head_norm,
  head,
  head_bias,  ///< For a bias that is not named after its matrix. The name is the tensor's, in full.
};

/// The norms that shape a matrix's input, the nearest first; null if there are fewer. Where norms
/// sit in the residual stream itself, what one makes large outlasts the next.
using Norms = std::array<const NormWeights*, 2>;

/// A table, a norm or a linear layer.
struct ListedWeight {
  /// Some of its outputs. Only a joined projection has several parts.
  struct Part {
    Role role;
    std::string name;  ///< TransformerLens's, such as "attn.W_Q" or "ln1".
    int outputs;
    int heads = 0;  ///< If set, the outputs are that many heads'.
  };

  std::vector<Part> parts;
  int inputs = 0;
  int input_heads = 0;  ///< If set, the inputs are that many heads'.
  Norms reads = {};
  Matrix* table = nullptr;  ///< Exactly one of these three is set.
  NormWeights* norm = nullptr;
  LinearWeights* linear = nullptr;
  Side side = Side::only;
  int layer = -1;  ///< −1 outside the blocks.
  int expert = 0;
};

/// In the order that a run uses them. The entries point into `weights`, which gets its blocks.
std::vector<ListedWeight> list_weights(const Spec& spec, Weights& weights);

/// What a norm multiplies by, on the host.
std::vector<float> effective_gain(const Backend& backend, const NormSpec& spec,
                                  const NormWeights& weights, int size);

}  // namespace clearhead
