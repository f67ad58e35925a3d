#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/attention.hpp"
#include "clearhead/blend.hpp"
#include "clearhead/chat.hpp"
#include "clearhead/circuits.hpp"
#include "clearhead/classification.hpp"
#include "clearhead/embedding.hpp"
#include "clearhead/features.hpp"
#include "clearhead/generation.hpp"
#include "clearhead/gradients.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"
#include "clearhead/interpretation.hpp"
#include "clearhead/options.hpp"
#include "clearhead/spans.hpp"
#include "clearhead/tokenizer.hpp"
#include "clearhead/view.hpp"

namespace clearhead {

/// An encoder-decoder's layers, heads and MLP width are its decoder's.
struct Config {
  std::string family;
  std::string kind;  ///< "decoder", "encoder" or "encoder-decoder".
  /// "next-token", "masked-token", "labels", "token-labels", "answer-span" or "vectors".
  std::string output;
  int layers = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;
  int width = 0;
  int mlp_width = 0;
  int vocab = 0;
  int context = 0;
  std::uint64_t parameters = 0;
  int encoder_layers = 0;  ///< 0 unless it is an encoder-decoder.
  int encoder_heads = 0;
  std::vector<std::string> labels;
  int experts = 0;  ///< In a layer. These three are 0 unless it is a mixture of experts.
  int experts_per_token = 0;
  int expert_width = 0;
  std::string dtype = {};   ///< That it is loaded at, or would be,
  std::uint64_t bytes = 0;  ///< and about what its weights then take.
};

/// What is known of a checkpoint without its weights.
struct Info {
  Origin origin;
  Config config;
};

/// How a loaded model runs.
struct Runtime {
  std::string dtype;    ///< For GGUF weights that are held as stored, such as "Q4_K_M".
  std::string kernels;  ///< Such as "avx2".
  int threads = 0;
};

enum class Logits { all, last, none };

struct RunOptions {
  std::vector<Hook> keep = {};
  Logits logits = Logits::all;
  bool truncate = false;  ///< Keep the start of a text that is too long.
  std::optional<Input> target =
      {};                           ///< What an encoder-decoder has written, after its start token.
  std::vector<Input> targets = {};  ///< The same for each input of a batch.
  Edits edits = {};
  std::vector<Edits> edits_each =
      {};  ///< For a batch, a list for each input. They run after `edits`.
  /// Streams the logits and all that is kept to this safetensors file, in place of memory.
  std::string save = {};
};

struct Run {
  std::vector<int> ids;  ///< An encoder-decoder's are its decoder's.
  std::vector<std::string> tokens;
  /// [position, vocab]; one row for Logits::last. A classifier's are [1, label], a tagger's
  /// [position, label], and a question answerer's [position, 2], for the start and the end.
  Array logits;
  std::map<std::string, Array> kept;
  int dropped = 0;  ///< Tokens that `truncate` cut.

  std::vector<int> source_ids;  ///< What an encoder-decoder's encoder read.
  std::vector<std::string> source_tokens;
  std::map<std::string, Where> parts;  ///< For what was kept in part, what lies along its axes.
  Origin origin;
  std::string dtype;

  /// A kept hook point, by its full name.
  const Array& operator[](const std::string& hook) const;
  /// The HTML of a page that draws the attention patterns that were kept.
  [[nodiscard]] std::string show(double max_mb = ViewOptions().max_mb) const;
};

struct PredictOptions {
  int top = 10;
  bool truncate = false;             ///< Cut a long text: keep a decoder's end, an encoder's start.
  std::optional<Input> target = {};  ///< What an encoder-decoder has written so far.
  std::vector<int> positions = {};   ///< For a masked-token model, in place of the mask tokens.
  Edits edits = {};
};

struct Prediction {
  int position = 0;                   ///< Of the token that is predicted.
  std::vector<Candidate> candidates;  ///< Likeliest first.
};

struct Predictions {
  std::vector<Prediction> predictions;
  int dropped = 0;  ///< Tokens that `truncate` cut.
};

/// A text longer than the window is scored by sliding the window along it.
struct ScoreOptions {
  std::optional<int> window = {};     ///< The model's context by default.
  std::optional<int> stride = {};     ///< Half the window by default.
  ProgressCallback on_progress = {};  ///< In tokens.
  std::optional<Input> target = {};   ///< For an encoder-decoder, the text that is scored.
  bool truncate = false;  ///< Keep the start of an encoder-decoder's source that is too long.
  Edits edits = {};
};

struct Score {
  std::vector<int> ids;
  std::vector<std::string> tokens;
  std::vector<float> logprobs;  ///< Natural logs. The first is NaN, as nothing predicts it.
  double loss = 0;              ///< The mean of −logprob; NaN for a single token.
  double perplexity = 0;
  int dropped = 0;  ///< Tokens that `truncate` cut.
};

/// Cheap to copy, and safe to share between threads. On one processor an input gives the same bits
/// whatever the thread count, the batch, or the hook points kept.
class Model {
 public:
  [[nodiscard]] const Origin& origin() const;
  [[nodiscard]] const Config& config() const;
  [[nodiscard]] const Runtime& runtime() const;
  [[nodiscard]] std::vector<std::string> hook_names() const;
  /// A cheap copy whose calls also call `heartbeat` between layers and between texts. It may
  /// throw, to cancel a call.
  [[nodiscard]] Model with_heartbeat(std::function<void()> heartbeat) const;

