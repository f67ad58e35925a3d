// The work that a RunningBatch runs.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/transformer.h"

namespace clearhead {

struct ScoredToken {
  int id = 0;
  float logprob = 0;                        ///< NaN for a prompt's first, which nothing predicts.
  std::vector<std::pair<int, float>> best;  ///< The likeliest tokens at that place, in order.
};

/// What a task has done since its last report.
struct Report {
  std::string text;
  std::vector<ScoredToken> tokens;
  bool last = false;

  size_t task = 0;  ///< Among those that were submitted together.
  int reused = 0;   ///< Tokens whose keys and values were copied from other tasks.
};

/// Where a text may be cut, and still give the same bits.
enum class Cuts {
  anywhere,
  at_steps,  ///< Only where the model would cut it anyway, at multiples of its kStepRows.
  nowhere,
};

/// One text's way through the model. From its submission to its last report, only the
/// scheduler may touch it.
class Task {
 public:
  struct Needs {
    const StackSpec* stack = nullptr;
    int positions = 0;         ///< The most that its cache will hold.
    int source_positions = 0;  ///< Those of a second cache, which it keeps for itself.
    Cuts cuts = Cuts::anywhere;
    bool logits = false;         ///< It receives logits, and not final vectors.
    bool shares_prefix = false;  ///< Others may copy its keys and values.
    int reusable_tokens = 0;     ///< How many of its first tokens need not be read for it.
    Retain retain = Retain::window;
  };

  virtual ~Task() = default;

  [[nodiscard]] virtual Needs needs() const = 0;
  /// Its cache holds a start of these.
  [[nodiscard]] virtual std::span<const int> tokens() const = 0;
  /// How many tokens the model must read before the task can take its next step.
  [[nodiscard]] virtual int pending(const KvCache& cache) const = 0;
  /// Says how many guessed tokens it may add to its next sequence.
  virtual void allow_drafts(int /*most*/) {}
  /// Adds those tokens to the batch: a sequence, or one for each beam. If they may be cut, perhaps
  /// only a start of them is read.
  virtual void next_sequences(Context& context, KvCache& cache, std::vector<Sequence>& batch) = 0;
  /// The next of the outputs that `next_sequences` asked for.
  virtual void receive(Context& context, Tensor rows) = 0;
  /// Ends a step, with work that needs no backend. Tasks do this at once, each on one thread.
  virtual void sample() {}
  virtual std::optional<Report> report() = 0;
};

inline Cuts allowed_cuts(const StackSpec& stack, std::span<Probe* const> probes) {
  if (!stack.causal) return Cuts::nowhere;
  // An edited pattern may put weight on later tokens, if they are there.
  return edits_grid(probes) ? Cuts::at_steps : Cuts::anywhere;
}

}  // namespace clearhead
