#include "grammar/schema_terms.h"

#include <algorithm>

#include "base/string_util.h"

namespace clearhead::grammar {
namespace {

constexpr int kMaxReferenceDepth = 64;

constexpr std::string_view kAnnotations =
    " title description default examples example deprecated readOnly writeOnly discriminator "
    "$schema $id $comment $defs definitions ";
constexpr std::string_view kCombinators = " $ref allOf anyOf oneOf enum const ";
constexpr std::string_view kOwnKeywords =
    " type minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength "
    "pattern format items prefixItems additionalItems minItems maxItems properties required "
    "additionalProperties patternProperties propertyNames minProperties maxProperties ";

/// Returns whether it has any of kOwnKeywords.
bool check_keywords(const Term& term) {
  for (const char* name : {"schema", "json_schema"}) {
    if (term.node[name].is_object())
      term.node[name].reject("this only wraps a schema; give the schema that is inside it");
  }
  bool has_own = false;
  term.node.for_each_member([&](const std::string& name, const Json& value) {
    const auto is_among = [&](std::string_view names) {
      return names.find(" " + name + " ") != std::string_view::npos;
    };
    if (name == "$id" && term.node.identity() != term.root.identity())
      value.reject("$id is supported only at the top; remove it", ErrorKind::unsupported);
    has_own |= is_among(kOwnKeywords);
    if (is_among(kOwnKeywords) || is_among(kCombinators) || is_among(kAnnotations) ||
        name.starts_with("x-") || (name == "uniqueItems" && !value.truthy()))
      return;
    value.reject(fmt::format("{} is not among the keywords of JSON Schema that are enforced; "
                             "remove it, and check the result yourself",
                             quote(name)),
                 ErrorKind::unsupported);
  });
  return has_own;
}

Json follow(const Json& reference, const Json& root, Budget& budget) {
  const std::vector<std::string_view> steps = split(reference.as_string(), '/');
  budget.spend(steps.size());
  if (steps[0] != "#") {
    reference.reject("only references within the schema are followed, such as #/$defs/Name",
                     ErrorKind::unsupported);
  }
  Json target = root;
  for (const std::string_view step : std::span(steps).subspan(1)) {
    const auto index = static_cast<size_t>(parse_integer(step).value_or(-1));
    if (target.is_array() && index < target.size()) {
      budget.spend(target.size());
      target = target.items()[index];
      continue;
    }
    if (!target.is_object()) reference.reject("the schema has no such part");
    target = target[replace_all(replace_all(step, "~1", "/"), "~0", "~")];
  }
  if (!target.exists()) reference.reject("the schema has no such part");
  return target;
}

}  // namespace

int Terms::add(const Term& term) {
  budget_.spend(8);
  const auto [entry, is_new] =
      ids_.try_emplace({term.kind, term.node.identity(), term.regex, term.branch}, terms_.size());
  if (is_new) terms_.push_back(term);
  return entry->second;
}

std::vector<Conjunction> Terms::product(const std::vector<Conjunction>& a,
                                        const std::vector<Conjunction>& b) {
  std::vector<Conjunction> all;
  for (const Conjunction& x : a) {
    for (const Conjunction& y : b) {
      budget_.spend(4 + x.size() + y.size());
      std::ranges::set_union(x, y, std::back_inserter(all.emplace_back()));
    }
  }
  return all;
}

std::vector<Conjunction> Terms::expand(const Conjunction& terms, int depth) {
  std::vector<Conjunction> choices(1);
  for (const int id : terms) {
    if (!expanded_.contains(id)) {
      const bool is_plain = terms_[id].kind != Term::Kind::schema;
      expanded_[id] = is_plain ? std::vector(1, Conjunction{id}) : expand_schema(terms_[id], depth);
    }
    choices = product(choices, expanded_[id]);
  }
  return choices;
}

std::vector<Conjunction> Terms::expand_schema(const Term& term, int depth) {
  const Json& node = term.node;
  if (node.is_bool()) return std::vector<Conjunction>(node.as_bool() ? 1 : 0);
  if (!node.is_object()) node.reject("a schema is expected: an object, true or false");
  if (depth > kMaxReferenceDepth)
    node.reject("it refers to itself endlessly; a reference must be inside a property or an item");
  const auto part = [&](Term::Kind kind, const Json& inner) {
    return add({kind, inner, term.root});
  };

  Conjunction own;
  if (check_keywords(term)) own.push_back(part(Term::Kind::keywords, node));
  std::vector<Conjunction> choices = {own};
  const auto require_any = [&](Term::Kind kind, const std::vector<Json>& branches) {
    std::vector<Conjunction> any;
    for (const Json& branch : branches)
      std::ranges::move(expand({part(kind, branch)}, depth + 1), std::back_inserter(any));
    choices = product(choices, any);
  };
  if (node["$ref"].exists())
    require_any(Term::Kind::schema, {follow(node["$ref"], term.root, budget_)});
  for (const Json& each : node["allOf"].items()) require_any(Term::Kind::schema, {each});
  if (node["anyOf"].exists()) require_any(Term::Kind::schema, node["anyOf"].items());
  if (node["enum"].exists()) require_any(Term::Kind::literal, node["enum"].items());
  if (node["const"].exists()) require_any(Term::Kind::literal, {node["const"]});
  if (!node["oneOf"].exists()) return choices;
  std::vector<Conjunction> any;
  int branch = 0;
  for (const Json& each : node["oneOf"].items()) {
    const Conjunction only = {part(Term::Kind::schema, each),
                              add({Term::Kind::branch, node, term.root, 0, branch++})};
    std::ranges::move(expand(only, depth + 1), std::back_inserter(any));
  }
  return product(choices, any);
}

}  // namespace clearhead::grammar
