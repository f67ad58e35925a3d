#include "grammar/satisfiable.h"

#include <algorithm>
#include <functional>

namespace clearhead::grammar {
namespace {

using Member = ObjectShape::Member;

/// Whether a shape has a value, given the rules that are known to have one.
struct HasValue {
  const std::vector<bool>& known;
  Budget& budget;

  [[nodiscard]] bool is_possible(const Member& member) const {
    return known[member.key] && known[member.value];
  }
  [[nodiscard]] int longest(const ArrayShape& shape) const {
    budget.spend(shape.items.size());
    const auto gap = std::ranges::find_if(shape.items, [&](Rule item) { return !known[item]; });
    if (gap == shape.items.end()) return shape.max;
    return std::min(shape.max, static_cast<int>(gap - shape.items.begin()));
  }

  bool operator()(const WordShape& /*shape*/) const { return true; }
  bool operator()(const NumberRule& shape) const { return !shape.is_empty(); }
  bool operator()(const StringShape& shape) const { return shape.can_end(0, 0); }
  bool operator()(const ArrayShape& shape) const { return shape.min <= longest(shape); }
  bool operator()(const ObjectShape& shape) const {
    budget.spend(shape.members.size());
    int possible = 0;
    int required = 0;
    for (const Member& member : shape.members) {
      possible += is_possible(member) ? 1 : 0;
      required += is_possible(member) && member.required ? 1 : 0;
    }
    return required == shape.required && required <= shape.max &&
           (shape.may_be_empty || (possible > 0 && shape.max > 0));
  }
};

/// Shows that what is written for one rule never fits another. Like a discriminated union, it
/// looks only a few levels down.
struct Excludes {
  const Grammar& grammar;
  Budget& budget;
  int depth = 3;

  [[nodiscard]] bool rules(Rule written, Rule other) const {
    for (const int a : grammar.rules[written]) {
      for (const int b : grammar.rules[other]) {
        budget.spend(1);
        if (depth == 0 || !std::visit(*this, grammar.shapes[a], grammar.shapes[b])) return false;
      }
    }
    return true;
  }

  template <typename A, typename B>
  bool operator()(const A& /*written*/, const B& /*other*/) const {
    return true;
  }
  bool operator()(const WordShape& a, const WordShape& b) const { return a.text != b.text; }
  bool operator()(const NumberRule& a, const NumberRule& b) const { return !a.overlaps(b); }
  bool operator()(const StringShape& a, const StringShape& b) const {
    return (a.literal && b.literal && a.literal != b.literal) || a.max < b.min || b.max < a.min;
  }
  bool operator()(const ArrayShape& a, const ArrayShape& b) const {
    const Excludes inner{grammar, budget, depth - 1};
    return a.max < b.min || b.max < a.min || (a.min > 0 && inner.rules(a.items[0], b.items[0]));
  }
  bool operator()(const ObjectShape& a, const ObjectShape& b) const {
    const Excludes inner{grammar, budget, depth - 1};
    const auto find = [&](const ObjectShape& shape, const Member& wanted) {
      budget.spend(shape.members.size());
      return std::ranges::find(shape.members, wanted.name, &Member::name);
    };
    const auto tells_apart = [&](const Member& own) {
      if (!own.name) return false;
      const auto other = find(b, own);
      if (other == b.members.end()) return own.required && b.forbids_others;
      return (own.required || other->required) && inner.rules(own.value, other->value);
    };
    const bool writes_others = !a.members.empty() && !a.members.back().name;
    const auto is_missing = [&](const Member& other) {
      return other.required && !writes_others && find(a, other) == a.members.end();
    };
    return std::ranges::any_of(a.members, tells_apart) ||
           std::ranges::any_of(b.members, is_missing);
  }
};

}  // namespace

void drop_unsatisfiable(Grammar& grammar, Budget& budget) {
  std::vector<bool> known(grammar.rules.size());
  const HasValue has_value{known, budget};
  const auto is_satisfiable = [&](int shape) {
    budget.spend(1);
    return std::visit(has_value, grammar.shapes[shape]);
  };
  // Inner rules are mostly named after outer ones, so going backwards takes few rounds.
  for (bool grew = true; grew;) {
    grew = false;
    budget.spend(known.size());
    for (size_t rule = known.size(); rule-- > 0;) {
      if (known[rule] || std::ranges::none_of(grammar.rules[rule], is_satisfiable)) continue;
      known[rule] = grew = true;
    }
  }
  for (std::vector<int>& rule : grammar.rules) std::erase_if(rule, std::not_fn(is_satisfiable));
  for (Shape& shape : grammar.shapes) {
    if (auto* array = std::get_if<ArrayShape>(&shape)) array->max = has_value.longest(*array);
    if (auto* object = std::get_if<ObjectShape>(&shape))
      std::erase_if(object->members, [&](const Member& m) { return !has_value.is_possible(m); });
  }
}

bool excludes(const Grammar& grammar, Rule written, Rule other, Budget& budget) {
  return Excludes{grammar, budget}.rules(written, other);
}

}  // namespace clearhead::grammar
