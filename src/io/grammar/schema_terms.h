// Takes $ref, allOf, anyOf, oneOf, enum and const out of a schema. What is left is a choice among
// conjunctions of terms, each of which speaks only of one value's own type and content.
#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "formats/json.h"
#include "grammar/regex.h"

namespace clearhead::grammar {

struct Term {
  enum class Kind {
    schema,    ///< The value fits the schema `node`.
    keywords,  ///< The same, leaving out the keywords that are listed above.
    literal,   ///< It equals `node`.
    key,       ///< It is a string that matches `regex`.
    branch,    ///< Of the oneOf in `node`, it fits no branch but `branch`.
  };

  Kind kind;
  Json node;
  Json root;  ///< What a $ref in `node` starts from.
  Regex regex = 0;
  int branch = 0;
};

/// Indices of terms that must all hold, in order.
using Conjunction = std::vector<int>;

class Terms {
 public:
  explicit Terms(Budget& budget) : budget_(budget) {}

  int add(const Term& term);
  const Term& operator[](int id) const { return terms_[id]; }
  /// The same values as a choice, with no term of the kind `schema`. It refuses, by name, any
  /// keyword that is not enforced.
  std::vector<Conjunction> expand(const Conjunction& terms, int depth = 0);

 private:
  std::vector<Conjunction> expand_schema(const Term& term, int depth);
  std::vector<Conjunction> product(const std::vector<Conjunction>& a,
                                   const std::vector<Conjunction>& b);

  Budget& budget_;
  std::deque<Term> terms_;
  std::map<std::tuple<Term::Kind, const void*, Regex, int>, int> ids_;
  std::map<int, std::vector<Conjunction>> expanded_;
};

}  // namespace clearhead::grammar
