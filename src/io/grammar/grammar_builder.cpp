#include "grammar/grammar_builder.h"

#include <algorithm>

#include "grammar/satisfiable.h"
#include "grammar/shape_reader.h"

namespace clearhead::grammar {

Rule GrammarBuilder::rule_for(Conjunction terms) {
  budget_.spend(8 + terms.size());
  std::ranges::sort(terms);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  const auto [entry, is_new] = rules_.try_emplace(std::move(terms), grammar_.rules.size());
  if (is_new) {
    grammar_.rules.emplace_back();
    pending_.emplace_back(*entry);
  }
  return entry->second;
}

std::vector<int> GrammarBuilder::read_shapes(const Conjunction& terms) {
  const auto name_rule = [this](Conjunction inner) { return rule_for(std::move(inner)); };
  std::vector<int> ids;
  for (Shape& shape : ShapeReader(terms_, regexes_, name_rule, terms).read()) {
    ids.push_back(static_cast<int>(grammar_.shapes.size()));
    grammar_.shapes.push_back(std::move(shape));
  }
  for (const int id : terms) {
    const Term& term = terms_[id];
    if (term.kind != Term::Kind::branch) continue;
    Exclusion exclusion{term.node["oneOf"], static_cast<Rule>(grammar_.rules.size())};
    grammar_.rules.push_back(ids);
    const int own = terms_.add({Term::Kind::keywords, term.node, term.root});
    for (const Json& branch : exclusion.place.items())
      exclusion.others.push_back(
          rule_for({own, terms_.add({Term::Kind::schema, branch, term.root})}));
    exclusion.others.erase(exclusion.others.begin() + term.branch);
    exclusions_.push_back(std::move(exclusion));
  }
  return ids;
}

// A rule is named before it is read, so that a schema may refer to itself.
void GrammarBuilder::read_pending() {
  while (!pending_.empty()) {
    const auto [terms, rule] = std::move(pending_.back());
    pending_.pop_back();
    std::vector<int> all;
    for (const Conjunction& choice : terms_.expand(terms)) {
      const auto [entry, is_new] = shapes_.try_emplace(choice);
      if (is_new) entry->second = read_shapes(choice);
      all.insert(all.end(), entry->second.begin(), entry->second.end());
    }
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    grammar_.rules[rule] = std::move(all);
  }
}

Rule GrammarBuilder::read(const Json& schema, Conjunction also) {
  also.push_back(terms_.add({Term::Kind::schema, schema, schema}));
  const Rule rule = rule_for(std::move(also));
  read_pending();
  schemas_.emplace_back(schema, rule);
  return rule;
}

Rule GrammarBuilder::schema(const Json& schema) { return read(schema, {}); }

Rule GrammarBuilder::object_schema(const Json& schema) {
  static const Json kObject = Json::parse(R"({"type": "object"})", "");
  return read(schema, {terms_.add({Term::Kind::schema, kObject, kObject})});
}

Rule GrammarBuilder::add_rule(Shape shape) {
  grammar_.rules.push_back({static_cast<int>(grammar_.shapes.size())});
  grammar_.shapes.push_back(std::move(shape));
  return static_cast<Rule>(grammar_.rules.size()) - 1;
}

Rule GrammarBuilder::object(const std::vector<std::pair<std::string, Rule>>& members) {
  ObjectShape shape{.required = static_cast<int>(members.size())};
  for (const auto& [name, value] : members)
    shape.members.push_back({string(name), value, true, name});
  return add_rule(std::move(shape));
}

Rule GrammarBuilder::string(const std::string& text) {
  return add_rule(StringShape{regexes_.compile(regexes_.text(text))});
}

Rule GrammarBuilder::list(Rule item, int min, int max) {
  return add_rule(ArrayShape{{item}, min, max});
}

Rule GrammarBuilder::any_of(const std::vector<Rule>& rules) {
  std::vector<int> all;
  for (const Rule rule : rules)
    all.insert(all.end(), grammar_.rules[rule].begin(), grammar_.rules[rule].end());
  std::ranges::sort(all);
  grammar_.rules.push_back(std::move(all));
  return static_cast<Rule>(grammar_.rules.size()) - 1;
}

Regex GrammarBuilder::gap() {
  return regexes_.repeat(regexes_.one_of({{'\n', '\n'}, {' ', ' '}}), 0, 2);
}

Regex GrammarBuilder::value(Rule rule) {
  return regexes_.sequence({gap(), regexes_.symbol(Grammar::kFirstRule + rule)});
}

Regex GrammarBuilder::token(int id) {
  std::vector<int>& markers = grammar_.markers;
  const auto place = static_cast<int>(std::ranges::find(markers, id) - markers.begin());
  if (place == std::ssize(markers)) markers.push_back(id);
  return regexes_.symbol(Grammar::kFirstMarker + place);
}

std::shared_ptr<const Grammar> GrammarBuilder::finish(Regex frame) {
  drop_unsatisfiable(grammar_, budget_);
  for (const auto& [schema, rule] : schemas_) {
    if (!grammar_.rules[rule].empty()) continue;
    schema.reject(
        "no value fits it; look for bounds or types that contradict each other, a required "
        "property that holds itself, or a number that needs over 20 digits or 18 decimals");
  }
  for (const Exclusion& exclusion : exclusions_) {
    const auto is_excluded = [&](Rule other) {
      return excludes(grammar_, exclusion.written, other, budget_);
    };
    if (std::ranges::all_of(exclusion.others, is_excluded)) continue;
    exclusion.place.reject(
        "a value might fit two of its branches; use anyOf, or give each a required property with "
        "its own const",
        ErrorKind::unsupported);
  }
  grammar_.frame = regexes_.compile(frame);
  grammar_.bytes = sizeof(int) * (kSteps - budget_.left());
  return std::make_shared<const Grammar>(std::move(grammar_));
}

std::shared_ptr<const Grammar> compile_schema(const Json& schema) {
  GrammarBuilder builder;
  return builder.finish(builder.value(builder.schema(schema)));
}

}  // namespace clearhead::grammar
