#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"

namespace clearhead {

/// An encoder-decoder has all three. In cross-attention the target's tokens look at the source's.
enum class AttentionKind { encoder, decoder, cross };

struct AttendOptions {
  std::string token = {};            ///< A word of the text: where does it look?
  std::optional<int> position = {};  ///< The same for one token. Negative counts from the end.
  std::string to = {};               ///< A word of the text: rank the heads by their weight on it.
  std::vector<int> layers = {};      ///< Empty keeps all.
  std::vector<int> heads = {};
  bool weights = true;    ///< False leaves out `Attention::weights`, which grows as tokens².
  bool truncate = false;  ///< Keep the start of a text that is too long.
  /// For an encoder-decoder: cross if there is a `target`, and else encoder.
  std::optional<AttentionKind> kind = {};
  std::optional<Input> target = {};  ///< If it is needed and unset, the model writes it.
  Edits edits = {};
};

/// One head's place in a ranking.
struct HeadLink {
  int layer = 0;
  int head = 0;
  float weight = 0;  ///< The mean over the queries: on `to`, or else on each one's favourite key.
  int query = 0;     ///< The head's strongest such link, as an example.
  int key = 0;
};

/// Where some queries look: one occurrence of the chosen word, or else the whole text.
struct Focus {
  std::vector<int> positions;
  Array by_layer;  ///< [layer, key], the mean over those queries and the kept heads.
  /// Strongest first. A favourite key is neither a sink nor the query's own token or word.
  std::vector<HeadLink> heads;
};

struct Attention {
  AttentionKind kind = AttentionKind::decoder;
  std::vector<int> ids;  ///< The queries'.
  std::vector<std::string> tokens;
  std::vector<int> key_ids;  ///< The same as the queries', but for cross-attention.
  std::vector<std::string> key_tokens;
  std::vector<int> layers;  ///< The ones kept, which the arrays' axes follow.
  std::vector<int> heads;
  Array weights;  ///< [layer, head, query, key]
  Array mean;     ///< [query, key] over the kept heads. Empty if a word or position was chosen.
  std::vector<int>
      sinks;  ///< Where heads park unused weight: a decoder's first token, or special ones.
  std::vector<int> targets;  ///< The positions of `to`.
  std::vector<Focus> focus;
  int dropped = 0;  ///< Tokens that `truncate` cut.
};

struct AttentionOptions {
  bool causal = false;  ///< With fewer queries than keys, the queries are the last ones.
  std::optional<float> scale = {};  ///< 1/√d by default.
  Array bias = {};  ///< [query, key] or [head, query, key], added to the scores. −∞ masks a key.
  bool weights = false;                  ///< Also return the weights.
  std::function<void()> heartbeat = {};  ///< Called often. Throw to abandon the work.
};

struct AttentionResult {
  Array output;   ///< [head, query, d]
  Array weights;  ///< [head, query, key]. A query that may see no key gets zeros.
};

/// softmax(QKᵀ/√d)·V on plain [head, position, d] arrays. `k` and `v` may have fewer heads, each
/// shared by neighbouring heads of `q`.
AttentionResult attention(const Array& q, const Array& k, const Array& v,
                          const AttentionOptions& options = {});

}  // namespace clearhead
