// The edges between a model's heads and MLPs, and the circuits that a few of them make.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

/// What one node writes to the residual stream, as a later one reads it.
struct Edge {
  std::string source;  ///< "input", "a9.h6" or "m8".
  std::string target;  ///< "a9.h6.q", ".k" or ".v", "m8" or "logits".
  /// An estimate of the metric's change if this edge alone carried its corrupt value.
  float score = 0;
  float error = 0;  ///< Its standard error over the cases; NaN for one.
};

enum class EdgeMethod {
  eap,     ///< Edge attribution patching: the gradient on the clean run.
  eap_ig,  ///< The mean gradient on a line from the corrupt embeddings to the clean ones.
};

struct EdgeOptions {
  EdgeMethod method = EdgeMethod::eap_ig;
  int steps = 5;                      ///< Along that line.
  std::optional<int> position = {};   ///< For a masked-token model, in place of the mask token.
  ProgressCallback on_progress = {};  ///< In cases.
};

/// Give at most one of `edges`, `faithfulness` and `check`. The default is a faithfulness of 0.9.
struct CircuitOptions {
  std::optional<int> edges = {};            ///< How many of the largest to take, before pruning.
  std::optional<double> faithfulness = {};  ///< Takes about the fewest that reach it.
  std::optional<std::vector<Edge>> check = {};  ///< Checks these edges, and scores none.
  /// Other numbers of edges to check, for the curve. Unset is some around the one that is chosen.
  std::optional<std::vector<int>> sizes = {};
  EdgeOptions scoring = {};
};

/// One point on the curve of faithfulness against size.
struct CircuitSize {
  int top = 0;    ///< How many of the largest edges were taken,
  int edges = 0;  ///< and how many of those lie on a path from the input to the logits.
  int nodes = 0;
  float kept = 0;
  float faithfulness = 0;
  float error = 0;
};

/// Its metrics are means over the cases.
struct Circuit {
  std::vector<Edge> edges;  ///< Largest first.
  std::vector<std::string> nodes;
  float clean = 0;
  float corrupt = 0;
  float kept = 0;          ///< On the clean prompt, with every other edge really ablated.
  float faithfulness = 0;  ///< (kept − corrupt) / (clean − corrupt)
  float error = 0;         ///< Its standard error; NaN for one case.
  std::string ablation;  ///< What the other edges carried: "corrupt", their values on that prompt.
  std::optional<EdgeMethod> method;  ///< Unset if the edges were given.
  int top = 0;                       ///< As in CircuitSize.
  int all_edges = 0;                 ///< Of the whole model.
  int cases = 0;
  std::vector<CircuitSize> curve;         ///< Smallest first.
  std::vector<Edge> curve_edges;          ///< Each circuit of the curve is a start of these.
  std::vector<std::string> tokens;        ///< The first clean prompt's,
  std::map<std::string, Array> patterns;  ///< and its [query, key] weights in those edges' heads.

  /// The HTML of a page that draws it.
  [[nodiscard]] std::string show() const;
};

/// Which of a later head's inputs an earlier head's output feeds.
enum class Composition { q, k, v };

}  // namespace clearhead
