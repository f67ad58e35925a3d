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
  };

  Kind kind;
  Json node;
  Json root;  ///< What a $ref in `node` starts from.
  Regex regex = 0;
};

/// Indices of terms that must all hold, in order.
using Conjunction = std::vector<int>;

class Terms {
 public:
  /// A oneOf, whose branches must be shown to exclude each other.
  struct Exclusive {
    Json place;
    std::vector<Conjunction> branches;
  };

  explicit Terms(Budget& budget) : budget_(budget) {}

  int add(const Term& term);
  const Term& operator[](int id) const { return terms_[id]; }
  /// The same values as a choice, with no term of the kind `schema`. It refuses, by name, any
  /// keyword that is not enforced.
  std::vector<Conjunction> expand(const Conjunction& terms, int depth = 0);
  [[nodiscard]] const std::deque<Exclusive>& exclusives() const { return exclusives_; }

 private:
  std::vector<Conjunction> expand_schema(const Term& term, int depth);
  std::vector<Conjunction> product(const std::vector<Conjunction>& a,
                                   const std::vector<Conjunction>& b);

  Budget& budget_;
  std::deque<Term> terms_;
  std::map<std::tuple<Term::Kind, const void*, Regex>, int> ids_;
  std::map<int, std::vector<Conjunction>> expanded_;
  std::deque<Exclusive> exclusives_;
};

}  // namespace clearhead::grammar
