#pragma once

#include <span>

#include "grammar/grammar.h"
#include "grammar/schema_terms.h"

namespace clearhead::grammar {

/// Compiles JSON Schemas, and puts their values in a frame. Errors name the place in the schema.
class GrammarBuilder {
 public:
  /// The values that fit `schema`. Its keys must be in order, as Json::parse_in_order has them.
  Rule schema(const Json& schema);
  /// The same, but only those that are objects.
  Rule object_schema(const Json& schema);
  /// An object with just these members.
  Rule object(const std::vector<std::pair<std::string, Rule>>& members);
  Rule string(const std::string& text);
  Rule list(Rule item, int min, int max);
  Rule any_of(const std::vector<Rule>& rules);

  /// For the frame, whose characters are bytes.
  [[nodiscard]] Regexes& regexes() { return regexes_; }
  /// A value, after at most two spaces or line breaks.
  Regex value(Rule rule);
  Regex gap();
  Regex token(int id);

  [[nodiscard]] std::shared_ptr<const Grammar> finish(Regex frame);

 private:
  static constexpr size_t kSteps = 4'000'000;

  /// What is written for one branch of a oneOf, with all else that holds for it, must be shown not
  /// to fit the others.
  struct Exclusion {
    Json place;
    Rule written;
    std::vector<Rule> others = {};
  };

  Rule rule_for(Conjunction terms);
  std::vector<int> read_shapes(const Conjunction& terms);
  Rule add_rule(Shape shape);
  Rule read(const Json& schema, Conjunction also);
  void read_pending();

  Budget budget_{kSteps};
  Regexes regexes_{budget_};
  Terms terms_{budget_};
  Grammar grammar_;
  std::map<Conjunction, Rule> rules_;
  std::map<Conjunction, std::vector<int>> shapes_;
  std::vector<std::pair<Conjunction, Rule>> pending_;
  std::vector<Exclusion> exclusions_;
  std::vector<std::pair<Json, Rule>> schemas_;  // Each must be satisfiable.
};

/// One JSON value that fits `schema`.
std::shared_ptr<const Grammar> compile_schema(const Json& schema);

}  // namespace clearhead::grammar
