#include "jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/string_util.h"
#include "base/utf8.h"
#include "jinja/errors.h"
#include "jinja/python_string.h"

namespace clearhead::jinja {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_start(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_one_of(char c, std::string_view set) { return set.find(c) != kNotFound; }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    while (at_ < source_.size()) {
      size_t tag = source_.find('{', at_);
      while (tag != kNotFound && !is_one_of(char_at(tag + 1), "{%#")) {
        tag = source_.find('{', tag + 1);
      }
      read_text(std::min(tag, source_.size()));
      if (tag != kNotFound) read_tag();
    }
    emit(TokenKind::end, "");
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] char char_at(size_t at) const { return at < source_.size() ? source_[at] : '\0'; }
  [[nodiscard]] std::string_view rest() const { return source_.substr(at_); }
  [[nodiscard]] size_t after_spaces(size_t at) const {
    return source_.size() - strip_left(source_.substr(at)).size();
  }
  /// Where the content of the tag that opens at `tag` starts.
  [[nodiscard]] size_t after_opener(size_t tag) const {
    return tag + (is_one_of(char_at(tag + 2), "+-") ? 3 : 2);
  }

  void move_to(size_t at) {
    for (; at_ < at; ++at_) line_ += source_[at_] == '\n' ? 1 : 0;
  }
  void emit(TokenKind kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), line_});
  }
  [[noreturn]] void malformed(std::string_view message) const {
    fail_at(line_, ErrorKind::bad_file, message);
  }

  /// The text up to `tag`, less the white space that the tag takes from it.
  void read_text(size_t tag) {
    std::string_view text = source_.substr(at_, tag - at_);
    if (char_at(tag + 2) == '-') {
      text = strip_right(text);
    } else if (char_at(tag + 2) != '+' && is_one_of(char_at(tag + 1), "%#")) {
      const size_t last_line = text.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && strip_left(text.substr(last_line)).empty()) {
        text = text.substr(0, last_line);
      }
    }
    if (!text.empty()) emit(TokenKind::text, text);
    move_to(tag);
  }

  /// If `closer` stands at `at`, where the text resumes after it and the white space it takes.
  [[nodiscard]] size_t after_closer(size_t at, std::string_view closer) const {
    const bool trims_line = closer != "}}";
    const char sign = char_at(at);
    const bool is_signed = sign == '-' || (sign == '+' && trims_line);
    if (!source_.substr(at + (is_signed ? 1 : 0)).starts_with(closer)) return kNotFound;
    if (is_signed) return sign == '-' ? after_spaces(at + 3) : at + 3;
    return at + (trims_line && char_at(at + 2) == '\n' ? 3 : 2);
  }

  /// If the tag at `tag` is a block that starts with `word`, where the next thing in it is.
  [[nodiscard]] size_t after_word(size_t tag, std::string_view word) const {
    const size_t at = after_spaces(after_opener(tag));
    if (char_at(tag + 1) != '%' || !source_.substr(at).starts_with(word)) return kNotFound;
    return after_spaces(at + word.size());
  }

  void read_tag() {
    const char kind = source_[at_ + 1];
    if (kind == '#') return skip_comment();
    if (read_raw()) return;
    emit(kind == '{' ? TokenKind::open_output : TokenKind::open_block, rest().substr(0, 2));
    const std::string_view closer = kind == '{' ? "}}" : "%}";
    for (move_to(after_opener(at_));; read_token()) {
      move_to(after_spaces(at_));
      if (at_ == source_.size()) malformed(fmt::format("a tag lacks its {}", closer));
      // The }} that ends two dicts does not end the tag.
      const size_t next = open_braces_ == 0 ? after_closer(at_, closer) : kNotFound;
      if (next == kNotFound) continue;
      emit(TokenKind::close, closer);
      return move_to(next);
    }
  }

  void skip_comment() {
    const size_t start = after_opener(at_);
    const size_t end = source_.find("#}", start);
    if (end == kNotFound) malformed("a comment lacks its #}");
    const bool is_signed = end > start && is_one_of(source_[end - 1], "+-");
    move_to(after_closer(end - (is_signed ? 1 : 0), "#}"));
  }

  bool read_raw() {
    const size_t closer = after_word(at_, "raw");
    if (closer == kNotFound || char_at(closer) == '+') return false;
    const size_t start = after_closer(closer, "%}");
    if (start == kNotFound) return false;
    move_to(char_at(closer) == '-' ? start : closer + 2);  // This tag alone keeps its newline.
    for (size_t tag = source_.find("{%", at_); tag != kNotFound;
         tag = source_.find("{%", tag + 1)) {
      const size_t end = after_word(tag, "endraw");
      if (end == kNotFound || after_closer(end, "%}") == kNotFound) continue;
      read_text(tag);
      move_to(after_closer(end, "%}"));
      return true;
    }
    malformed("\"raw\" lacks its \"endraw\"");
  }

  void read_token() {
    const char c = source_[at_];
    if (is_digit(c)) return read_number();
    if (is_name_start(c)) return read_name();
    if (c == '"' || c == '\'') return read_string();
    const std::string_view character = rest().substr(0, decode_utf8(source_, at_).size);
    if (character.size() > 1) refuse_at(line_, quote(character) + " outside a string");
    size_t size = is_one_of(c, "+-*/%~()[]{}<>=.:|,") ? 1 : 0;
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (rest().starts_with(pair)) size = 2;
    }
    if (size == 0 || (c == '}' && open_braces_ == 0)) malformed("unexpected " + quote(character));
    if (c == '{') ++open_braces_;
    if (c == '}') --open_braces_;
    emit(TokenKind::symbol, rest().substr(0, size));
    at_ += size;
  }

  void read_name() {
    size_t end = at_;
    while (is_name_start(char_at(end)) || is_digit(char_at(end))) ++end;
    if (end - at_ > kMaxNameBytes) {
      fail_at(line_, ErrorKind::too_large,
              fmt::format("a name is longer than {} characters", kMaxNameBytes));
    }
    emit(TokenKind::name, rest().substr(0, end - at_));
    at_ = end;
  }

  [[nodiscard]] size_t after_digits(size_t at) const {
    while (is_digit(char_at(at)) || (char_at(at) == '_' && is_digit(char_at(at + 1)))) ++at;
    return at;
  }

  void read_number() {
    if (source_[at_] == '0' && is_one_of(char_at(at_ + 1), "bBoOxX")) {
      refuse_at(line_, "numbers that start with " + quote(rest().substr(0, 2)));
    }
    const size_t whole_end = after_digits(at_);
    size_t end = whole_end;
    if (source_[at_ - 1] != '.') {  // rows.0.1 is two subscripts.
      if (char_at(end) == '.' && is_digit(char_at(end + 1))) end = after_digits(end + 1);
      const size_t exponent = end + (is_one_of(char_at(end + 1), "+-") ? 2 : 1);
      if (is_one_of(char_at(end), "eE") && is_digit(char_at(exponent))) {
        end = after_digits(exponent);
      }
    }
    const std::string digits = replace_all(rest().substr(0, end - at_), "_", "");
    if (end == whole_end && digits[0] == '0' && digits.find_first_not_of('0') != kNotFound) {
      malformed("an integer starts with a zero");
    }
    emit(end == whole_end ? TokenKind::integer : TokenKind::real, digits);
    at_ = end;
  }

  void read_string() {
    std::string text;
    size_t at = at_ + 1;
    while (char_at(at) != source_[at_]) {
      if (at + 1 >= source_.size()) malformed("a string lacks its closing quote");
      if (source_[at] == '\\') {
        at = read_escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    emit(TokenKind::string, text);
    move_to(at + 1);
  }

  /// Appends what the escape whose letter is at `at` stands for, and returns its end.
  size_t read_escape(size_t at, std::string& text) const {
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = source_[at];
    if (is_one_of(letter, "xuU01234567")) return read_numeric_escape(at, text);
    if (letter == 'N' || decode_utf8(source_, at).size > 1) {
      refuse_at(line_,
                "the escape " + quote(source_.substr(at - 1, 1 + decode_utf8(source_, at).size)));
    }
    if (is_one_of(letter, kLetters)) {
      text += kMeanings[kLetters.find(letter)];
    } else if (letter != '\n') {
      text += {'\\', letter};
    }
    return at + 1;
  }

  size_t read_numeric_escape(size_t at, std::string& text) const {
    const char letter = source_[at];
    const bool octal = is_digit(letter);
    const size_t size = octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    const std::string_view digits = source_.substr(octal ? at : at + 1, size);
    uint32_t code = 0;
    const char* end =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, octal ? 8 : 16).ptr;
    if ((!octal && static_cast<size_t>(end - digits.data()) != size) || code > 0x10FFFF) {
      malformed(fmt::format("a \\{} escape is damaged", letter));
    }
    if (code >= 0xD800 && code <= 0xDFFF) refuse_at(line_, "surrogates in a string");
    append_utf8(text, code);
    return end - source_.data();
  }

  std::string_view source_;
  size_t at_ = 0;
  int line_ = 1;
  int open_braces_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    fail(ErrorKind::too_large, "it is larger than {} KiB", kMaxSourceBytes >> 10);
  }
  if (const size_t valid = valid_utf8_prefix(source); valid < source.size()) {
    const auto line = 1 + std::count(source.begin(), source.begin() + valid, '\n');
    fail_at(static_cast<int>(line), ErrorKind::bad_file, "it is not valid UTF-8");
  }
  std::string text = replace_all(replace_all(source, "\r\n", "\n"), "\r", "\n");
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).run();
}

}  // namespace clearhead::jinja
