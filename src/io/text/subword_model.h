#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "text/aligned_text.h"
#include "text/vocabulary.h"

namespace clearhead {

struct Subword {
  int id;
  ByteRange bytes;  ///< In the word.
};

/// Cuts one word into pieces of the vocabulary.
class SubwordModel {
 public:
  explicit SubwordModel(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}
  virtual ~SubwordModel() = default;

  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] virtual std::vector<Subword> encode(std::string_view word) const = 0;
  /// Whether pieces show in themselves, as ##ing does, that they go on with a word.
  [[nodiscard]] virtual bool marks_continuations() const { return false; }
  /// Whether a word's pieces can depend on text that is any distance away in the word.
  [[nodiscard]] virtual bool scores_whole_words() const { return false; }
  /// Names the piece for the unknown, in the models that take it by name.
  virtual void use_unknown(std::string_view /*piece*/) {}

 protected:
  /// Appends <0xAB> pieces for that part of the word; false if the vocabulary lacks one.
  bool spell_in_bytes(std::string_view word, ByteRange part, std::vector<Subword>& out) const;
  /// <0xAB>.
  static std::string byte_piece(char byte);
  /// A vocabulary may go without a token for the unknown, until some `text` needs it.
  static int require_unknown(std::optional<int> unknown, std::string_view text);

 private:
  Vocabulary vocabulary_;
};

/// From the "model" of a tokenizer.json.
std::string subword_model_type(const Json& json);
std::unique_ptr<SubwordModel> read_subword_model(const Json& json);
std::unique_ptr<SubwordModel> read_bpe(const Json& json);
std::unique_ptr<SubwordModel> read_unigram(const Json& json);
/// The same, but without the error that `tokenizers` makes when it parses a score.
std::unique_ptr<SubwordModel> read_exact_unigram(const Json& json);
std::unique_ptr<SubwordModel> read_word_level(const Json& json);
std::unique_ptr<SubwordModel> read_word_piece(const Json& json);

/// From the "vocab" and the "merges" alone, with every option off.
std::unique_ptr<SubwordModel> make_bpe(const Json& vocab, const Json& merges);
/// With `whole_words_first`, a word that is a piece is not merged.
std::unique_ptr<SubwordModel> make_bpe(Vocabulary pieces, const Json& merges,
                                       bool whole_words_first);
/// SentencePiece's BPE: any two pieces that spell a third may merge, the best scored first.
std::unique_ptr<SubwordModel> make_scored_bpe(Vocabulary pieces, const std::vector<float>& scores);

struct WordPieceOptions {
  std::string unknown = "[UNK]";
  std::string prefix = "##";
  int max_chars = 100;  ///< A longer word is unknown.
};
std::unique_ptr<SubwordModel> make_word_piece(Vocabulary pieces, const WordPieceOptions& options);

}  // namespace clearhead
