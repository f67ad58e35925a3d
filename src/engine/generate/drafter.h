// Speculative decoding's guesses. A pass over the weights costs little more for a few tokens than
// for one, so each step also reads the tokens that are likely to follow. A guess counts only if it
// is the very token that is then drawn, so no output depends on it.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "generate/job.h"
#include "generate/sampler.h"

namespace clearhead {

/// How often guesses of each kind have come true in this text.
class Odds {
 public:
  static constexpr int kKinds = 8;

  explicit Odds(const std::array<float, kKinds>& at_first) : chances_(at_first) {}
  [[nodiscard]] float of(int kind) const { return chances_[kind]; }
  void learn(int kind, bool was_right) {
    constexpr float kRate = 0.1F;
    chances_[kind] += kRate * ((was_right ? 1.0F : 0.0F) - chances_[kind]);
  }

 private:
  std::array<float, kKinds> chances_;
};

class Drafter {
 public:
  static constexpr int kMostTokens = 15;

  /// `source` is an encoder's text, which may be quoted too.
  Drafter(const GenerationJob& job, std::span<const int> source);

  /// Appends at most `most` guesses at what follows the text: as many as are likely to pay.
  /// `sampler` is about to draw the next token.
  void guess(const Continuation& text, const Sampler& sampler, int most, std::vector<int>& ids);
  /// Tells it each token that is drawn.
  void observe(int id);

 private:
  struct Guess {
    int id;
    Odds* odds;
    int kind;
    float chance;  ///< That it is right, and all before it.
  };

  /// False once a further guess would not pay.
  bool add(int id, Odds& odds, int kind, int most);
  void look_up(std::span<const int> history, int most);
  void ask_model(const Continuation& text, const Sampler& sampler, int most);
  /// Reads what the draft model's cache lacks of its text. False if there is more to read.
  bool catch_up();

  const GenerationJob& job_;
  std::span<const int> source_;
  Odds lookups_;                // By how many tokens match.
  Odds proposals_;              // By the draft model's own probability.
  std::vector<Guess> guesses_;  // With the first that was not worth reading, as it still teaches.
  size_t observed_ = 0;

  struct Model {
    Context context;
    KvCache cache;
    Sampler sampler;
    std::vector<int> read = {};  ///< The cache holds a start of these.
    Distribution next = {};
    std::vector<float> scores = {};
    int misses = 0;  ///< First guesses in a row that were wrong,
    int rest = 0;    ///< for which it sits out so many more steps.
  };
  std::optional<Model> model_;
};

}  // namespace clearhead
