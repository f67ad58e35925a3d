#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "text/added_tokens.h"
#include "text/stages.h"
#include "text/subword_model.h"

namespace clearhead {

struct EncodedToken {
  int id = 0;
  ByteRange bytes;  ///< In the text that it came from.
  int text = 0;     ///< Which of a pair of texts; −1 for a special token that was put in.
  int type = 0;     ///< BERT's segment.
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
    std::vector<Decoder> decoders;
    std::vector<AddedToken> added_tokens;
  };

  explicit TextPipeline(Parts parts);
  /// From the content of a tokenizer.json. Its padding and truncation are the caller's business.
  explicit TextPipeline(const Json& json);

  /// With no special tokens put in.
  [[nodiscard]] Encoding encode(std::string_view text) const;
  /// Puts the special tokens around one text, or two.
  [[nodiscard]] Encoding frame(const Encoding& first, const Encoding* second = nullptr) const;
  /// How many tokens `frame` adds.
  [[nodiscard]] int frame_size(bool pair) const;

  [[nodiscard]] std::string decode(std::span<const int> ids, bool skip_special = false) const;
  /// One token's share of the text, which may be part of a character. `first` opens the text.
  [[nodiscard]] std::string bytes(int id, bool first) const;
  /// The token as people should see it: valid UTF-8, with stray bytes as \xE6.
  [[nodiscard]] std::string label(int id) const;
  /// As the vocabulary spells it. Empty for an id that a model has and its tokenizer lacks.
  [[nodiscard]] std::string piece(int id) const;

  [[nodiscard]] std::optional<int> find(std::string_view piece) const;
  [[nodiscard]] bool is_special(int id) const;
  /// One more than the largest id.
  [[nodiscard]] int size() const;

 private:
  class Encoder;
  void add_token(AddedToken token);
  [[nodiscard]] AlignedText normalized(AlignedText text) const;

  std::vector<Normalizer> normalizers_;
  std::vector<PreTokenizer> pre_tokenizers_;
  std::unique_ptr<SubwordModel> model_;
  PostProcessor post_processor_;
  std::vector<Decoder> decoders_;
  std::map<int, AddedToken> added_;
  AddedTokenFinder raw_tokens_;
  AddedTokenFinder normalized_tokens_;
};

}  // namespace clearhead
