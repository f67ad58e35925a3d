#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "text/added_tokens.h"
#include "text/space_cleaner.h"
#include "text/stages.h"
#include "text/subword_model.h"

namespace clearhead {

struct EncodedToken {
  int id = 0;
  ByteRange bytes;          ///< In the text that it came from.
  int text = 0;             ///< Which of a pair of texts; −1 for a special token that was put in.
  int type = 0;             ///< BERT's segment.
  bool opens_word = false;  ///< It is the first token of one of the pre-tokeniser's words.
};
using Encoding = std::vector<EncodedToken>;

std::vector<int> ids_of(const Encoding& encoding);

/// A tokenizer: added tokens, normalisers, pre-tokenisers, a subword model and special tokens.
/// It is immutable, so threads may share it.
class TextPipeline {
 public:
  struct Parts {
    std::vector<Normalizer> normalizers;
    std::vector<PreTokenizer> pre_tokenizers;
    std::unique_ptr<SubwordModel> model;
    PostProcessor post_processor;
    Decoders decoders;
    std::vector<AddedToken> added_tokens;
    bool cleans_spaces = false;  ///< Decoding takes out the spaces before punctuation.

    /// From the content of a tokenizer.json. Its padding and truncation are the caller's business.
    static Parts read(const Json& json);
  };

  explicit TextPipeline(Parts parts);
  explicit TextPipeline(const Json& json) : TextPipeline(Parts::read(json)) {}

  /// With no special tokens put in. In a long text `heartbeat` is called often, and may throw.
  [[nodiscard]] Encoding encode(std::string_view text,
                                const std::function<void()>& heartbeat = {}) const;
  /// Puts the special tokens around one text, or two.
  [[nodiscard]] Encoding frame(const Encoding& first, const Encoding* second = nullptr) const;
  /// How many tokens `frame` adds.
  [[nodiscard]] int frame_size(bool pair) const;

  [[nodiscard]] std::string decode(std::span<const int> ids, bool skip_special = false) const;
  /// One token's share of the text, which may be part of a character. `first` opens the text.
  [[nodiscard]] std::string bytes(int id, bool first) const;
  /// What makes a text of the tokens' bytes.
  [[nodiscard]] SpaceCleaner cleaner() const { return {cleans_spaces_, decoders_.spaces_trail}; }
  /// The token as people should see it: valid UTF-8, with stray bytes as \xE6.
  [[nodiscard]] std::string label(int id) const;
  /// As the vocabulary spells it. Empty for an id that a model has and its tokenizer lacks.
  [[nodiscard]] std::string piece(int id) const;

  [[nodiscard]] std::optional<int> find(std::string_view piece) const;
  [[nodiscard]] bool is_special(int id) const;
  /// One more than the largest id.
  [[nodiscard]] int size() const;
  [[nodiscard]] const SubwordModel& model() const { return *model_; }

 private:
  class Encoder;
  struct Added {
    AddedToken token;
    std::string spelling;  // For the decoders.
    bool lost_space = false;
  };

  void add_token(AddedToken token);
  [[nodiscard]] bool loses_space(const AddedToken& token) const;
  [[nodiscard]] AlignedText normalized(AlignedText text) const;

  std::vector<Normalizer> normalizers_;
  std::vector<PreTokenizer> pre_tokenizers_;
  std::unique_ptr<SubwordModel> model_;
  PostProcessor post_processor_;
  Decoders decoders_;
  bool cleans_spaces_;
  std::map<int, Added> added_;
  AddedTokenFinder raw_tokens_;
  AddedTokenFinder normalized_tokens_;
};

}  // namespace clearhead
