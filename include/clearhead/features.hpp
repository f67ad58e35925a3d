// Which features a text has, and which texts a feature or a neuron responds to.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"

namespace clearhead {

struct FeaturesOptions {
  int top = 5;            ///< For each token.
  bool truncate = false;  ///< Keep the start of a text that is too long.
  Edits edits = {};
};

struct Feature {
  int index = 0;
  float value = 0;
};

/// The figures leave out the first token, whose vector in a decoder is unlike all others.
struct Features {
  std::string hook;
  std::vector<int> ids;
  std::vector<std::string> tokens;
  std::vector<std::vector<Feature>> top;  ///< For each token, the largest of those that are active.
  float active = 0;                       ///< How many a token has, on average (L0).
  float explained_variance = 0;           ///< By the reconstruction. 1 is all.
  /// A decoder's loss on the text: as it is, and with the reconstruction spliced in.
  std::optional<float> loss;
  std::optional<float> spliced_loss;
  int dropped = 0;
};

struct ExamplesOptions {
  std::optional<Sae> sae = {};    ///< Whose features are meant,
  std::string hook = {};          ///< or else a hook point, such as "blocks.5.mlp.hook_post".
  std::vector<int> indices = {};  ///< The features or neurons.
  int top = 10;
  /// A longer text is cut into parts of so many tokens. Unset, the autoencoder's context, or 128.
  std::optional<int> window = {};
  int context = 12;  ///< Tokens to keep on each side of the peak.
  Edits edits = {};
  ProgressCallback on_progress = {};  ///< In texts.
};

/// The peak of one part of a text, and the tokens around it.
struct TopExample {
  std::uint64_t text = 0;  ///< Counted from 0.
  int position = 0;        ///< Of the peak, among that text's tokens.
  float value = 0;
  std::vector<std::string> tokens;
  std::vector<float> values;
  int peak = 0;  ///< Among `tokens`.
};

struct IndexExamples {
  int index = 0;
  float frequency = 0;               ///< The share of all tokens at which it is above 0.
  std::vector<TopExample> examples;  ///< Strongest first.
};

struct TopExamples {
  std::string hook;
  std::uint64_t texts = 0;
  std::uint64_t tokens = 0;
  std::vector<IndexExamples> indices;
};

/// Gives a corpus's texts one by one to the function that it is called with.
using TextSource = std::function<void(const std::function<void(const Input&)>&)>;

}  // namespace clearhead
