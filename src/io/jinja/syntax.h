// The tree that a template is parsed into. Rendering never changes it.
#pragma once

#include <string>
#include <vector>

#include "jinja/value.h"

namespace clearhead::jinja {

/// A filter after `set` or `filter` finds the block's text under this name, which no template
/// can spell.
inline constexpr std::string_view kBlockText = "(block)";

struct Expression {
  enum class Kind {
    literal,      // value
    variable,     // name, and the same as a value
    list,         // items...
    tuple,        // items...
    dict,         // key, value, key, value...
    attribute,    // object; its name is the value
    item,         // object, key
    slice,        // object, start, stop, step
    call,         // callee, arguments...
    filter,       // subject, arguments...; it has a name
    test,         // subject, arguments...; it has a name
    sign,         // number; the name is the operator
    arithmetic,   // left, right; the name is the operator
    comparison,   // two or more operands, with the operators between them as labels
    negation,     // operand
    conjunction,  // left, right
    disjunction,  // left, right
    conditional,  // if true, condition, if false
  };

  Kind kind = Kind::literal;
  int line = 0;
  int height = 1;
  std::string name;
  Value value;
  std::vector<Expression> operands;
  /// For calls, filters and tests: the names of the last arguments.
  std::vector<Value> labels;
};

struct Statement;

struct Block {
  std::vector<Statement> statements;
  /// Names that are undefined when the block starts, whatever the caller passed; see checker.h.
  std::vector<std::string> hidden;
};

struct Statement {
  enum class Kind {
    output,        // expressions: what to print, which may be literal text
    branch,        // expressions: the conditions; blocks: one for each, then maybe the else
    loop,          // targets: one; expressions: the items, maybe a condition; blocks: body, else
    assign,        // targets: one; expressions: the value
    assign_block,  // targets: one; expressions: filters around kBlockText; blocks: the body
    filter_block,  // expressions: filters around kBlockText; blocks: the body
    generation,    // blocks: the body
    macro,         // targets: name, parameters...; expressions: last ones' defaults; blocks: body
    break_loop,
    continue_loop,
  };

  Kind kind = Kind::output;
  int line = 0;
  std::vector<Expression> targets;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

}  // namespace clearhead::jinja
