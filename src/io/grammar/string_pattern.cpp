#include "grammar/string_pattern.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"
#include "text/unicode.h"

namespace clearhead::grammar {
namespace {

constexpr size_t kMaxPatternBytes = 4096;
constexpr int kMaxGroupDepth = 32;

/// What a class matches in every dialect, and what in some.
struct CharClass {
  CharSet surely;
  CharSet perhaps = surely;

  [[nodiscard]] CharClass negated() const { return {invert(perhaps), invert(surely)}; }
  [[nodiscard]] bool is_one() const {
    return perhaps.size() == 1 && perhaps[0].first == perhaps[0].last;
  }
};

CharClass only(int code) { return {{{code, code}}}; }

/// `name` is a general category, such as "Lu", or its first letter.
CharSet category_set(std::string_view name) {
  static const std::map<std::string_view, CharSet> kCategories = [] {
    std::map<std::string_view, CharSet> all;
    for (int first = 0, last = 0; first <= kLastCode; first = ++last) {
      const std::string_view category = general_category(first);
      while (last < kLastCode && general_category(last + 1) == category) ++last;
      all[category].push_back({first, last});
    }
    return all;
  }();
  CharSet set;
  for (const auto& [category, ranges] : kCategories) {
    if (!name.empty() && category.starts_with(name)) set = unite(std::move(set), ranges);
  }
  return set;
}

struct Syntax {
  enum class Kind { chars, sequence, either, repeat, start, end, ahead, not_ahead };
  Kind kind;
  std::vector<Syntax> parts = {};
  CharClass chars = {};
  int min = 0;
  int max = 0;

  /// Whether it looks at the text around it.
  [[nodiscard]] bool asserts() const {
    return kind >= Kind::start || std::ranges::any_of(parts, &Syntax::asserts);
  }
};

class PatternParser {
 public:
  using Kind = Syntax::Kind;

  PatternParser(std::string_view text, const Json& place, Budget& budget)
      : rest_(text), place_(place), budget_(budget) {}

  Syntax parse() {
    if (rest_.size() > kMaxPatternBytes)
      refuse(fmt::format("more than {} bytes", kMaxPatternBytes));
    Syntax whole = alternatives(0, true);
    if (!rest_.empty()) refuse("an unmatched )");
    return whole;
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    place_.reject(fmt::format("a pattern with {} cannot be enforced; rewrite it", what),
                  ErrorKind::unsupported);
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  int take_char() {
    if (rest_.empty()) refuse("an unfinished class or escape");
    const Utf8Char next = decode_utf8(rest_, 0);
    rest_.remove_prefix(next.size);
    return static_cast<int>(next.code);
  }

  std::string_view take_until(char end) {
    const std::string_view text = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(text.size());
    if (!take({&end, 1})) refuse(fmt::format("a missing {}", end));
    return text;
  }

  [[nodiscard]] int number(std::string_view digits, int base) const {
    int value = -1;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value, base).ptr != end || value < 0 ||
        value > kLastCode)
      refuse(fmt::format("{} in place of a number", quote(digits)));
    return value;
  }

  int take_hex(size_t count) {
    if (take("{")) return number(take_until('}'), 16);
    const std::string_view digits = rest_.substr(0, count);
    rest_.remove_prefix(digits.size());
    return number(digits, 16);
  }

  /// `leading` means that nothing before it takes a character.
  Syntax alternatives(int depth, bool leading) {
    if (depth > kMaxGroupDepth) refuse(fmt::format("groups over {} deep", kMaxGroupDepth));
    Syntax choice{Kind::either};
    do {
      Syntax sequence{Kind::sequence};
      for (bool first = leading; !rest_.empty() && rest_[0] != '|' && rest_[0] != ')';) {
        sequence.parts.push_back(quantified(atom(depth, first)));
        first = first && sequence.parts.back().kind >= Kind::start;
      }
      choice.parts.push_back(std::move(sequence));
    } while (take("|"));
    return choice;
  }

  Syntax quantified(Syntax part) {
    Syntax repeat{.kind = Kind::repeat, .max = kUnbounded};
    if (take("{")) {
      const std::string_view counts = take_until('}');
      const size_t comma = counts.find(',');
      repeat.min = number(counts.substr(0, comma), 10);
      if (!counts.ends_with(',')) repeat.max = number(counts.substr(comma + 1), 10);
      if (repeat.min > repeat.max) refuse("a count whose ends are in the wrong order");
    } else if (take("?")) {
      repeat.max = 1;
    } else if (take("+")) {
      repeat.min = 1;
    } else if (!take("*")) {
      return part;
    }
    take("?");  // A lazy repeat matches the same texts.
    if (!part.asserts()) {
      repeat.parts.push_back(std::move(part));
      return repeat;
    }
    if (repeat.min != 0 || repeat.max != 1) refuse("a repeated anchor or lookahead");
    return {Kind::either, {std::move(part), {Kind::sequence}}};
  }

  Syntax atom(int depth, bool leading) {
    if (take("(")) return group(depth, leading);
    if (take("$")) return {Kind::end};
    if (take("^")) {
      if (!leading) refuse("^ after other characters");
      return {Kind::start};
    }
    if (std::string_view("*+?").find(rest_[0]) != std::string_view::npos)
      refuse(fmt::format("{} after nothing that can repeat", rest_[0]));
    const CharClass line_end{{{'\n', '\n'}}, {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}};
    return {Kind::chars, {}, take(".") ? line_end.negated() : take("[") ? brackets() : member()};
  }

