#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/random.h"
#include "train/corpus.h"

namespace clearhead {

/// One sequence, and what the model should say of it.
struct Example {
  std::vector<int> source;  ///< For an encoder-decoder.
  std::vector<int> ids;
  std::vector<int> targets;
  std::vector<int> rows = {};  ///< The positions that the targets belong to. Empty is all.
  RandomKey noise{0};          ///< For dropout.
};

/// The special tokens that an objective puts in.
struct Framing {
  const TokenizerFiles* tokenizer = nullptr;
  int vocab = 0;
  int decoder_start = 0;
  std::optional<int> end;
};

/// Cuts a corpus into examples. Each is a function of its number, so a resumed run, or one that
/// is spread over machines, sees the same ones.
class Examples {
 public:
  /// Throws if the corpus is too short, or a pair too long.
  Examples(const Corpus& corpus, TrainingObjective objective, const TrainOptions& settings,
           Framing framing);

  /// Every epoch goes through the training part once, in a new order.
  [[nodiscard]] Example training(uint64_t number) const;
  /// Together these cover the held-out part.
  [[nodiscard]] uint64_t held_out_count() const;
  [[nodiscard]] Example held_out(uint64_t number) const;

 private:
  [[nodiscard]] Example window(uint64_t first, uint64_t end, RandomKey key) const;
  [[nodiscard]] Example pair(uint64_t index) const;
  void hide_some(Example& example, int first, int count, RandomKey key) const;
  void check_pairs() const;

  const Corpus& corpus_;
  TrainingObjective objective_;
  Framing framing_;
  int context_;
  RandomKey key_;
  std::vector<int> bos_;  // What a decoder's tokenizer puts before every text.
  int mask_ = 0;
  int stride_ = 1;   // Tokens from one window to the next,
  int overlap_ = 0;  // and how many more each takes.
  uint64_t size_;    // In tokens or pairs, like `split_`, where the held-out part starts.
  uint64_t split_;
};

/// The place of `index` in a random order of `count` things.
uint64_t shuffled(uint64_t index, uint64_t count, RandomKey key);

}  // namespace clearhead
