#include "grammar/shape_reader.h"

#include <algorithm>
#include <array>

#include "grammar/string_pattern.h"

namespace clearhead::grammar {
namespace {

constexpr size_t kStepsPerTerm = 32;

std::string_view type_of(const Json& value) {
  if (value.is_string()) return "string";
  if (value.is_number()) return "number";
  if (value.is_array() || value.is_object()) return value.is_array() ? "array" : "object";
  return value.is_bool() ? "boolean" : "null";
}

bool lists_type(const Json& types, std::string_view wanted) {
  constexpr std::array<std::string_view, 7> kTypes = {"null",   "boolean", "integer", "number",
                                                      "string", "array",   "object"};
  bool found = !types.exists();
  if (types.size() > kTypes.size() || (types.exists() && !types.present()))
    types.reject("a type, or a list of types, is expected");
  for (const Json& type : types.is_string() ? std::vector{types} : types.items()) {
    if (std::ranges::count(kTypes, type.as_string()) == 0)
      type.reject("null, boolean, integer, number, string, array or object is expected");
    found |= type.as_string() == wanted || (type.as_string() == "number" && wanted == "integer");
  }
  return found;
}

/// Fills StringShape::endings. An ending of over k characters is one character, and then an ending
/// of over k − 1.
void find_endings(StringShape& shape, Budget& budget) {
  const std::vector<Dfa::State>& states = shape.dfa->states;
  for (int row = 0; row < shape.min; ++row) {
    for (const Dfa::State& state : states) {
      budget.spend(1 + state.edges.size());
      int best = kUnbounded;
      for (const Dfa::Edge& edge : state.edges) {
        best = std::min(best, row == 0 ? states[edge.to].distance
                                       : shape.endings[(row - 1) * states.size() + edge.to]);
      }
      shape.endings.push_back(best == kUnbounded ? best : best + 1);
    }
  }
}

}  // namespace

ShapeReader::ShapeReader(Terms& terms, Regexes& regexes, RuleFor rule_for,
                         const Conjunction& conjunction)
    : terms_(terms), regexes_(regexes), rule_for_(rule_for) {
  regexes.budget().spend(kStepsPerTerm * (1 + conjunction.size()));
  for (const int id : conjunction) {
    const Term& term = terms[id];
    if (term.kind == Term::Kind::key) key_regexes_.push_back(term.regex);
    if (term.kind == Term::Kind::literal) literals_.push_back(&term);
    if (term.kind == Term::Kind::keywords) schemas_.push_back(&term);
  }
}

bool ShapeReader::allows(std::string_view type) const {
  const std::string_view plain = type == "integer" ? "number" : type;
  return (key_regexes_.empty() || type == "string") &&
         std::ranges::all_of(literals_, [&](auto* t) { return type_of(t->node) == plain; }) &&
         std::ranges::all_of(schemas_, [&](auto* t) { return lists_type(t->node["type"], type); });
}

std::vector<Shape> ShapeReader::read() const {
  std::vector<Shape> shapes;
  for (const std::string_view word : {"null", "true", "false"}) {
    if (allows(word == "null" ? word : "boolean") &&
        std::ranges::all_of(literals_, [&](auto* t) { return t->node.dump() == word; }))
      shapes.emplace_back(WordShape{word});
  }
  if (allows("integer")) shapes.emplace_back(read_number());
  if (allows("string")) shapes.emplace_back(read_string());
  if (allows("array")) shapes.emplace_back(read_array());
  if (allows("object")) shapes.emplace_back(read_object());
  return shapes;
}

void ShapeReader::read_counts(const char* least, const char* most, int& min, int& max) const {
  for (const Term* schema : schemas_) {
    min = std::max(min, schema->node[least].int_or(0));
    const Json limit = schema->node[most];
    if (limit.number_or(max) < max) max = limit.as_int();
  }
}

void ShapeReader::add_part(Conjunction& into, const Term& outer, const Json& part) const {
  const Term::Kind kind = outer.kind == Term::Kind::literal ? outer.kind : Term::Kind::schema;
  if (part.exists()) into.push_back(terms_.add({kind, part, outer.root}));
}

NumberRule ShapeReader::read_number() const {
  NumberRule rule;
  if (!allows("number")) rule.require_integer();
  for (const Term* literal : literals_) rule.require_equal(literal->node);
  for (const Term* schema : schemas_) {
    for (const bool exclusive : {false, true}) {
      const Json low = schema->node[exclusive ? "exclusiveMinimum" : "minimum"];
      const Json high = schema->node[exclusive ? "exclusiveMaximum" : "maximum"];
      if (low.exists()) rule.require_at_least(low, exclusive);
      if (high.exists()) rule.require_at_most(high, exclusive);
    }
    if (const Json step = schema->node["multipleOf"]; step.exists()) rule.require_multiple_of(step);
  }
  return rule;
}

StringShape ShapeReader::read_string() const {
  StringShape shape;
  std::vector<Regex> all = key_regexes_;
  for (const Term* literal : literals_) {
    shape.literal = literal->node.as_string();
    all.push_back(regexes_.text(literal->node.as_string()));
  }
  for (const Term* schema : schemas_) {
    if (const Json pattern = schema->node["pattern"]; pattern.exists())
      all.push_back(read_pattern(regexes_, pattern.as_string(), pattern));
    if (const Json format = schema->node["format"]; format.exists())
      all.push_back(read_format(regexes_, format));
  }
  shape.dfa = regexes_.compile(regexes_.both(all));
  read_counts("minLength", "maxLength", shape.min, shape.max);
  find_endings(shape, regexes_.budget());
  return shape;
}

ArrayShape ShapeReader::read_array() const {
  ArrayShape shape;
  read_counts("minItems", "maxItems", shape.min, shape.max);
  struct Listing {
    const Term* term;
    std::vector<Json> first;
    Json rest;
  };
  std::vector<Listing> listings;
  for (const Term* literal : literals_) {
    const auto size = static_cast<int>(literal->node.size());
    shape.min = std::max(shape.min, size);
    shape.max = std::min(shape.max, size);
    listings.push_back({literal, literal->node.items(), Json::empty("").first()});
  }
  for (const Term* schema : schemas_) {
    const Json& node = schema->node;
    const bool is_draft_7 = node["items"].is_array();
    listings.push_back({schema, node[is_draft_7 ? "items" : "prefixItems"].items(),
                        node[is_draft_7 ? "additionalItems" : "items"]});
  }
  size_t listed = 0;
  for (const Listing& listing : listings) listed = std::max(listed, listing.first.size());
  for (size_t i = 0; i <= listed; ++i) {
    regexes_.budget().spend(listings.size());
    Conjunction item;
    for (const auto& [term, first, rest] : listings)
      add_part(item, *term, i < first.size() ? first[i] : rest);
    shape.items.push_back(rule_for_(item));
  }
  return shape;
}

std::vector<std::pair<std::string, bool>> ShapeReader::read_names() const {
  std::vector<std::pair<std::string, bool>> names;
  std::map<std::string, size_t> places;
  const auto add = [&](const std::string& name, bool required) {
    regexes_.budget().spend(kStepsPerTerm);
    const auto [entry, is_new] = places.try_emplace(name, names.size());
    if (is_new) names.emplace_back(name, false);
    names[entry->second].second |= required;
  };
  for (const Term* literal : literals_)
    literal->node.for_each_member([&](const std::string& name, const Json&) { add(name, true); });
  for (const Term* schema : schemas_) {
    schema->node["properties"].for_each_member(
        [&](const std::string& name, const Json&) { add(name, false); });
  }
  for (const Term* schema : schemas_) {
    for (const Json& name : schema->node["required"].items()) add(name.as_string(), true);
  }
  return names;
}

/// Splits `keys` by which of the schema's patternProperties they match.
std::vector<ShapeReader::Keys> ShapeReader::split_keys(
    const Term& schema, const Keys& keys, const std::optional<std::string>& name) const {
  regexes_.budget().spend(kStepsPerTerm);
  std::vector<Keys> parts = {keys};  // The first matches no pattern.
  const bool is_listed = name && schema.node["properties"][*name].exists();
  if (is_listed) add_part(parts[0].value, schema, schema.node["properties"][*name]);
  schema.node["patternProperties"].for_each_member([&](const std::string& text, const Json& value) {
    const Regex pattern = read_pattern(regexes_, text, value);
    const Regex absent = read_absent_pattern(regexes_, text, value);
    for (size_t i = 0, count = parts.size(); i < count; ++i) {
      Keys inside{regexes_.both({parts[i].names, pattern}), parts[i].value};
      parts[i].names = regexes_.both({parts[i].names, absent});
      if (regexes_.compile(inside.names)->states[0].distance == kUnbounded) continue;
      add_part(inside.value, schema, value);
      parts.push_back(std::move(inside));
    }
  });
  if (!is_listed) add_part(parts[0].value, schema, schema.node["additionalProperties"]);
  std::erase_if(parts, [&](const Keys& part) {
    return regexes_.compile(part.names)->states[0].distance == kUnbounded;
  });
  return parts;
}

void ShapeReader::add_members(ObjectShape& shape, Regex names,
                              const std::optional<std::string>& name, bool required) const {
  std::vector<Keys> all = {{names}};
  Conjunction key;
  for (const Term* literal : literals_) {
    if (!name || !literal->node[*name].exists()) return;
    add_part(all[0].value, *literal, literal->node[*name]);
  }
  for (const Term* schema : schemas_) {
    add_part(key, *schema, schema->node["propertyNames"]);
    std::vector<Keys> finer;
    for (const Keys& keys : all)
      std::ranges::move(split_keys(*schema, keys, name), std::back_inserter(finer));
    all = std::move(finer);
  }
  const Json none = Json::empty("").first();
  for (const Keys& keys : all) {
    Conjunction own_key = key;
    own_key.push_back(terms_.add({Term::Kind::key, none, none, keys.names}));
    shape.members.push_back({rule_for_(own_key), rule_for_(keys.value), required, name});
  }
}

ObjectShape ShapeReader::read_object() const {
  ObjectShape shape;
  std::vector<Regex> named;
  for (const auto& [name, required] : read_names()) {
    add_members(shape, named.emplace_back(regexes_.text(name)), name, required);
    shape.required += required ? 1 : 0;
  }

  // A model that may invent keys does. So where keys are listed, others need an explicit leave.
  std::vector<Regex> others;
  bool lists_keys = false;
  for (const Term* schema : schemas_) {
    const Json more = schema->node["additionalProperties"];
    const Json patterns = schema->node["patternProperties"];
    const bool is_closed = more.is_bool() && !more.as_bool();
    lists_keys |= is_closed || schema->node["properties"].exists() || patterns.exists();
    shape.forbids_others |= is_closed && !patterns.exists();
    if (more.exists() && !is_closed) others.push_back(Regexes::kAnything);
    patterns.for_each_member([&](const std::string& pattern, const Json& place) {
      others.push_back(read_pattern(regexes_, pattern, place));
    });
  }
  if (!lists_keys) others.push_back(Regexes::kAnything);
  if (!others.empty()) {
    const Regex unnamed = regexes_.complement(regexes_.either(named));
    add_members(shape, regexes_.both({regexes_.either(others), unnamed}), std::nullopt, false);
  }

  int min = 0;
  read_counts("minProperties", "maxProperties", min, shape.max);
  shape.may_be_empty = min == 0;
  for (const Term* schema : schemas_) {
    const Json least = schema->node["minProperties"];
    if (least.int_or(0) <= std::max(shape.required, 1)) continue;
    least.reject("above 1 it is enforced only as far as \"required\" names the keys; name them",
                 ErrorKind::unsupported);
  }
  return shape;
}

}  // namespace clearhead::grammar
