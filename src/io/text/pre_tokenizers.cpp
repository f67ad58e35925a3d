#include <algorithm>

#include "text/byte_level.h"
#include "text/gpt2_pattern.h"
#include "text/pattern.h"
#include "text/stages.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

/// What becomes of the delimiters that a pattern finds.
enum class Delimiter { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Delimiter read_delimiter(const Json& json) {
  const std::string name = json.string_or("Isolated");
  if (name == "Removed") return Delimiter::removed;
  if (name == "Isolated") return Delimiter::isolated;
  if (name == "MergedWithPrevious") return Delimiter::merged_with_previous;
  if (name == "MergedWithNext") return Delimiter::merged_with_next;
  if (name == "Contiguous") return Delimiter::contiguous;
  json.unsupported();
}

bool joins(Delimiter rule, bool previous_is_delimiter, bool is_delimiter) {
  switch (rule) {
    case Delimiter::merged_with_previous: return is_delimiter && !previous_is_delimiter;
    case Delimiter::merged_with_next: return previous_is_delimiter && !is_delimiter;
    case Delimiter::contiguous: return is_delimiter == previous_is_delimiter;
    default: return false;
  }
}

PreTokenizer split_on(Pattern pattern, Delimiter rule, bool invert = false) {
  return [pattern = std::move(pattern), rule, invert](Words& words) {
    std::vector<ByteRange> parts;
    std::vector<ByteRange> matches;
    for (const ByteRange word : words.ranges) {
      uint32_t done = word.begin;
      bool previous = false;
      const size_t first_part = parts.size();
      const auto take_until = [&](uint32_t end, bool is_delimiter) {
        if (parts.size() > first_part && joins(rule, previous, is_delimiter)) {
          parts.back().end = end;
        } else if (!is_delimiter || rule != Delimiter::removed) {
          parts.push_back({done, end});
        }
        previous = is_delimiter;
        done = end;
      };
      matches.clear();
      pattern(word.in(words.text.str()), matches);
      for (const ByteRange match : matches) {
        if (word.begin + match.begin > done) take_until(word.begin + match.begin, invert);
        take_until(word.begin + match.end, !invert);
      }
      if (word.end > done) take_until(word.end, invert);
    }
    std::erase_if(parts, [](ByteRange part) { return part.begin == part.end; });
    words.ranges = std::move(parts);
  };
}

/// Replaces each word by what rewrite(text, word, out) appends.
template <typename Rewrite>
PreTokenizer rewrite_words(Rewrite rewrite) {
  return [rewrite](Words& words) {
    AlignedText out;
    out.reserve(words.text.size() * 3 / 2);
    for (ByteRange& word : words.ranges) {
      const size_t begin = out.size();
      rewrite(words.text, word, out);
      word = ByteRange::of(begin, out.size());
    }
    words.text = std::move(out);
    std::erase_if(words.ranges, [](ByteRange word) { return word.begin == word.end; });
  };
}

ByteRange byte_at(uint32_t at) { return {at, at + 1}; }

std::vector<PreTokenizer> byte_level(const Json& json) {
  std::vector<PreTokenizer> steps;
  if (json["add_prefix_space"].bool_or(true)) {
    steps.push_back(rewrite_words([](const AlignedText& text, ByteRange word, AlignedText& out) {
      if (text.str()[word.begin] != ' ') out.append(" ", text.origin(byte_at(word.begin)));
      out.append(text, word);
    }));
  }
  if (json["use_regex"].bool_or(true)) {
    steps.push_back(split_on(gpt2_pattern(), Delimiter::isolated));
  }
  steps.push_back(rewrite_words([](const AlignedText& text, ByteRange word, AlignedText& out) {
    for (uint32_t at = word.begin; at < word.end; ++at) {
      out.append(byte_to_char(text.str()[at]), text.origin(byte_at(at)));
    }
  }));
  return steps;
}

std::vector<PreTokenizer> metaspace(const Json& json) {
  const Metaspace meta(json);
  std::vector<PreTokenizer> steps = {
      rewrite_words([meta](const AlignedText& text, ByteRange word, AlignedText& out) {
        const std::string_view bytes = word.in(text.str());
        const ByteRange start = text.origin(byte_at(word.begin));
        const bool wanted = meta.prepend == Metaspace::Prepend::always ||
                            (meta.prepend == Metaspace::Prepend::first && start.begin == 0);
        if (wanted && !bytes.starts_with(' ') && !bytes.starts_with(meta.mark)) {
          out.append(meta.mark, start);
        }
        for (uint32_t at = word.begin; at < word.end; ++at) {
          const std::string_view byte = byte_at(at).in(text.str());
          out.append(byte == " " ? meta.mark : byte, text.origin(byte_at(at)));
        }
      })};
  if (json["split"].bool_or(true)) {
    steps.push_back(split_on(literal_pattern(meta.mark), Delimiter::merged_with_next));
  }
  return steps;
}

std::vector<PreTokenizer> read_steps(const Json& json) {
  const std::string& type = json["type"].as_string();
  const PreTokenizer at_spaces = split_on(char_pattern(is_white_space), Delimiter::removed);
  if (type == "ByteLevel") return byte_level(json);
  if (type == "Metaspace") return metaspace(json);
  if (type == "WhitespaceSplit") return {at_spaces};
  if (type == "Whitespace") {
    return {at_spaces, split_on(char_pattern(is_word_char), Delimiter::contiguous)};
  }
  if (type == "BertPreTokenizer") {
    return {at_spaces, split_on(char_pattern(is_punctuation), Delimiter::isolated)};
  }
  if (type == "Punctuation") {
    return {split_on(char_pattern(is_punctuation), read_delimiter(json["behavior"]))};
  }
  if (type == "Digits") {
    const bool individual = json["individual_digits"].bool_or(false);
    return {split_on(char_pattern(is_numeric),
                     individual ? Delimiter::isolated : Delimiter::contiguous)};
  }
  if (type == "Split") {
    return {split_on(read_pattern(json["pattern"]), read_delimiter(json["behavior"]),
                     json["invert"].bool_or(false))};
  }
  json["type"].unsupported();
}

}  // namespace

std::vector<PreTokenizer> read_pre_tokenizers(const Json& json) {
  std::vector<PreTokenizer> steps;
  for (const Json& stage : flatten_stages(json, "pretokenizers")) {
    for (PreTokenizer& step : read_steps(stage)) steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace clearhead
