#include "text/long_texts.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/system.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

/// A cut may change the tokens within this many bytes of it.
constexpr size_t kMargin = 2048;

size_t char_start(std::string_view text, size_t at) {
  if (at >= text.size()) return text.size();
  return is_continuation_byte(text[at]) ? previous_char(text, at) : at;
}

/// Some tokens swallow white space, however much of it there is.
bool is_blank(std::string_view text, size_t begin, size_t end) {
  end = char_start(text, end);
  return skip_white_space(text.substr(0, end), char_start(text, begin)) >= end;
}

/// The index of the first token that begins at `at` or later.
size_t token_from(const Encoding& tokens, size_t at) {
  const auto is_past = [at](const EncodedToken& token) { return token.bytes.begin >= at; };
  return std::ranges::find_if(tokens, is_past) - tokens.begin();
}

std::span<const EncodedToken> tokens_in(const Encoding& tokens, size_t begin, size_t end) {
  const size_t first = token_from(tokens, begin);
  return std::span(tokens).subspan(first, token_from(tokens, end) - first);
}

bool same_token(const EncodedToken& a, const EncodedToken& b) {
  return a.id == b.id && a.opens_word == b.opens_word && a.bytes.begin == b.bytes.begin;
}

/// Bytes [begin, end) repeat with that period.
struct Repetition {
  size_t begin;
  size_t end;
  size_t period;
};

/// The one that covers the margin after `at`, such as a run of one letter.
std::optional<Repetition> find_repetition(std::string_view text, size_t at) {
  constexpr size_t kMaxPeriod = 256;
  for (size_t period = 1; period <= kMaxPeriod; ++period) {
    const auto repeats = [&](size_t from, size_t size) {
      return from + period + size <= text.size() &&
             text.substr(from, size) == text.substr(from + period, size);
    };
    if (!repeats(at, kMargin)) continue;
    size_t begin = at;
    size_t end = at;
    for (const size_t step : {kMargin, size_t{1}}) {
      while (begin >= step && repeats(begin - step, step)) begin -= step;
      while (repeats(end, step)) end += step;
    }
    return Repetition{begin, end + period, period};
  }
  return std::nullopt;
}

/// The state of one call to `take_excerpt`.
class ExcerptFinder {
 public:
  ExcerptFinder(std::string_view text, size_t tokens, bool from_end, bool whole_words,
                Encode encode)
      : text_(text),
        wanted_(tokens),
        most_bytes_(128 * kMargin + 16 * tokens),
        from_end_(from_end),
        whole_words_(whole_words),
        encode_(encode) {}

  Excerpt find() && {
    constexpr size_t kMostTakenWhole = 4'000'000;
    const std::string_view original = text_;
    for (size_t size = 2 * kMargin + 8 * wanted_;; size = std::min(4 * size, most_bytes_)) {
      if (size >= text_.size()) return {std::string(text_), tokens_removed_};
      const std::string_view part = window(size);
      const Encoding tokens = encode_(part);
      if (is_settled(part, tokens)) {
        const double density = static_cast<double>(tokens.size()) / part.size();
        const size_t unread = original.size() - bytes_removed_ - part.size();
        return {std::string(part), tokens_removed_ + density * static_cast<double>(unread)};
      }
      if (bytes_removed_ == 0 && shorten_repetition(size)) continue;
      if (size == most_bytes_) break;
    }
    if (original.size() <= kMostTakenWhole) return {std::string(original)};
    fail(ErrorKind::too_large,
         "the text has {}, and cannot be cut, as it {} with hundreds of kilobytes that have no "
         "break between tokens; shorten it, or split it",
         format_bytes(static_cast<double>(original.size())), from_end_ ? "ends" : "starts");
  }

 private:
  [[nodiscard]] std::string_view window(size_t size) const {
    return from_end_ ? text_.substr(char_start(text_, text_.size() - size))
                     : text_.substr(0, char_start(text_, size));
  }

  [[nodiscard]] std::span<const EncodedToken> kept(const Encoding& tokens) const {
    const size_t count = std::min(wanted_, tokens.size());
    return from_end_ ? std::span(tokens).last(count) : std::span(tokens).first(count);
  }

  /// Whether the wanted tokens are clear of the cut, and stay the same as it moves.
  [[nodiscard]] bool is_settled(std::string_view part, const Encoding& tokens) const {
    if (tokens.size() <= wanted_) return false;
    const EncodedToken& spare = tokens[from_end_ ? tokens.size() - 1 - wanted_ : wanted_];
    const size_t begin = from_end_ ? kMargin / 2 : spare.bytes.begin;
    const size_t end = from_end_ ? spare.bytes.end : part.size() - kMargin / 2;
    if (begin >= end || is_blank(part, begin, end)) return false;
    const auto between = tokens_in(tokens, std::max<size_t>(begin, tokens[0].bytes.begin + 1), end);
    const bool has_words = std::ranges::any_of(between, &EncodedToken::opens_word);
    // A word may go on past characters that the normaliser deletes.
    const size_t edge = from_end_ ? begin : end - kMargin / 2;
    if (!has_words && tokens_in(tokens, edge, edge + kMargin / 2).empty()) return false;
    // Where words are short, moving the cut once shows up digits that are taken in threes. In one
    // long word it must pass a true end of a token.
    for (int moves = has_words ? 1 : 16; moves > 0; --moves) {
      part = from_end_ ? part.substr(decode_utf8(part, 0).size)
                       : part.substr(0, previous_char(part, part.size()));
      const Encoding other = encode_(part);
      if (!std::ranges::equal(kept(tokens), kept(other), {}, &EncodedToken::id, &EncodedToken::id))
        return false;
    }
    return true;
  }