  Syntax group(int depth, bool leading) {
    const Kind kind = take("?=") ? Kind::ahead : take("?!") ? Kind::not_ahead : Kind::sequence;
    if (rest_.starts_with("?<=") || rest_.starts_with("?<!")) refuse("a lookbehind");
    if (take("?<") || take("?P<")) take_until('>');
    if (!take("?:") && take("?")) refuse("flags such as (?i)");
    Syntax inside{kind};
    inside.parts.push_back(alternatives(depth + 1, leading));
    if (!take(")")) refuse("a missing )");
    return inside;
  }

  CharClass brackets() {
    const bool negated = take("^");
    if (rest_.starts_with(']')) refuse("an empty class");
    CharClass all;
    while (!take("]")) {
      if (rest_.starts_with("[:")) refuse("a POSIX class");
      CharClass next = member();
      if (next.is_one() && !rest_.starts_with("-]") && take("-")) {
        const CharClass last = member();
        if (!last.is_one() || last.surely[0].last < next.surely[0].first) refuse("a bad range");
        next = {{{next.surely[0].first, last.surely[0].last}}};
      }
      budget_.spend(all.perhaps.size());
      all = {unite(all.surely, next.surely), unite(all.perhaps, next.perhaps)};
    }
    return negated ? all.negated() : all;
  }

  CharClass member() {
    if (!take("\\")) return only(take_char());
    const int letter = take_char();
    const int lower = letter | 0x20;
    if (lower < 'a' || lower > 'z') {
      if (letter >= '0' && letter <= '9') refuse("a backreference");
      return only(letter);
    }
    if (lower == 'd' || lower == 'w' || lower == 's' || lower == 'p') {
      const CharClass named = named_class(lower);
      budget_.spend(4 * named.perhaps.size());
      return letter == lower ? named : named.negated();
    }
    if (letter == 'x' || letter == 'u') return only(take_hex(letter == 'x' ? 2 : 4));
    const size_t control = std::string_view("tnvfr").find(static_cast<char>(letter));
    if (control == std::string_view::npos) refuse(fmt::format("\\{}", static_cast<char>(letter)));
    return only('\t' + static_cast<int>(control));
  }

  CharClass named_class(int letter) {
    if (letter == 'd') return {{{'0', '9'}}, category_set("Nd")};
    if (letter == 'w') {
      const CharSet word = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
      return {word, unite(word, {{0x80, kLastCode}})};
    }
    if (letter == 's') {
      const CharSet space = unite({{'\t', '\r'}}, category_set("Z"));
      return {space, unite(space, {{0x1C, 0x1F}, {0x85, 0x85}, {0xFEFF, 0xFEFF}})};
    }
    const CharSet set = category_set(take("{") ? take_until('}') : "");
    if (set.empty()) refuse(R"(a \p that names no general category, as \p{Lu} does,)");
    return {set};
  }

  std::string_view rest_;
  const Json& place_;
  Budget& budget_;
};

/// Anchors and lookaheads depend on what follows them, so a pattern is built from its end.
struct PatternBuilder {
  Regexes& regexes;
  bool at_start;
  bool negated = false;

  [[nodiscard]] Regex build(const Syntax& syntax, Regex next) const {
    using Kind = Syntax::Kind;
    if (syntax.kind == Kind::start) return at_start ? next : Regexes::kNothing;
    if (syntax.kind == Kind::end) return regexes.both({Regexes::kEmpty, next});
    if (syntax.kind == Kind::chars) {
      const CharClass& chars = syntax.chars;
      return regexes.sequence({regexes.one_of(negated ? chars.perhaps : chars.surely), next});
    }
    if (syntax.kind == Kind::repeat) {
      const Regex part = build(syntax.parts[0], Regexes::kEmpty);
      return regexes.sequence({regexes.repeat(part, syntax.min, syntax.max), next});
    }
    if (syntax.kind == Kind::ahead)
      return regexes.both({build(syntax.parts[0], Regexes::kAnything), next});
    if (syntax.kind == Kind::not_ahead) {
      const PatternBuilder opposite{regexes, at_start, !negated};
      const Regex unwanted = opposite.build(syntax.parts[0], Regexes::kAnything);
      return regexes.both({regexes.complement(unwanted), next});
    }
    std::vector<Regex> choices;
    for (auto part = syntax.parts.rbegin(); part != syntax.parts.rend(); ++part) {
      if (syntax.kind == Kind::either) choices.push_back(build(*part, next));
      if (syntax.kind == Kind::sequence) next = build(*part, next);
    }
    return syntax.kind == Kind::either ? regexes.either(choices) : next;
  }
};

Regex search_for(Regexes& regexes, std::string_view pattern, const Json& place, bool negated) {
  const Syntax syntax = PatternParser(pattern, place, regexes.budget()).parse();
  const Regex first = PatternBuilder{regexes, true, negated}.build(syntax, Regexes::kAnything);
  const Regex later = PatternBuilder{regexes, false, negated}.build(syntax, Regexes::kAnything);
  return regexes.either({first, regexes.sequence({Regexes::kAnything, later})});
}

}  // namespace

Regex read_pattern(Regexes& regexes, std::string_view pattern, const Json& place) {
  return search_for(regexes, pattern, place, false);
}

Regex read_absent_pattern(Regexes& regexes, std::string_view pattern, const Json& place) {
  return regexes.complement(search_for(regexes, pattern, place, true));
}

}  // namespace clearhead::grammar
