#include "jinja/expression_parser.h"

#include "base/string_util.h"

namespace clearhead::jinja {
namespace {

void add_operand(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxExpressionHeight) {
    fail_at(parent.line, ErrorKind::too_large,
            fmt::format("an expression chains more than {} operations", kMaxExpressionHeight));
  }
  parent.operands.push_back(std::move(operand));
}

std::optional<Value> constant_named(std::string_view name) {
  if (name == "true" || name == "True") return Value::boolean(true);
  if (name == "false" || name == "False") return Value::boolean(false);
  if (name == "none" || name == "None") return Value::none();
  return std::nullopt;
}

}  // namespace

Expression ExpressionParser::node(Kind kind) const { return {kind, tokens_.line()}; }

Expression ExpressionParser::around(Kind kind, Expression first) const {
  Expression result = node(kind);
  add_operand(result, std::move(first));
  return result;
}

Expression ExpressionParser::literal(Value value) const {
  Expression result = node(Kind::literal);
  result.value = std::move(value);
  return result;
}

Expression ExpressionParser::variable(std::string_view name) const {
  Expression result = node(Kind::variable);
  result.name = name;
  result.value = Value::string(name);
  return result;
}

Expression ExpressionParser::new_name() {
  const std::string& name = tokens_.expect_name();
  if (constant_named(name)) tokens_.malformed("cannot assign to " + name);
  return variable(name);
}

Expression ExpressionParser::single_target() {
  if (tokens_.accept("(")) {
    Expression inner = tokens_.nested([&] { return target(); });
    tokens_.expect(")");
    return inner;
  }
  Expression name = new_name();
  if (!tokens_.accept(".")) return name;
  Expression attribute = around(Kind::attribute, std::move(name));
  attribute.value = Value::string(tokens_.expect_name());
  return attribute;
}

Expression ExpressionParser::maybe_tuple(Level item) {
  Expression first = (this->*item)();
  if (!tokens_.sees(",")) return first;
  Expression tuple = around(Kind::tuple, std::move(first));
  while (tokens_.accept(",") && !tokens_.sees(TokenKind::close) && !tokens_.sees(")")) {
    add_operand(tuple, (this->*item)());
  }
  return tuple;
}

Expression ExpressionParser::expression() {
  return tokens_.nested([&] {
    Expression result = disjunction();
    while (tokens_.accept("if")) {
      result = around(Kind::conditional, std::move(result));
      add_operand(result, disjunction());
      add_operand(result, tokens_.accept("else") ? expression() : literal(Value()));
    }
    return result;
  });
}

