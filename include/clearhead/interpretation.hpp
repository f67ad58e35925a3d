// Asking what a model's parts do: patching, the logit lens and head scores.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/attention.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"
#include "clearhead/metrics.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

struct Candidate {
  int id = 0;
  std::string token;
  float prob = 0;
};

/// The metric is logit(answer) − logit(foil), for the next token, the mask or a classifier's
/// labels.
struct PatchCase {
  Input clean;
  std::optional<Input> corrupt = {};  ///< As many tokens as `clean`. An ablation has none.
  std::optional<Input> answer = {};   ///< One token, or a label.
  std::optional<Input> foil = {};     ///< Without it, the metric is the answer's logit.
  std::optional<Input> target = {};   ///< What an encoder-decoder has written, in both runs.
  std::optional<Metric> metric = {};  ///< In place of `answer` and `foil`.
  std::vector<int> where = {};        ///< If set, a sweep patches only at these positions.
  /// The tokens that get PatchOptions::noise: words of the prompt, or else positions.
  std::string subject = {};
  std::vector<int> subject_positions = {};
};

enum class PatchAxis { head, position, head_and_position, neuron };
/// What takes an activation's place in the clean run.
enum class Ablation {
  zero,
  mean,  ///< Over all reference prompts and positions. A decoder's first position has its own.
  mean_by_position,  ///< At each position, over the reference prompts of that length.
  resample,          ///< That of a random reference prompt of that length.
};

struct PatchOptions {
  /// "head", "resid", "mlp", or a block's hook such as "attn.hook_v". In an encoder-decoder it is
  /// the decoder's, unless it starts with "encoder."; "cross.head" is cross-attention's.
  std::string site = "head";
  std::optional<PatchAxis> by = {};     ///< By head if the hook has heads.
  std::optional<Ablation> ablate = {};  ///< Unset, the clean activation goes into the corrupt run.
  std::optional<int> position = {};     ///< In place of the mask token, or for a tagger.
  Edits edits = {};
  ProgressCallback on_progress = {};  ///< In patches.
  /// Attribution patching: estimates every patch from one backward pass, as the change in the
  /// activation times the metric's gradient there.
  bool estimate = false;
  std::vector<int> layers = {};  ///< Empty is all.
  /// Path patching: the change reaches only these hook points, while the other heads are frozen.
  std::vector<Hook> into = {};
  std::vector<Input> reference = {};  ///< For an ablation. Empty is the clean prompts.
  /// Causal tracing: the corrupt run is the clean prompt, with normal noise of this deviation on
  /// its subject's embeddings.
  std::optional<double> noise = {};
  std::optional<int> samples = {};  ///< Draws to average: by default 10 of noise, or 1 to resample.
  std::uint64_t seed = 0;
};

struct Patching {
  std::string hook;  ///< Such as "blocks.*.attn.hook_z".
  PatchAxis by = PatchAxis::head;
  std::vector<float> clean;    ///< Each case's metric.
  std::vector<float> corrupt;  ///< Empty for an ablation, like `recovered`.
  Array effects;               ///< [case, layer, what `by` names]; NaN past a shorter case's end.
  Array recovered;             ///< The same, scaled so that corrupt is 0 and clean is 1.
  std::vector<std::vector<std::string>> tokens;  ///< Each clean prompt's, along the position axis.
  std::vector<int> layers;                       ///< Along the layer axis.
  /// After `mean`, the standard errors of the mean change in `effects`, and of `recovered`.
  Array effects_error;
  Array recovered_error;

  /// The cases' mean, as one case. Its `recovered` is a ratio of means, which no small gap upsets.
  [[nodiscard]] Patching mean() const;
};

struct LensOptions {
  int top = 5;
  std::vector<int> positions =
      {};  ///< Empty is all; or, with an answer, the last token or the mask.
  std::optional<Input> answer = {};  ///< Also gives the metric, and each part's direct share of it.
  std::optional<Input> foil = {};
  std::optional<Input> target = {};
  bool truncate = false;  ///< Keep the start of a text that is too long.
  Edits edits = {};
  ProgressCallback on_progress = {};  ///< In layers.
};

/// What each part adds to the metric straight through the residual stream, with the norms' scales
/// held as they were in the run. They sum to the last layer's metric.
struct DirectShares {
  float embedding = 0;
  Array heads;        ///< [layer, head]
  Array cross_heads;  ///< The same for an encoder-decoder's cross-attention.
  Array mlps;         ///< [layer]
  float biases = 0;   ///< Of the attention outputs, the norms and the head; and any edits.
};

struct Lens {
  std::vector<int> ids;
  std::vector<std::string> tokens;
  std::vector<int> positions;
  /// [1 + layers][position][top]: the guesses before the first block, then after each.
  std::vector<std::vector<std::vector<Candidate>>> guesses;
  Array metric;                        ///< With an answer, [1 + layers].
  std::optional<DirectShares> direct;  ///< With an answer, unless the head has a hidden layer.
  int dropped = 0;
};

struct HeadsOptions {
  std::optional<Input> text = {};  ///< Unset, `length` random tokens come twice.
  std::optional<int> length = {};  ///< 50, if the context has room.
  std::uint64_t seed = 0;
  std::optional<AttentionKind> kind =
      {};  ///< For an encoder-decoder: encoder (the default) or decoder.
  Edits edits = {};
};

/// Each is [layer, head]: the mean weight that a token gives to…
struct HeadScores {
  std::vector<int> ids;
  Array previous_token;   ///< the token before it,
  Array duplicate_token;  ///< its earlier copies, if it has any,
  Array induction;        ///< and the tokens that followed those copies.
};

}  // namespace clearhead
