// Which values a grammar's rules have.
#pragma once

#include <span>

#include "grammar/budget.h"
#include "grammar/grammar.h"

namespace clearhead::grammar {

/// Removes every shape, item and member that has no finite value. A rule may become empty.
void drop_unsatisfiable(Grammar& grammar, Budget& budget);

/// True only if no value that is written for one of these rules fits another.
bool exclude_each_other(const Grammar& grammar, std::span<const Rule> rules, Budget& budget);

}  // namespace clearhead::grammar
