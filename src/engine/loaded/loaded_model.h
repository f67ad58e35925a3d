// The engine's view of a model. The analyses are built on it, and the server and viewer use it for
// what the public API lacks.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "clearhead/clearhead.hpp"
#include "formats/json.h"
#include "formats/output.h"
#include "loaded/distribution.h"
#include "loaded/drafting.h"
#include "loaded/embedder.h"
#include "loaded/head_need.h"
#include "loaded/loaded_tokenizer.h"
#include "model/transformer.h"
#include "probes/edits.h"
#include "text/long_texts.h"

namespace clearhead {

/// A part of a checkpoint that not every use needs. Its failure to load waits until it is wanted.
/// Copies share it.
template <typename Part>
class Deferred {
 public:
  Deferred(Part part) : value_(std::make_shared<const Part>(std::move(part))) {}
  Deferred(Error error) : value_(std::move(error)) {}

  [[nodiscard]] const Part* get() const {
    return value_.index() == 0 ? std::get<0>(value_).get() : nullptr;
  }
  [[nodiscard]] const Error& error() const { return std::get<Error>(value_); }
  [[nodiscard]] const Part& require() const {
    if (get() == nullptr) throw Error(error());
    return *get();
  }

 private:
  std::variant<std::shared_ptr<const Part>, Error> value_;
};

/// An Input, ready for the model.
struct Prompt {
  std::string text;  ///< For ids, the text that they spell. Of a huge text, an excerpt.
  Encoding tokens;
  std::vector<int> ids;
  int dropped = 0;
  std::vector<int> types;  ///< For a pair, which text each token is in. Otherwise empty.
  bool from_ids = false;

  [[nodiscard]] int size() const { return static_cast<int>(ids.size()); }
};

/// What to do with a prompt that is longer than `limit`.
struct Fit {
  /// `all` is for a text that must fit the model's context, and `any_length` for one that need not.
  /// `start` keeps the end if the tokenizer truncates on the left.
  enum class Keep { all, start, end, any_length };
  Keep keep = Keep::all;
  int limit = 0;
  bool counts = true;  ///< Whether it matters how many tokens are dropped.

  [[nodiscard]] bool cuts() const { return keep == Keep::start || keep == Keep::end; }
};

struct LoadedModel {
  Info info;
  Runtime runtime;
  Transformer transformer;  ///< For the engine alone.
  Json config;
  Json generation_config;
  std::optional<int> bos;
  Deferred<Tokenizer::Impl> tokenizer;
  Deferred<Embedder> embedder;
  std::optional<std::string> chat_template;  ///< From chat_template.jinja.
  std::optional<int> classifier_limit;       ///< If set, longer inputs are cut and not refused.
  std::string headless;                      ///< The Blueprint's.
  InputFiles files;                          ///< Those that it was loaded from.
  std::function<void(const std::string&)> on_warning;
  std::function<void()> heartbeat;  ///< For tokenizing. The transformer has its own.
  Drafting drafting;

  [[nodiscard]] const Spec& spec() const { return transformer.spec(); }
  [[nodiscard]] const LoadedTokenizer& require_tokenizer() const { return tokenizer.require(); }
  /// Throws unless the model has one of these heads, and suggests a model that can do `task`.
  void require_head(std::initializer_list<HeadKind> kinds, std::string_view task,
                    std::string_view suggestion) const {
    require_head({kinds, task, suggestion});
  }
  void require_head(const HeadNeed& need) const {
    need.require(info.origin.model, spec().head, headless);
  }
  /// The first call warns if its recipe is in doubt.
  [[nodiscard]] const Embedder& require_embedder() const;

  void warn(const std::string& message) const;
  /// Throws unless there are ids, all in the vocabulary, and they fit the context.
  void check(std::span<const int> ids) const { transformer.check(ids); }

  /// Warns of an autoencoder that was trained on another model.
  void add_edits(Probes& probes, const Edits& edits, Extent extent) const;

  [[nodiscard]] Prompt prepare(const Input& input, Fit fit) const;
  /// As much of a text as `fit` needs, so that a huge one is never tokenized whole. One that is far
  /// too long for Keep::all is refused. It is read with `pipeline`, in lower case if that is set.
  [[nodiscard]] Excerpt excerpt(const TextPipeline& pipeline, std::string_view text, Fit fit,
                                bool lower_case = false) const;
  [[nodiscard]] bool keeps_end(Fit fit) const;
  /// Gives a decoder's empty prompt the BOS token to go on from, as transformers does.
  void begin_if_empty(Prompt& prompt) const;
  /// What an encoder-decoder's decoder reads: its start token, then the target. Only a `closed`
  /// text gets its end token.
  [[nodiscard]] Prompt prepare_target(const std::optional<Input>& target, bool closed) const;
  /// Cuts at the model's context if `truncate` is set.
  [[nodiscard]] Fit fit(bool truncate, Fit::Keep keep) const {
    return {truncate ? keep : Fit::Keep::all, info.config.context};
  }
  [[nodiscard]] int decoder_start() const;

  /// The chosen positions, or else those of the mask tokens.
  [[nodiscard]] std::vector<int> masked_positions(const Prompt& prompt,
                                                  std::vector<int> chosen) const;
  /// The one token, or the classifier's label, that `input` names. `role` is for messages.
  /// A text is tokenized as it would follow the prompt's token at `row`.
  [[nodiscard]] int output_id(const Input& input, std::string_view role, const Prompt& prompt,
                              int row) const;
  /// The same for a text, which may not be one token.
  [[nodiscard]] std::vector<int> answer_ids(const std::string& text, const Prompt& prompt,
                                            int row) const;
  [[nodiscard]] Candidate candidate(const Distribution& distribution, int id) const;
  [[nodiscard]] std::vector<Candidate> likeliest(const Distribution& distribution, int top) const;
  /// The same for each row of [row, vocab] logits.
  [[nodiscard]] std::vector<std::vector<Candidate>> likeliest(Array logits, int top) const;

  [[nodiscard]] std::string label(int id) const;
  [[nodiscard]] std::vector<std::string> labels(const std::vector<int>& ids) const;
};

/// What `prepare` makes of an Input::pair.
Prompt prepare_two_texts(const LoadedModel& model, const std::string& first,
                         const std::string& second, Fit fit);
/// Two texts' tokens with the special tokens around them. It has no `text`.
Prompt frame_pair(const LoadedModel& model, const Encoding& first, const Encoding& second);
/// Tokens that were cut, with those that excerpts left out. An estimate is a round number.
int count_dropped(int cut, double left_out);

struct Model::Impl : LoadedModel {
  static const Impl& of(const Model& model) { return *model.impl_; }
};

inline const LoadedModel& loaded(const Model& model) { return Model::Impl::of(model); }

/// Runs `work`, and if there are several inputs, says in its error which one is at fault.
void blame_input(size_t index, size_t count, FunctionRef<void()> work);

}  // namespace clearhead
