// From a conjunction of terms to its shapes: at most one for each JSON type.
#pragma once

#include "base/function_ref.h"
#include "grammar/grammar.h"
#include "grammar/schema_terms.h"

namespace clearhead::grammar {

class ShapeReader {
 public:
  /// Names the rule for an item or a member, which is read later.
  using RuleFor = FunctionRef<Rule(Conjunction)>;

  ShapeReader(Terms& terms, Regexes& regexes, RuleFor rule_for, const Conjunction& conjunction);

  [[nodiscard]] std::vector<Shape> read() const;

 private:
  /// Keys that the same schemas apply to.
  struct Keys {
    Regex names;
    Conjunction value = {};
  };

  [[nodiscard]] bool allows(std::string_view type) const;
  [[nodiscard]] NumberRule read_number() const;
  [[nodiscard]] StringShape read_string() const;
  [[nodiscard]] ArrayShape read_array() const;
  [[nodiscard]] ObjectShape read_object() const;
  /// With whether each is required.
  [[nodiscard]] std::vector<std::pair<std::string, bool>> read_names() const;
  /// Adds what applies to the key `name`, or to the keys in `names` that have none.
  void add_members(ObjectShape& shape, Regex names, const std::optional<std::string>& name,
                   bool required) const;
  [[nodiscard]] std::vector<Keys> split_keys(const Term& schema, const Keys& keys,
                                             const std::optional<std::string>& name) const;
  /// Narrows `min` and `max` to every schema's bounds of these names.
  void read_counts(const char* least, const char* most, int& min, int& max) const;
  /// Adds the term for a part of `outer`, if it has that part.
  void add_part(Conjunction& into, const Term& outer, const Json& part) const;

  Terms& terms_;
  Regexes& regexes_;
  RuleFor rule_for_;
  std::vector<const Term*> schemas_;
  std::vector<const Term*> literals_;
  std::vector<Regex> key_regexes_;
};

}  // namespace clearhead::grammar
