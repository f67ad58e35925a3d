#include "text/pattern.h"

#include <oniguruma.h>

#include <array>
#include <memory>

#include "base/error.h"

namespace clearhead {
namespace {

constexpr size_t kMaxRegexBytes = 16384;

const OnigUChar* bytes_of(std::string_view text) {
  return reinterpret_cast<const OnigUChar*>(text.data());
}

std::string describe(int code, OnigErrorInfo* info) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  onig_error_code_to_str(message.data(), code, info);
  return reinterpret_cast<const char*>(message.data());
}

std::shared_ptr<OnigRegexType> compile(const std::string& regex) {
  [[maybe_unused]] static const int started = [] {
    OnigEncoding encoding = ONIG_ENCODING_UTF8;
    return onig_initialize(&encoding, 1);
  }();
  if (regex.size() > kMaxRegexBytes) {
    fail(ErrorKind::bad_file, "the tokenizer's regular expression {} is too long", quote(regex));
  }
  OnigRegex compiled = nullptr;
  OnigErrorInfo info{};
  const int code = onig_new(&compiled, bytes_of(regex), bytes_of(regex) + regex.size(),
                            ONIG_OPTION_NONE, ONIG_ENCODING_UTF8, ONIG_SYNTAX_DEFAULT, &info);
  if (code != ONIG_NORMAL) {
    fail(ErrorKind::bad_file, "the tokenizer's regular expression {} is invalid: {}", quote(regex),
         describe(code, &info));
  }
  return {compiled, onig_free};
}

}  // namespace

Pattern regex_pattern(const std::string& regex, Shortcut shortcut) {
  return [compiled = compile(regex), shortcut](std::string_view text,
                                               std::vector<ByteRange>& matches) {
    const auto free_region = [](OnigRegion* owned) { onig_region_free(owned, 1); };
    const std::unique_ptr<OnigRegion, decltype(free_region)> region(onig_region_new(), free_region);
    const OnigUChar* begin = bytes_of(text);
    const OnigUChar* end = begin + text.size();
    for (size_t at = 0; at < text.size();) {
      if (const size_t size = shortcut != nullptr ? shortcut(text.substr(at)) : 0; size > 0) {
        matches.push_back(ByteRange::of(at, at + size));
        at += size;
        continue;
      }
      const int code =
          onig_search(compiled.get(), begin, end, begin + at, end, region.get(), ONIG_OPTION_NONE);
      if (code == ONIG_MISMATCH) return;
      if (code < 0) {
        fail(ErrorKind::too_large, "the tokenizer's regular expression gave up on this text: {}",
             describe(code, nullptr));
      }
      const ByteRange match = ByteRange::of(region->beg[0], region->end[0]);
      if (match.begin < at || match.end < match.begin) return;  // \K can do this.
      // An empty match that touches the match before it does not count.
      if (matches.empty() || matches.back().end != match.end) matches.push_back(match);
      const bool stuck = match.begin == match.end && match.end < text.size();
      at = match.end + (stuck ? decode_utf8(text, match.end).size : 0);
    }
  };
}

Pattern literal_pattern(std::string literal) {
  return [literal = std::move(literal)](std::string_view text, std::vector<ByteRange>& matches) {
    if (literal.empty()) return;
    for (size_t at = text.find(literal); at != std::string_view::npos;
         at = text.find(literal, at + literal.size())) {
      matches.push_back(ByteRange::of(at, at + literal.size()));
    }
  };
}

Pattern char_pattern(bool (*in_class)(char32_t)) {
  return [in_class](std::string_view text, std::vector<ByteRange>& matches) {
    for (size_t at = 0; at < text.size();) {
      const Utf8Char c = decode_utf8(text, at);
      if (in_class(c.code)) matches.push_back(ByteRange::of(at, at + c.size));
      at += c.size;
    }
  };
}

Pattern read_pattern(const Json& json) {
  if (json["Regex"].present()) return regex_pattern(json["Regex"].as_string());
  return literal_pattern(json["String"].as_string());
}

}  // namespace clearhead