  struct Cycle {
    size_t bytes;
    size_t tokens;
  };

  /// How the tokens of a repetition come round, once they are clear of its start.
  [[nodiscard]] std::optional<Cycle> find_cycle(const Repetition& run) const {
    const size_t begin = char_start(text_, run.begin - std::min(run.begin, kMargin));
    const Encoding all = encode_(text_.substr(begin, char_start(text_, begin + kSample) - begin));
    const auto tokens = tokens_in(all, 2 * kMargin, kSample - kMargin);
    if (tokens.empty()) return Cycle{run.period, 0};  // It is one unknown word, or white space.
    for (size_t count = 1; !whole_words_ && 2 * count <= tokens.size(); ++count) {
      const size_t bytes = tokens[count].bytes.begin - tokens[0].bytes.begin;
      const auto recurs = [bytes](const EncodedToken& a, EncodedToken b) {
        b.bytes.begin -= static_cast<uint32_t>(bytes);
        return same_token(a, b);
      };
      if (bytes > 0 && bytes % run.period == 0 &&
          std::ranges::equal(tokens.first(tokens.size() - count), tokens.subspan(count), recurs)) {
        return Cycle{bytes, count};
      }
    }
    return std::nullopt;
  }

  /// The last token of "aaa…a" depends on the run's length, and in WordPiece the whole run is one
  /// token. Taking out whole cycles of its tokens changes none of the others.
  bool shorten_repetition(size_t cut) {
    const auto run = find_repetition(text_, from_end_ ? text_.size() - cut : cut - kMargin);
    const auto cycle = run && run->end - run->begin > kSample ? find_cycle(*run) : std::nullopt;
    if (!cycle) return false;
    const size_t stays = kSample + (cycle->tokens > 0 ? wanted_ * cycle->bytes / cycle->tokens : 0);
    const size_t length = run->end - run->begin;
    if (length < stays + cycle->bytes || stays > most_bytes_) return false;
    const size_t cycles = (length - stays) / cycle->bytes;
    bytes_removed_ = cycles * cycle->bytes;
    tokens_removed_ = static_cast<double>(cycles * cycle->tokens);
    // No window reaches further than this copy does.
    const size_t gap = char_start(text_, run->begin + kMargin);
    const size_t reach = most_bytes_ + kMargin;
    const size_t begin = from_end_ ? char_start(text_, gap - std::min(gap, reach)) : 0;
    const size_t resume = gap + bytes_removed_;
    const size_t end = from_end_ ? text_.size() : char_start(text_, resume + reach);
    shortened_.append(text_.substr(begin, gap - begin)).append(text_.substr(resume, end - resume));
    text_ = shortened_;
    return true;
  }

  static constexpr size_t kSample = 8 * kMargin;

  std::string_view text_;
  size_t wanted_;
  size_t most_bytes_;
  bool from_end_;
  bool whole_words_;
  Encode encode_;
  std::string shortened_;
  size_t bytes_removed_ = 0;
  double tokens_removed_ = 0;
};

}  // namespace

Encoding encode_in_parts(std::string_view text, bool whole_words, Encode encode) {
  constexpr size_t kPartBytes = size_t{1} << 19U;
  if (text.size() <= 4 * kPartBytes) return encode(text);
  require_memory(sizeof(EncodedToken) * static_cast<double>(text.size()), "tokenizing this text",
                 "split it");
  const auto encode_part = [&](size_t begin, size_t end) {
    Encoding part = encode(text.substr(begin, end - begin));
    for (EncodedToken& token : part)
      token.bytes = ByteRange::of(begin + token.bytes.begin, begin + token.bytes.end);
    return part;
  };
  Encoding tokens;
  tokens.reserve(text.size() / 3);
  size_t begin = 0;
  size_t seam = 0;  // `tokens` has those that begin before it, and `part` goes on from there.
  size_t end = char_start(text, kPartBytes);
  Encoding part = encode_part(begin, end);
  while (end < text.size()) {
    // The next part starts where a token does, so that a run of one letter keeps its step.
    const size_t from = end - 2 * kMargin;
    const size_t to = end - kMargin;
    const auto lead_in = tokens_in(part, from - 2 * kMargin, from - kMargin);
    const auto shared = tokens_in(part, from, to);
    if (!lead_in.empty() && !shared.empty() && !is_blank(text, from, to) &&
        (!whole_words || std::ranges::any_of(shared, &EncodedToken::opens_word))) {
      const size_t next_begin = lead_in.front().bytes.begin;
      const size_t next_end = char_start(text, end + kPartBytes);
      Encoding next = encode_part(next_begin, next_end);
      if (std::ranges::equal(shared, tokens_in(next, from, to), same_token)) {
        const auto settled = tokens_in(part, seam, from);
        tokens.insert(tokens.end(), settled.begin(), settled.end());
        part = std::move(next);
        begin = next_begin;
        seam = from;
        end = next_end;
        continue;
      }
    }
    end = char_start(text, end + (end - begin));
    part = encode_part(begin, end);
  }
  const auto rest = std::span(part).subspan(token_from(part, seam));
  tokens.insert(tokens.end(), rest.begin(), rest.end());
  return tokens;
}

Excerpt take_excerpt(std::string_view text, size_t tokens, bool from_end, bool whole_words,
                     Encode encode) {
  return ExcerptFinder(text, tokens, from_end, whole_words, encode).find();
}

}  // namespace clearhead
