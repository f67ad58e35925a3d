// Which values a grammar's rules have.
#pragma once

#include "grammar/budget.h"
#include "grammar/grammar.h"

namespace clearhead::grammar {

/// Removes every shape, item and member that has no finite value. A rule may become empty.
void drop_unsatisfiable(Grammar& grammar, Budget& budget);

/// True only if no value that is written for one rule fits the other.
bool excludes(const Grammar& grammar, Rule written, Rule other, Budget& budget);

}  // namespace clearhead::grammar