Expression ExpressionParser::chain(Kind kind, std::initializer_list<std::string_view> operators,
                                   Level operand) {
  Expression result = (this->*operand)();
  const auto is_next = [&](std::string_view op) { return tokens_.sees(op); };
  while (std::any_of(operators.begin(), operators.end(), is_next)) {
    result = around(kind, std::move(result));
    result.name = tokens_.take().text;
    add_operand(result, (this->*operand)());
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  return chain(Kind::disjunction, {"or"}, &ExpressionParser::conjunction);
}

Expression ExpressionParser::conjunction() {
  return chain(Kind::conjunction, {"and"}, &ExpressionParser::negation);
}

Expression ExpressionParser::negation() {
  if (!tokens_.accept("not")) return comparison();
  return around(Kind::negation, tokens_.nested([&] { return negation(); }));
}

Expression ExpressionParser::comparison() {
  const auto take_operator = [&]() -> std::string_view {
    for (const std::string_view op : {"==", "!=", "<", "<=", ">", ">=", "in"}) {
      if (tokens_.accept(op)) return op;
    }
    return tokens_.sees("in", 1) && tokens_.accept("not") && tokens_.accept("in") ? "not in" : "";
  };
  Expression first = sum();
  std::string_view op = take_operator();
  if (op.empty()) return first;
  Expression result = around(Kind::comparison, std::move(first));
  for (; !op.empty(); op = take_operator()) {
    result.labels.push_back(Value::string(op));
    add_operand(result, sum());
  }
  return result;
}

Expression ExpressionParser::sum() {
  return chain(Kind::arithmetic, {"+", "-"}, &ExpressionParser::concatenation);
}

Expression ExpressionParser::concatenation() {
  return chain(Kind::arithmetic, {"~"}, &ExpressionParser::product);
}

Expression ExpressionParser::product() {
  return chain(Kind::arithmetic, {"*", "/", "//", "%"}, &ExpressionParser::filtered);
}

Expression ExpressionParser::filtered() {
  Expression result = signed_operand();
  while (true) {
    if (tokens_.accept("|")) {
      result = filter(std::move(result));
    } else if (tokens_.accept("is")) {
      result = test(std::move(result));
    } else if (tokens_.sees("(")) {
      result = call(std::move(result));
    } else {
      if (tokens_.sees("**")) refuse_at(tokens_.line(), "the operator **");
      return result;
    }
  }
}

Expression ExpressionParser::signed_operand() {
  if (!tokens_.sees("-") && !tokens_.sees("+")) return postfix(primary());
  Expression result = node(Kind::sign);
  result.name = tokens_.take().text;
  add_operand(result, tokens_.nested([&] { return signed_operand(); }));
  return result;
}

Expression ExpressionParser::postfix(Expression object) {
  while (true) {
    if (tokens_.sees("(")) {
      object = call(std::move(object));
    } else if (tokens_.accept("[")) {
      object = subscript(std::move(object));
    } else if (!tokens_.accept(".")) {
      return object;
    } else if (tokens_.sees(TokenKind::integer)) {
      object = around(Kind::item, std::move(object));
      add_operand(object, number());
    } else {
      object = around(Kind::attribute, std::move(object));
      object.value = Value::string(tokens_.expect_name());
    }
  }
}

Expression ExpressionParser::primary() {
  if (tokens_.sees(TokenKind::name)) {
    const std::optional<Value> constant = constant_named(tokens_.peek().text);
    Expression result = constant ? literal(*constant) : variable(tokens_.peek().text);
    tokens_.take();
    return result;
  }
  if (tokens_.sees(TokenKind::string)) {
    String text;
    while (tokens_.sees(TokenKind::string)) text += tokens_.take().text;
    return literal(Value::string(std::move(text)));
  }
  if (tokens_.sees(TokenKind::integer) || tokens_.sees(TokenKind::real)) return number();
  if (tokens_.accept("[")) return collection(Kind::list, "]");
  if (tokens_.accept("{")) return collection(Kind::dict, "}");
  if (!tokens_.accept("(")) tokens_.unexpected("an expression");
  Expression inner = tokens_.sees(")") ? node(Kind::tuple) : expression_or_tuple();
  tokens_.expect(")");
  return inner;
}

Expression ExpressionParser::number() {
  const Token& token = tokens_.take();
  if (token.kind == TokenKind::integer) {
    if (const auto whole = parse_integer(token.text)) return literal(Value::integer(*whole));
  } else if (const auto real = parse_number(token.text)) {
    return literal(Value::real(*real));
  }
  refuse_at(token.line, fmt::format("the number {}, which is beyond 64 bits", quote(token.text)));
}

Expression ExpressionParser::collection(Kind kind, std::string_view closer) {
  Expression result = node(kind);
  while (!tokens_.sees(closer)) {
    add_operand(result, expression());
    if (kind == Kind::dict) {
      tokens_.expect(":");
      add_operand(result, expression());
    }
    if (!tokens_.accept(",")) break;
  }
  tokens_.expect(closer);
  return result;
}

Expression ExpressionParser::subscript(Expression object) {
  const auto bound = [&] {
    return tokens_.sees(":") || tokens_.sees("]") ? literal(Value::none()) : expression();
  };
  Expression result = around(Kind::item, std::move(object));
  if (tokens_.sees("]")) refuse_at(tokens_.line(), "an empty subscript");
  add_operand(result, bound());
  if (tokens_.accept(":")) {
    result.kind = Kind::slice;
    add_operand(result, bound());
    add_operand(result, tokens_.accept(":") ? bound() : literal(Value::none()));
  }
  if (tokens_.sees(",")) refuse_at(tokens_.line(), "a comma in a subscript");
  tokens_.expect("]");
  return result;
}

std::string ExpressionParser::dotted_name() {
  std::string name = tokens_.expect_name();
  while (tokens_.accept(".")) name.append(".").append(tokens_.expect_name());
  return name;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = around(Kind::filter, std::move(subject));
  result.name = dotted_name();
  if (tokens_.sees("(")) arguments(result);
  return result;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = tokens_.accept("not");
  Expression result = around(Kind::test, std::move(subject));
  result.name = dotted_name();
  // One argument needs no brackets: `n is divisibleby 3`.
  const bool ends = tokens_.sees(TokenKind::close) || tokens_.sees("else") || tokens_.sees("or") ||
                    tokens_.sees("and") ||
                    (tokens_.sees(TokenKind::symbol) && !tokens_.sees("[") && !tokens_.sees("{"));
  if (tokens_.sees("(")) {
    arguments(result);
  } else if (!ends) {
    if (tokens_.sees("is")) tokens_.malformed("tests cannot be chained");
    add_operand(result, postfix(primary()));
  }
  if (negated) return around(Kind::negation, std::move(result));
  return result;
}

Expression ExpressionParser::call(Expression callee) {
  Expression result = around(Kind::call, std::move(callee));
  arguments(result);
  return result;
}

void ExpressionParser::arguments(Expression& call) {
  tokens_.expect("(");
  while (!tokens_.sees(")")) {
    if (tokens_.sees("*") || tokens_.sees("**")) {
      refuse_at(tokens_.line(), "unpacking arguments with " + tokens_.peek().text);
    }
    if (call.operands.size() > kMaxArguments) {
      fail_at(call.line, ErrorKind::too_large,
              fmt::format("a call has more than {} arguments", kMaxArguments));
    }
    if (tokens_.sees("=", 1)) {
      const std::string& name = tokens_.expect_name();
      for (const Value& earlier : call.labels) {
        if (earlier.text() == name) tokens_.malformed(quote(name) + " is given twice");
      }
      call.labels.push_back(Value::string(name));
      tokens_.take();
    } else if (!call.labels.empty()) {
      tokens_.unexpected("a named argument");
    }
    add_operand(call, expression());
    if (!tokens_.accept(",")) break;
  }
  tokens_.expect(")");
}

}  // namespace clearhead::jinja