  [[nodiscard]] bool has_tokenizer() const;
  /// Throws if the checkpoint has no tokenizer.
  [[nodiscard]] Tokenizer tokenizer() const;
  [[nodiscard]] std::vector<int> tokenize(std::string_view text) const;
  [[nodiscard]] std::string detokenize(const std::vector<int>& ids) const;

  [[nodiscard]] Run run(const Input& input, const RunOptions& options = {}) const;
  [[nodiscard]] std::vector<Run> run_batch(const std::vector<Input>& inputs,
                                           const RunOptions& options = {}) const;
  [[nodiscard]] Attention attend(const Input& input, const AttendOptions& options = {}) const;
  [[nodiscard]] Predictions predict(const Input& input, const PredictOptions& options = {}) const;
  [[nodiscard]] Score score(const Input& input, const ScoreOptions& options = {}) const;
  // Not [[nodiscard]]: a caller that streams may have no use for the result.
  Generation generate(const Input& input, const GenerateOptions& options = {}) const;  // NOLINT
  /// The texts share each pass over the weights. Each gets what it would get alone.
  [[nodiscard]] std::vector<Generation> generate_batch(const std::vector<Input>& inputs,
                                                       const GenerateOptions& options = {}) const;
  [[nodiscard]] Chat chat(const ChatOptions& options = {}) const;
  /// A conversation as an input for any method, through the checkpoint's template. It ends where
  /// the reply starts or, if the last message is the assistant's, where that would go on.
  [[nodiscard]] Input chat_input(const ChatOptions& conversation) const;

  [[nodiscard]] Embeddings embed(const std::vector<Input>& inputs,
                                 const EmbedOptions& options = {}) const;
  [[nodiscard]] Comparison compare(const std::vector<Input>& inputs,
                                   const CompareOptions& options = {}) const;
  /// The rows, of an array or a .npy file, with the highest cosine to the query's vector.
  [[nodiscard]] Matches search(const Input& query, const Array& vectors,
                               const SearchOptions& options = {}) const;
  [[nodiscard]] Matches search(const Input& query, const std::string& npy_path,
                               const SearchOptions& options = {}) const;
  [[nodiscard]] Classifications classify(const std::vector<Input>& inputs,
                                         const ClassifyOptions& options = {}) const;
  /// Labels spans of each text, such as its names. A word takes its first token's label.
  [[nodiscard]] Tags tag(const std::vector<Input>& inputs, const TagOptions& options = {}) const;
  /// The spans of `options.context` that answer the question best.
  [[nodiscard]] AnswerSpans answer(const std::string& question, const AnswerOptions& options) const;

  /// For each case, layer, and head or position: the metric with that one activation patched.
  [[nodiscard]] Patching patch(const std::vector<PatchCase>& cases,
                               const PatchOptions& options = {}) const;
  /// Every edge's score, largest first.
  [[nodiscard]] std::vector<Edge> edges(const std::vector<PatchCase>& cases,
                                        const EdgeOptions& options = {}) const;
  /// Chooses a circuit by those scores, and checks it by ablating all other edges.
  [[nodiscard]] Circuit circuit(const std::vector<PatchCase>& cases,
                                const CircuitOptions& options = {}) const;
  [[nodiscard]] Features features(const Input& input, const Sae& sae,
                                  const FeaturesOptions& options = {}) const;
  /// Streams a corpus, for the places where each of some features or neurons is largest.
  [[nodiscard]] TopExamples top_examples(const TextSource& corpus,
                                         const ExamplesOptions& options) const;
  [[nodiscard]] Lens lens(const Input& input, const LensOptions& options = {}) const;
  [[nodiscard]] HeadScores heads(const HeadsOptions& options = {}) const;
  [[nodiscard]] Gradients gradients(const Input& input, const GradientOptions& options) const;
  /// Which of the input's tokens mattered to an answer.
  [[nodiscard]] Attribution attribute(const Input& input,
                                      const AttributeOptions& options = {}) const;
  /// The HTML of a page with all the viewer's views of this text. It needs no network.
  [[nodiscard]] std::string view(const Input& input, const ViewOptions& options = {}) const;

  [[nodiscard]] std::vector<std::string> weight_names() const;
  /// A copy, with TransformerLens's name and shape.
  [[nodiscard]] Array weight(const std::string& name) const;
  /// [width, width]: W_Q · W_Kᵀ and W_V · W_O of one head. Norms and rotations are left out.
  [[nodiscard]] Array qk(int layer, int head) const;
  [[nodiscard]] Array ov(int layer, int head) const;
  /// [layer, head, later layer, head]: how much of one head's output the other reads, from 0 to 1.
  [[nodiscard]] Array composition(Composition kind) const;
  /// Logits for vectors of the residual stream, [..., width]. It applies the final norm too.
  [[nodiscard]] Array unembed(const Array& residual) const;

  /// Similarity attention over this model's embedding table, unless `options` names other vectors.
  [[nodiscard]] Blend blend(std::string_view text, const BlendOptions& options = {}) const;

  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

 private:
  std::shared_ptr<const Impl> impl_;
};

/// `name` is a folder, or NAME or NAME@REVISION on the Hugging Face Hub.
Model load(const std::string& name, const LoadOptions& options = {});
/// Reads a file that RunOptions::save wrote: a Run for each input.
std::vector<Run> load_runs(const std::string& path);
/// Reads config.json and nothing else.
Info info(const std::string& name, const LoadOptions& options = {});
/// Downloads all that `load` needs.
Info pull(const std::string& name, const LoadOptions& options = {});

}  // namespace clearhead
