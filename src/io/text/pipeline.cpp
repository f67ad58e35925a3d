#include "text/pipeline.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/system.h"
#include "text/byte_level.h"
#include "text/long_texts.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

constexpr size_t kMaxTextBytes = size_t{1} << 30U;
constexpr double kWorkingBytesPerByte = 48;

/// Unlike a lone letter, a sign or a word of Chinese, which need no space beside them.
bool is_spaced_word(std::string_view text) {
  if (count_chars(text) < 2) return false;
  const char32_t first = decode_utf8(text, 0).code;
  return is_word_char(first) && display_width(first) == 1;
}

}  // namespace

TextPipeline::Parts TextPipeline::Parts::read(const Json& json) {
  Parts parts;
  parts.normalizers = read_normalizers(json["normalizer"]);
  parts.pre_tokenizers = read_pre_tokenizers(json["pre_tokenizer"]);
  parts.model = read_subword_model(json["model"]);
  parts.post_processor = read_post_processor(json["post_processor"]);
  parts.decoders = read_decoders(json["decoder"]);
  for (const Json& token : json["added_tokens"].items()) {
    parts.added_tokens.push_back(read_added_token(token));
    parts.added_tokens.back().id = token["id"].as_int(0, Vocabulary::kMaxId);
  }
  return parts;
}

/// The state of one call to `encode`.
class TextPipeline::Encoder {
 public:
  Encoder(const TextPipeline& pipeline, std::string_view text) : pipeline_(pipeline), text_(text) {}

  Encoding run() && {
    for (const auto& raw : pipeline_.raw_tokens_.split(text_)) {
      if (raw.id != AddedTokenFinder::kPlainText) {
        emit(raw.id, raw.bytes, raw.bytes.in(text_));
        continue;
      }
      const AlignedText text = pipeline_.normalized({text_, raw.bytes});
      for (const auto& segment : pipeline_.normalized_tokens_.split(text.str())) {
        if (segment.id == AddedTokenFinder::kPlainText) {
          encode_plain(text, segment.bytes);
        } else {
          emit(segment.id, text.origin(segment.bytes), segment.bytes.in(text.str()));
        }
      }
    }
    return std::move(tokens_);
  }

 private:
  void encode_plain(const AlignedText& text, ByteRange part) {
    Words words;
    words.text.append(text, part);
    words.ranges = {words.text.all()};
    for (const PreTokenizer& step : pipeline_.pre_tokenizers_) {
      step(words);
      words.text.require_modest_growth(part.end - part.begin);
    }
    std::unordered_map<std::string_view, std::vector<Subword>> seen;  // Most words come again.
    for (const ByteRange range : words.ranges) {
      const std::string_view word = range.in(words.text.str());
      const auto [entry, is_new] = seen.try_emplace(word);
      if (is_new) entry->second = pipeline_.model_->encode(word);
      for (const Subword& piece : entry->second) {
        const ByteRange bytes{range.begin + piece.bytes.begin, range.begin + piece.bytes.end};
        emit(piece.id, words.text.origin(bytes), piece.bytes.in(word));
        tokens_.back().opens_word = &piece == entry->second.data();
      }
    }
  }

  void emit(int id, ByteRange origin, std::string_view piece) {
    if (pipeline_.post_processor_.trim_offsets) origin = without_spaces(origin, piece);
    tokens_.push_back({.id = id, .bytes = origin, .opens_word = true});
  }

  [[nodiscard]] ByteRange without_spaces(ByteRange origin, std::string_view piece) const {
    size_t leading = 0;
    size_t trailing = 0;
    bool in_lead = true;
    for (size_t at = 0; at < piece.size(); at += decode_utf8(piece, at).size) {
      const char32_t code = decode_utf8(piece, at).code;
      const bool space = code == byte_to_char(' ') || is_white_space(code);
      in_lead = in_lead && space;
      leading += in_lead ? 1 : 0;
      trailing = space ? trailing + 1 : 0;
    }
    const bool opens = tokens_.empty() || origin.begin == 0;
    if (opens && leading == 1 && pipeline_.post_processor_.keep_first_space) leading = 0;
    for (; leading > 0 && origin.begin < origin.end; --leading) {
      origin.begin += static_cast<uint32_t>(decode_utf8(text_, origin.begin).size);
    }
    for (; trailing > 0 && origin.begin < origin.end; --trailing) {
      origin.end = static_cast<uint32_t>(previous_char(text_, origin.end));
    }
    return origin;
  }

  const TextPipeline& pipeline_;
  std::string_view text_;
  Encoding tokens_;
};

std::vector<int> ids_of(const Encoding& encoding) {
  std::vector<int> ids(encoding.size());
  std::ranges::transform(encoding, ids.begin(), &EncodedToken::id);
  return ids;
}

