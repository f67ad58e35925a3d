#pragma once

#include "jinja/syntax.h"
#include "jinja/token_stream.h"

namespace clearhead::jinja {

/// Recursive descent, with one function for each level of precedence.
class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expression expression();
  /// An expression, or several with commas between them, which make a tuple.
  Expression expression_or_tuple() { return maybe_tuple(&ExpressionParser::expression); }
  /// The same without `a if b`, for places where that `if` would be ambiguous.
  Expression plain_or_tuple() { return maybe_tuple(&ExpressionParser::disjunction); }
  /// What `set` and `for` assign to: a name, `namespace.name`, or a tuple of them.
  Expression target() { return maybe_tuple(&ExpressionParser::single_target); }
  /// A name that can be given a value.
  Expression new_name();
  /// A filter's name and arguments, after its bar.
  Expression filter(Expression subject);
  [[nodiscard]] Expression variable(std::string_view name) const;

 private:
  using Kind = Expression::Kind;
  using Level = Expression (ExpressionParser::*)();

  Expression maybe_tuple(Level item);
  Expression single_target();
  Expression chain(Kind kind, std::initializer_list<std::string_view> operators, Level operand);

  // From the loosest to the tightest.
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression filtered();
  Expression signed_operand();
  Expression postfix(Expression object);
  Expression primary();

  Expression number();
  Expression collection(Kind kind, std::string_view closer);
  Expression subscript(Expression object);
  Expression test(Expression subject);
  Expression call(Expression callee);
  void arguments(Expression& call);
  std::string dotted_name();

  [[nodiscard]] Expression node(Kind kind) const;
  [[nodiscard]] Expression around(Kind kind, Expression first) const;
  [[nodiscard]] Expression literal(Value value) const;

  TokenStream& tokens_;
};

}  // namespace clearhead::jinja
