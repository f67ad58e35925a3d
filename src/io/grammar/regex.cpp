#include "grammar/regex.h"

#include <algorithm>

#include "base/utf8.h"

namespace clearhead::grammar {
namespace {

constexpr int kFirstSurrogate = 0xD800;
constexpr int kAfterSurrogates = 0xE000;

void sort_unique(std::vector<int>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace

Regexes::Regexes(Budget& budget) : budget_(budget) {
  intern(Kind::chars, {}, false);
  intern(Kind::empty, {}, true);
  complement(kNothing);
}

Regex Regexes::intern(Kind kind, std::vector<int> numbers, bool matches_empty) {
  budget_.spend(4 + numbers.size());
  const auto [entry, is_new] = ids_.try_emplace({kind, std::move(numbers)}, nodes_.size());
  if (is_new) nodes_.push_back({&entry->first, matches_empty});
  return entry->second;
}

Regex Regexes::one_of(const CharSet& set) {
  std::vector<int> changes;
  for (const CodeRange& range : set) changes.insert(changes.end(), {range.first, range.last + 1});
  return intern(Kind::chars, std::move(changes), false);
}

bool Regexes::contains(Regex chars, int code) const {
  const std::vector<int>& changes = nodes_[chars].key->second;
  return (std::ranges::upper_bound(changes, code) - changes.begin()) % 2 == 1;
}

Regex Regexes::text(std::string_view utf8) {
  std::vector<Regex> parts;
  for (size_t at = 0; at < utf8.size(); at += decode_utf8(utf8, at).size)
    parts.push_back(symbol(static_cast<int>(decode_utf8(utf8, at).code)));
  return sequence(parts);
}

Regex Regexes::bytes(std::string_view text) {
  std::vector<Regex> parts;
  for (const char byte : text) parts.push_back(symbol(static_cast<unsigned char>(byte)));
  return sequence(parts);
}

Regex Regexes::concat(Regex first, Regex second) {
  if (first == kNothing || second == kNothing) return kNothing;
  if (first == kEmpty || second == kEmpty) return first == kEmpty ? second : first;
  if (second == kAnything && matches_empty(first)) return kAnything;
  return intern(Kind::concat, {first, second}, matches_empty(first) && matches_empty(second));
}

Regex Regexes::sequence(const std::vector<Regex>& parts) {
  Regex rest = kEmpty;
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) rest = concat(*part, rest);
  return rest;
}

Regex Regexes::repeat(Regex part, int min, int max) {
  if (matches_empty(part)) min = 0;
  if (max == 0 || part == kEmpty) return kEmpty;
  if (min == 1 && max == 1) return part;
  return intern(Kind::repeat, {part, min, max}, min == 0);
}

// Flat, sorted and without repeats, or an expression would have endlessly many derivatives.
Regex Regexes::combine(Kind kind, const std::vector<Regex>& parts) {
  const Regex neutral = kind == Kind::either ? kNothing : kAnything;
  const Regex decisive = kind == Kind::either ? kAnything : kNothing;
  std::vector<Regex> flat;
  for (const Regex part : parts) {
    const auto& [own_kind, inner] = *nodes_[part].key;
    if (part == decisive) return decisive;
    if (own_kind == kind) flat.insert(flat.end(), inner.begin(), inner.end());
    if (own_kind != kind && part != neutral) flat.push_back(part);
  }
  budget_.spend(flat.size());
  sort_unique(flat);
  if (flat.size() <= 1) return flat.empty() ? neutral : flat[0];
  const auto count = std::ranges::count_if(flat, [&](Regex part) { return matches_empty(part); });
  const bool empty = kind == Kind::either ? count > 0 : count == std::ssize(flat);
  return intern(kind, std::move(flat), empty);
}

Regex Regexes::complement(Regex part) {
  const auto& [kind, inner] = *nodes_[part].key;
  if (kind == Kind::complement) return inner[0];
  return intern(Kind::complement, {part}, !matches_empty(part));
}

Regex Regexes::derive(Regex regex, int code) {
  budget_.spend(1);
  const auto& [kind, parts] = *nodes_[regex].key;
  if (kind == Kind::empty) return kNothing;
  if (kind == Kind::chars) return contains(regex, code) ? kEmpty : kNothing;
  if (kind == Kind::complement) return complement(derive(parts[0], code));
  if (kind == Kind::concat) {
    const Regex inside = concat(derive(parts[0], code), parts[1]);
    return matches_empty(parts[0]) ? either({inside, derive(parts[1], code)}) : inside;
  }
  if (kind == Kind::repeat) {
    const int max = parts[2] == kUnbounded ? kUnbounded : parts[2] - 1;
    return concat(derive(parts[0], code), repeat(parts[0], std::max(parts[1] - 1, 0), max));
  }
  std::vector<Regex> derived;
  for (const Regex part : parts) derived.push_back(derive(part, code));
  return combine(kind, derived);
}

void Regexes::find_heads(Regex regex, std::vector<Regex>& heads) {
  budget_.spend(1);
  const auto& [kind, parts] = *nodes_[regex].key;
  if (kind == Kind::chars) return heads.push_back(regex);
  for (const Regex part : parts) {
    find_heads(part, heads);
    if (kind == Kind::repeat || (kind == Kind::concat && !matches_empty(part))) return;
  }
}

std::vector<Dfa::Edge> Regexes::derive_all(Regex regex) {
  std::vector<Regex> heads;
  find_heads(regex, heads);
  sort_unique(heads);
  std::vector<int> cuts = {0, kFirstSurrogate, kAfterSurrogates, kLastCode + 1};
  for (const Regex head : heads)
    cuts.insert(cuts.end(), nodes_[head].key->second.begin(), nodes_[head].key->second.end());
  budget_.spend(cuts.size() * heads.size());
  sort_unique(cuts);

  std::vector<Dfa::Edge> edges;
  std::map<std::string, Regex> known;  // Characters that are in the same sets have one derivative.
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    if (cuts[i] >= kFirstSurrogate && cuts[i] < kAfterSurrogates) continue;
    std::string membership;
    for (const Regex head : heads) membership += contains(head, cuts[i]) ? '1' : '0';
    const auto [entry, is_new] = known.try_emplace(membership);
    if (is_new) entry->second = derive(regex, cuts[i]);
    if (entry->second == kNothing) continue;
    if (edges.empty() || edges.back().to != entry->second || edges.back().last + 1 != cuts[i])
      edges.push_back({cuts[i], 0, entry->second});
    edges.back().last = cuts[i + 1] - 1;
  }
  return edges;
}

std::shared_ptr<const Dfa> Regexes::compile(Regex regex) {
  if (const auto found = compiled_.find(regex); found != compiled_.end()) return found->second;
  Dfa dfa;
  std::vector<Regex> queue = {regex};
  std::map<Regex, int> states = {{regex, 0}};
  for (size_t i = 0; i < queue.size(); ++i) {
    dfa.states.push_back({matches_empty(queue[i]), derive_all(queue[i])});
    for (Dfa::Edge& edge : dfa.states.back().edges) {
      const auto [entry, is_new] = states.try_emplace(edge.to, queue.size());
      if (is_new) queue.push_back(edge.to);
      edge.to = entry->second;
    }
  }
  dfa.trim();
  return compiled_[regex] = std::make_shared<const Dfa>(std::move(dfa));
}

}  // namespace clearhead::grammar
