// The stages of a tokenizer.json file, in the order that text passes through them. Each reader
// refuses, by name, a stage that it does not know.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"
#include "text/aligned_text.h"

namespace clearhead {

/// Rewrites the text: lower case, Unicode normal forms and the like.
using Normalizer = std::function<AlignedText(const AlignedText&)>;
std::vector<Normalizer> read_normalizers(const Json& json);
Normalizer read_precompiled(const Json& json);

struct BertNormalizerOptions {
  bool clean = true;  ///< Drops control characters, and makes all white space plain.
  bool space_out_chinese = true;
  bool strip_accents = true;
  bool lower = true;

  bool operator==(const BertNormalizerOptions&) const = default;
};
Normalizer bert_normalizer(BertNormalizerOptions options);

/// Text cut into the words that the subword model sees one at a time.
struct Words {
  AlignedText text;
  std::vector<ByteRange> ranges;
};
using PreTokenizer = std::function<void(Words&)>;
std::vector<PreTokenizer> read_pre_tokenizers(const Json& json);

/// Says where the special tokens go.
struct PostProcessor {
  struct Slot {
    int text = -1;  ///< 0 or 1 for the first or second text; otherwise the special token `id`.
    int id = 0;
    int type = 0;
  };
  std::vector<Slot> single = {{.text = 0}};
  std::vector<Slot> pair = {{.text = 0}, {.text = 1, .type = 1}};
  bool trim_offsets = false;  ///< A token's offsets leave out its spaces.
  bool keep_first_space = false;
};
PostProcessor read_post_processor(const Json& json);
/// Each text between whichever of the two tokens are given.
PostProcessor bracket_each_text(std::optional<int> bos, std::optional<int> eos);
PostProcessor bert_framing(int cls_id, int sep_id);
PostProcessor roberta_framing(int cls_id, int sep_id);

/// Turns a piece back into bytes; `first` says that it opens the text. Working a piece at a time is
/// what lets generation stream.
using Decoder = std::function<void(std::string& piece, bool first)>;
struct Decoders {
  std::vector<Decoder> steps;
  bool byte_level = false;    ///< Each character of a piece stands for a byte.
  bool spaces_trail = false;  ///< A word's last piece holds the space after it.
};
Decoders read_decoders(const Json& json);

/// The stages in `json`, with each Sequence (whose list is under `list_key`) opened out.
std::vector<Json> flatten_stages(const Json& json, std::string_view list_key);

/// The first normaliser or pre-tokeniser of that type in `json`.
std::optional<Json> find_stage(const Json& json, std::string_view type);

/// A stage that no file describes.
inline Json built_in_stage(std::string_view json) { return Json::parse(json, "a built-in stage"); }

/// A short string that a stage inserts into the text.
std::string read_insertion(const Json& json, std::string_view fallback = "");

/// SentencePiece's way to keep spaces: as ▁, with one more in front of the text.
struct Metaspace {
  enum class Prepend { always, first, never };
  explicit Metaspace(const Json& json);

  std::string mark;
  Prepend prepend = Prepend::always;
};

}  // namespace clearhead