TextPipeline::TextPipeline(Parts parts)
    : normalizers_(std::move(parts.normalizers)),
      pre_tokenizers_(std::move(parts.pre_tokenizers)),
      model_(std::move(parts.model)),
      post_processor_(std::move(parts.post_processor)),
      decoders_(std::move(parts.decoders)),
      cleans_spaces_(parts.cleans_spaces) {
  for (AddedToken& token : parts.added_tokens) add_token(std::move(token));
  for (auto& [id, added] : added_) added.lost_space = loses_space(added.token);
}

void TextPipeline::add_token(AddedToken token) {
  Added& added = added_[token.id] = {token};
  if (token.normalized)
    token.content = normalized({token.content, ByteRange::of(0, token.content.size())}).str();
  // An added token is plain text, unless it is also a piece that the subword model may give.
  const bool is_text = decoders_.byte_level && !model_->vocabulary().find(added.token.content);
  added.spelling = is_text ? bytes_to_chars(token.content) : token.content;
  (token.normalized ? normalized_tokens_ : raw_tokens_).add(std::move(token));
}

/// Whether the token is a word whose space leaves no trace in the ids, so that decoding must put
/// it back.
bool TextPipeline::loses_space(const AddedToken& token) const {
  if (token.special || (token.strip_right && !token.strip_left) || !is_spaced_word(token.content) ||
      model_->vocabulary().find(token.content)) {
    return false;
  }
  try {
    const std::string twice = token.content + " " + token.content;
    return ids_of(Encoder(*this, twice).run()) == std::vector{token.id, token.id} &&
           !bytes(token.id, false).starts_with(' ');
  } catch (const Error&) {
    return false;  // The vocabulary has no space.
  }
}

AlignedText TextPipeline::normalized(AlignedText text) const {
  const size_t original_size = text.size();
  for (const Normalizer& step : normalizers_) {
    text = step(text);
    text.require_modest_growth(original_size);
  }
  return text;
}

Encoding TextPipeline::encode(std::string_view text, const std::function<void()>& heartbeat) const {
  if (text.size() > kMaxTextBytes) fail(ErrorKind::too_large, "the text is over 1 GB; split it");
  require_utf8(text, "the text");
  return encode_in_parts(text, model_->scores_whole_words(), [&](std::string_view part) {
    if (heartbeat) heartbeat();
    require_memory(kWorkingBytesPerByte * static_cast<double>(part.size()), "tokenizing this text",
                   "split it");
    return Encoder(*this, part).run();
  });
}

Encoding TextPipeline::frame(const Encoding& first, const Encoding* second) const {
  Encoding framed;
  framed.reserve(first.size() + (second != nullptr ? second->size() : 0) +
                 post_processor_.pair.size());
  for (const auto& slot : second != nullptr ? post_processor_.pair : post_processor_.single) {
    if (slot.text < 0) {
      framed.push_back({.id = slot.id, .text = -1, .type = slot.type});
      continue;
    }
    for (const EncodedToken& token : slot.text == 1 && second != nullptr ? *second : first) {
      framed.push_back({token.id, token.bytes, slot.text, slot.type});
    }
  }
  return framed;
}

int TextPipeline::frame_size(bool pair) const {
  return static_cast<int>(pair ? post_processor_.pair.size() - 2
                               : post_processor_.single.size() - 1);
}

std::string TextPipeline::decode(std::span<const int> ids, bool skip_special) const {
  std::string text;
  bool first = true;
  for (const int id : ids) {
    if (skip_special && is_special(id)) continue;
    text += bytes(id, first);
    first = false;
  }
  return cleaner().finish(replace_invalid_utf8(text));
}

std::string TextPipeline::bytes(int id, bool first) const {
  const auto added = added_.find(id);
  std::string text = added != added_.end() ? added->second.spelling : piece(id);
  if (text.empty()) return text;
  for (const Decoder& step : decoders_.steps) step(text, first);
  if (added == added_.end() || !added->second.lost_space) return text;
  if (decoders_.spaces_trail) return text + " ";
  return first ? text : " " + text;
}

std::string TextPipeline::label(int id) const {
  if (piece(id).empty()) return fmt::format("<{}>", id);
  if (is_special(id) || model_->marks_continuations()) return piece(id);
  return escape_invalid_utf8(bytes(id, false));
}

std::string TextPipeline::piece(int id) const {
  if (const auto added = added_.find(id); added != added_.end()) return added->second.token.content;
  return id >= 0 && id < model_->vocabulary().size() ? model_->vocabulary().piece(id) : "";
}

std::optional<int> TextPipeline::find(std::string_view piece) const {
  for (const auto& [id, added] : added_) {
    if (added.token.content == piece) return id;
  }
  return model_->vocabulary().find(piece);
}

bool TextPipeline::is_special(int id) const {
  const auto added = added_.find(id);
  return added != added_.end() && added->second.token.special;
}

int TextPipeline::size() const {
  return std::max(model_->vocabulary().size(), added_.empty() ? 0 : added_.rbegin()->first + 1);
}

}  // namespace clearhead
