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
  std::vector<int> rows = {};   ///< The positions that the targets belong to. Empty is all.
  RandomKey noise{0};           ///< For dropout.
  std::vector<int> types = {};  ///< For a pair, which text each token is in.
};

/// The special tokens that an objective puts in.
struct Framing {
  const TokenizerFiles* tokenizer = nullptr;
  int vocab = 0;
  int decoder_start = 0;
  std::optional<int> end;
  std::vector<int> reply_ends = {};  ///< In a chat, the tokens at which the model stops.
};

/// Throws if the model lacks this token of the file at `path`.
void require_in_vocabulary(const std::string& path, int token, int vocab);

/// Each example is a function of its number, so a resumed run, or one that is spread over machines,
/// sees the same ones.
class Examples {
 public:
  virtual ~Examples() = default;

  /// Every epoch goes through the training part once, in a new order.
  [[nodiscard]] virtual Example training(uint64_t number) const = 0;
  [[nodiscard]] virtual uint64_t per_epoch() const = 0;
  /// Together these cover the held-out part.
  [[nodiscard]] virtual uint64_t held_out_count() const = 0;
  [[nodiscard]] virtual Example held_out(uint64_t number) const = 0;
  /// No example has more tokens.
  [[nodiscard]] virtual int longest() const = 0;
};

/// Cuts a corpus into windows, or takes its pairs.
class CorpusExamples final : public Examples {
 public:
  /// Throws if the corpus is too short, or a pair too long.
  CorpusExamples(const Corpus& corpus, TrainingObjective objective, const TrainOptions& settings,
                 Framing framing);

  [[nodiscard]] Example training(uint64_t number) const override;
  [[nodiscard]] uint64_t per_epoch() const override;
  [[nodiscard]] uint64_t held_out_count() const override;
  [[nodiscard]] Example held_out(uint64_t number) const override;
  [[nodiscard]] int longest() const override { return context_; }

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
