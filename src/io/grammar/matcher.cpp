#include "grammar/matcher.h"

#include <algorithm>
#include <functional>

#include "grammar/spelling.h"

namespace clearhead::grammar {
namespace {

constexpr int kIndent = 4;  // The most spaces or tabs for each open bracket.
constexpr size_t kStepsPerLevel = 256;

/// Whether a value of that shape can start with `byte`.
bool opens(const Shape& shape, uint8_t byte) {
  if (const auto* word = std::get_if<WordShape>(&shape))
    return word->text.starts_with(static_cast<char>(byte));
  if (std::holds_alternative<NumberRule>(shape)) return byte == '-' || (byte >= '0' && byte <= '9');
  if (std::holds_alternative<StringShape>(shape)) return byte == '"';
  return std::holds_alternative<ArrayShape>(shape) ? byte == '[' : byte == '{';
}

/// A count with no upper bound stops at `enough`, so that states repeat.
int one_more(int count, int enough, int max) {
  return max == kUnbounded ? std::min(count + 1, enough) : count + 1;
}

}  // namespace

Matcher::Matcher(const Grammar& grammar) : grammar_(grammar) { intern({.items = {Item()}}); }

Matcher::State Matcher::intern(Level level) {
  std::vector<Item>& items = level.items;
  if (items.empty()) return kDead;
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  const auto [entry, is_new] = ids_.try_emplace(std::move(level), levels_.size());
  if (is_new) {
    levels_.push_back(&entry->first);
    table_.resize(levels_.size() << 8U, kUnknown);
    bytes_ += 256 * sizeof(State) + sizeof(Level) + entry->first.items.size() * sizeof(Item);
    budget_.spend(kStepsPerLevel + 2 * entry->first.items.size());
  }
  return entry->second;
}

Matcher::State Matcher::keep_only(State state) {
  std::vector<Level> stack;
  for (; state != kDead; state = stack.back().parent) stack.push_back(*levels_[state]);
  ids_.clear();
  levels_.clear();
  table_.clear();
  allow(SIZE_MAX);
  for (auto level = stack.rbegin(); level != stack.rend(); ++level) {
    level->parent = state;
    state = intern(std::move(*level));
  }
  bytes_ = 0;
  return state;
}

Matcher::State Matcher::learn(State state, uint8_t byte) {
  const State found = step(*levels_[state], byte);
  return table_[(static_cast<size_t>(state) << 8U) + byte] = found;
}

Matcher::State Matcher::step(const Level& level, uint8_t byte) {
  budget_.spend(8 + level.items.size());
  if (level.phase == Phase::word) return step_word(level, byte);
  if (level.phase == Phase::number) return step_number(level, byte);
  if (level.phase == Phase::string) return step_string(level, byte);
  if (level.phase != Phase::frame) return step_brackets(level, byte);
  const State plain = step_frame(level, byte);
  return plain != kDead ? plain : push(level, byte);
}

Matcher::State Matcher::step_frame(const Level& level, int symbol) {
  Level after;
  for (const Item& item : level.items) {
    for (const Dfa::Edge& edge : grammar_.frame->edges(item.at, symbol, symbol))
      after.items.push_back({.at = edge.to});
  }
  return intern(std::move(after));
}

Matcher::State Matcher::next_marker(State state, int marker) {
  const Level& level = *levels_[state];
  return level.phase == Phase::frame ? step_frame(level, Grammar::kFirstMarker + marker) : kDead;
}

bool Matcher::accepts(State state) {
  if (levels_[state]->phase == Phase::number) state = end_number(*levels_[state]);
  return state != kDead && levels_[state]->phase == Phase::frame &&
         std::ranges::any_of(levels_[state]->items, [&](const Item& item) {
           return grammar_.frame->states[item.at].accepts;
         });
}

Matcher::State Matcher::step_word(Level level, uint8_t byte) {
  // The first letter has decided the word.
  const std::string_view rest = shape<WordShape>(level.items[0])->text.substr(level.items[0].at);
  if (!rest.starts_with(static_cast<char>(byte))) return kDead;
  if (rest.size() == 1) return pop(level, [](const Item& /*item*/) { return true; });
  for (Item& item : level.items) ++item.at;
  return intern(std::move(level));
}

Matcher::State Matcher::end_number(const Level& level) {
  return pop(level, [&](const Item& item) {
    return shape<NumberRule>(item)->fit(level.partial) == NumberRule::Fit::whole;
  });
}

Matcher::State Matcher::step_number(Level level, uint8_t byte) {
  const auto c = static_cast<char>(byte);
  if (std::string_view("0123456789+-.eE").find(c) == std::string_view::npos) {
    const State parent = end_number(level);
    return parent == kDead ? kDead : next(parent, byte);
  }
  budget_.spend(16 * level.items.size());
  std::string& text = level.partial;
  const bool is_free = std::ranges::none_of(
      level.items, [&](const Item& item) { return shape<NumberRule>(item)->is_bounded(); });
  const bool is_leading_zero = c == '0' && (text.empty() || text == "-");
  // Without bounds only the number of digits matters, and so states repeat.
  const bool is_any_digit = is_free && c >= '0' && c <= '9' && !is_leading_zero &&
                            text.find_first_of("eE") == std::string::npos;
  text += is_any_digit ? '1' : c;
  std::erase_if(level.items, [&](const Item& item) {
    return shape<NumberRule>(item)->fit(text) == NumberRule::Fit::none;
  });
  return intern(std::move(level));
}

Matcher::State Matcher::step_string(const Level& level, uint8_t byte) {
  Level after{level.parent, level.phase, level.depth};
  if (level.gap > 0) {
    after.gap = level.gap - 1;
    after.items = level.items;
    return (byte & 0xC0U) == 0x80U ? intern(std::move(after)) : kDead;
  }
  if (level.partial.empty() && byte == '"') {
    return pop(level, [&](const Item& item) {
      const StringShape& text = *shape<StringShape>(item);
      return item.count >= text.min && text.dfa->states[item.at].accepts;
    });
  }
  after.partial = level.partial + static_cast<char>(byte);
  const Spelling spelling = read_spelling(after.partial);
  if (spelling.codes.empty()) return kDead;
  std::vector<Item> advanced;
  bool is_decided = true;  // The character's other bytes make no difference to any item.
  const auto goes_on = [&](const Item& item) {
    const StringShape& text = *shape<StringShape>(item);
    const int count = one_more(item.count, text.min, text.max);
    for (const CodeRange& codes : spelling.codes) {
      for (const Dfa::Edge& edge : text.dfa->edges(item.at, codes.first, codes.last)) {
        if (!text.can_end(edge.to, count)) continue;
        is_decided &= edge.first <= codes.first && codes.last <= edge.last;
        advanced.push_back({item.shape, edge.to, count});
        return true;
      }
    }
    return false;
  };
  std::ranges::copy_if(level.items, std::back_inserter(after.items), goes_on);
  if (spelling.is_whole || (is_decided && spelling.free_bytes > 0)) {
    after.items = std::move(advanced);
    after.gap = spelling.free_bytes;
    after.partial.clear();
  }
  return intern(std::move(after));
}

/// One space, or a line break and its indentation. So a model cannot stall in white space.
Matcher::State Matcher::step_gap(Level level, uint8_t byte) {
  if (level.gap == 0 && byte != '\t') {
    level.gap = byte == '\n' ? 1 + kIndent * level.depth : 1;
    return intern(std::move(level));
  }
  return byte != '\n' && --level.gap > 0 ? intern(std::move(level)) : kDead;
}

Matcher::State Matcher::step_brackets(Level level, uint8_t byte) {
  const auto closes = [this](const Item& item) { return may_close(item); };
  const bool in_array = shape<ArrayShape>(level.items[0]) != nullptr;
  if (in_array ? byte == ']' : byte == '}') {
    const bool is_time = level.phase == Phase::first || level.phase == Phase::separator;
    return is_time ? pop(level, closes) : kDead;
  }
  if (level.phase == Phase::colon) {
    level.phase = Phase::value;
    return byte == ':' ? intern(std::move(level)) : kDead;
  }
  if (byte == ' ' || byte == '\n' || byte == '\t') {
    // No comma follows white space.
    if (level.phase == Phase::separator) std::erase_if(level.items, std::not_fn(closes));
    return step_gap(std::move(level), byte);
  }
  if (level.phase != Phase::separator) return push(std::move(level), byte);
  if (byte != ',' || level.gap > 0) return kDead;
  level.phase = Phase::another;
  std::erase_if(level.items, [&](const Item& item) {
    bool has_more = false;
    expect(level.phase, item, [&](Rule /*rule*/, Item /*after*/) { has_more = true; });
    return !has_more;
  });
  return intern(std::move(level));
}

bool Matcher::may_close(const Item& item) const {
  if (const auto* array = shape<ArrayShape>(item)) return item.count >= array->min;
  const ObjectShape& object = *shape<ObjectShape>(item);
  return (object.may_be_empty || item.count > 0) &&
         std::ranges::none_of(std::span(object.members).subspan(item.at),
                              &ObjectShape::Member::required);
}

void Matcher::expect_key(const ObjectShape& object, const Item& item, Expect visit) {
  const auto rest = std::span(object.members).subspan(item.at);
  budget_.spend(rest.size() / 8);
  const auto required = std::ranges::count_if(rest, &ObjectShape::Member::required);
  for (int at = item.at; at < std::ssize(object.members); ++at) {
    const ObjectShape::Member& member = object.members[at];
    if (member.required || item.count + required < object.max)
      visit(member.key, {item.shape, at, one_more(item.count, 1, object.max)});
    if (member.required) return;
  }
}

void Matcher::expect(Phase phase, const Item& item, Expect visit) {
  if (phase == Phase::frame) {
    for (const Dfa::Edge& edge : grammar_.frame->edges(item.at, Grammar::kFirstRule, kLastCode)) {
      for (int symbol = edge.first; symbol <= edge.last; ++symbol)
        visit(symbol - Grammar::kFirstRule, {.at = edge.to});
    }
  } else if (const auto* array = shape<ArrayShape>(item)) {
    const int last = static_cast<int>(array->items.size()) - 1;
    if (item.count >= array->max) return;
    visit(array->items[std::min(item.count, last)],
          {item.shape, 0, one_more(item.count, std::max(array->min, last), array->max)});
  } else if (const ObjectShape& object = *shape<ObjectShape>(item); phase == Phase::value) {
    int next = item.at + 1;
    // Members that have no name may come again, in any order.
    while (next > 0 && !object.members[next - 1].name) --next;
    visit(object.members[item.at].value, {item.shape, next, item.count});
  } else {
    expect_key(object, item, visit);
  }
}

Matcher::State Matcher::push(Level parent, uint8_t byte) {
  if (std::string_view("\"[{-0123456789tfn").find(static_cast<char>(byte)) == std::string::npos)
    return kDead;
  Level level{.depth = parent.depth};
  for (const Item& item : parent.items) {
    expect(parent.phase, item, [&](Rule rule, Item /*after*/) {
      budget_.spend(grammar_.rules[rule].size());
      for (const int id : grammar_.rules[rule]) {
        if (opens(grammar_.shapes[id], byte)) level.items.push_back({id});
      }
    });
  }
  if (level.items.empty()) return kDead;
  parent.gap = 0;
  level.parent = intern(std::move(parent));
  if (byte == '[' || byte == '{') {
    level.phase = Phase::first;
    ++level.depth;
  } else {
    level.phase = byte == '"' ? Phase::string : byte >= 'a' ? Phase::word : Phase::number;
  }
  const bool is_bare = level.phase == Phase::word || level.phase == Phase::number;
  return is_bare ? step(level, byte) : intern(std::move(level));
}

Matcher::State Matcher::pop(const Level& level, FunctionRef<bool(const Item&)> ends) {
  std::vector<int> matched;
  for (const Item& item : level.items) {
    if (ends(item)) matched.push_back(item.shape);
  }
  if (matched.empty()) return kDead;
  const Level& parent = *levels_[level.parent];
  Level after{.parent = parent.parent, .depth = parent.depth};
  if (parent.phase != Phase::frame) {
    const bool was_key =
        parent.phase != Phase::value && shape<ObjectShape>(parent.items[0]) != nullptr;
    after.phase = was_key ? Phase::colon : Phase::separator;
  }
  for (const Item& item : parent.items) {
    expect(parent.phase, item, [&](Rule rule, Item advanced) {
      budget_.spend(grammar_.rules[rule].size());
      const auto is_matched = [&](int id) { return std::ranges::binary_search(matched, id); };
      if (std::ranges::any_of(grammar_.rules[rule], is_matched)) after.items.push_back(advanced);
    });
  }
  return intern(std::move(after));
}

}  // namespace clearhead::grammar
