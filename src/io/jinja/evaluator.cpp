#include "jinja/evaluator.h"

#include "jinja/access.h"
#include "jinja/errors.h"
#include "jinja/filters.h"
#include "jinja/functions.h"
#include "jinja/loop.h"
#include "jinja/methods.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/scope.h"

namespace clearhead::jinja {
namespace {

/// How a block ended.
enum class Flow { finished, broke, continued };

struct Macro {
  const Statement* definition;
  std::weak_ptr<Scope> home;  // Weak, because that scope holds the macro.
};

std::shared_ptr<Scope> open_scope(const Block& body, const Scope* outer) {
  auto scope = make_metered<Scope>(outer);
  for (const std::string& name : body.hidden) scope->set(name, Value());
  return scope;
}

void write_output(String& out, const Value& value) {
  print(out, value);
  if (out.size() > kMaxOutputBytes) {
    fail(ErrorKind::too_large, "the output is larger than {} MiB", kMaxOutputBytes >> 20);
  }
}

class Evaluator {
 public:
  Evaluator(const Dict& variables, std::optional<std::time_t> now)
      : variables_(variables), functions_(now) {}

  String output;
  std::vector<std::pair<size_t, size_t>> generated;

  /// After an exception, the line on which it was thrown.
  [[nodiscard]] int line() const { return line_; }

  Flow run_in_new_scope(const Block& block, const Scope* outer, String& out) {
    return run(block, *open_scope(block, outer), out);
  }

 private:
  Flow run(const Block& block, Scope& scope, String& out) {
    const Descent descent;
    for (const Statement& statement : block.statements) {
      line_ = statement.line;
      spend(1);
      if (const Flow flow = execute(statement, scope, out); flow != Flow::finished) return flow;
    }
    return Flow::finished;
  }

  Flow execute(const Statement& statement, Scope& scope, String& out) {
    using Kind = Statement::Kind;
    switch (statement.kind) {
      case Kind::output: write_output(out, evaluate(statement.expressions[0], scope)); break;
      case Kind::assign:
        assign(statement.targets[0], evaluate(statement.expressions[0], scope), scope);
        break;
      case Kind::macro:
        scope.set(statement.targets[0].name,
                  Value::handle(Type::macro,
                                make_metered<Macro>(Macro{&statement, scope.weak_from_this()})));
        break;
      case Kind::branch: return run_branch(statement, scope, out);
      case Kind::loop: return run_loop(statement, scope, out);
      case Kind::assign_block:
      case Kind::filter_block: return run_captured(statement, scope, out);
      case Kind::generation: return run_generation(statement, scope, out);
      case Kind::break_loop: return Flow::broke;
      case Kind::continue_loop: return Flow::continued;
    }
    return Flow::finished;
  }

  Flow run_generation(const Statement& statement, Scope& scope, String& out) {
    const size_t begin = out.size();
    const Flow flow = run_in_new_scope(statement.blocks[0], &scope, out);
    // A macro's output has no place in the whole yet.
    if (&out == &output) generated.emplace_back(begin, out.size());
    return flow;
  }

  Flow run_branch(const Statement& statement, Scope& scope, String& out) {
    for (size_t i = 0; i < statement.blocks.size(); ++i) {
      if (i == statement.expressions.size() || evaluate(statement.expressions[i], scope).truthy()) {
        return run(statement.blocks[i], scope, out);
      }
    }
    return Flow::finished;
  }

  Flow run_loop(const Statement& statement, Scope& scope, String& out) {
    Loop::Condition condition;
    if (statement.expressions.size() > 1) {
      condition = [&](const Value& item) {
        Scope trial(&scope);
        assign(statement.targets[0], item, trial);
        return evaluate(statement.expressions[1], trial).truthy();
      };
    }
    const auto loop = make_metered<Loop>(evaluate(statement.expressions[0], scope), condition);
    const Value handle = Loop::handle(loop);
    bool finished_once = false;  // Jinja runs the `else` unless some iteration reached its end.
    while (loop->advance()) {
      line_ = statement.line;
      const std::shared_ptr<Scope> iteration = open_scope(statement.blocks[0], &scope);
      iteration->set("loop", handle);
      assign(statement.targets[0], loop->item(), *iteration);
      const Flow flow = run(statement.blocks[0], *iteration, out);
      if (flow == Flow::broke) break;
      if (flow == Flow::finished) finished_once = true;
    }
    if (finished_once || statement.blocks.size() == 1) return Flow::finished;
    return run_in_new_scope(statement.blocks[1], &scope, out);
  }

  Flow run_captured(const Statement& statement, Scope& scope, String& out) {
    const std::shared_ptr<Scope> inner = open_scope(statement.blocks[0], &scope);
    String text;
    const Flow flow = run(statement.blocks[0], *inner, text);
    if (flow != Flow::finished) return flow;
    line_ = statement.line;
    inner->set(kBlockText, Value::string(std::move(text)));
    const Value result = evaluate(statement.expressions[0], *inner);
    if (statement.kind == Statement::Kind::assign_block) {
      assign(statement.targets[0], result, scope);
    } else {
      if (!result.is_text()) reject("a filter block gave {}, not a string", result.describe());
      write_output(out, result);
    }
    return flow;
  }

  void assign(const Expression& target, const Value& value, Scope& scope) {
    spend(1);
    if (target.kind == Expression::Kind::variable) return scope.set(target.name, value);
    if (target.kind == Expression::Kind::attribute) {
      return set_in_namespace(evaluate(target.operands[0], scope), target.value, value);
    }
    const Value parts = value.iterate();
    if (parts.items().size() != target.operands.size()) {
      reject("cannot unpack {} values into {} names", parts.items().size(), target.operands.size());
    }
    for (size_t i = 0; i < target.operands.size(); ++i) {
      assign(target.operands[i], parts.items()[i], scope);
    }
  }

  Value evaluate(const Expression& expression, const Scope& scope) {
    const Descent descent;
    const int outer_line = std::exchange(line_, expression.line);
    Value result = compute(expression, scope);
    line_ = outer_line;
    return result;
  }

  Value compute(const Expression& expression, const Scope& scope) {
    using Kind = Expression::Kind;
    const auto operand = [&](size_t i) { return evaluate(expression.operands[i], scope); };
    switch (expression.kind) {
      case Kind::literal: return expression.value;
      case Kind::variable: return look_up(expression, scope);
      case Kind::list:
      case Kind::tuple:
      case Kind::dict:
      case Kind::slice: return combine_all(expression, scope);
      case Kind::comparison: return Value::boolean(compare_all(expression, scope));
      case Kind::conditional: return operand(operand(1).truthy() ? 0 : 2);
      default: return continue_from(operand(0), expression, scope);
    }
  }

  /// For the expressions that start by evaluating their first operand.
  Value continue_from(const Value& first, const Expression& expression, const Scope& scope) {
    using Kind = Expression::Kind;
    const auto second = [&] { return evaluate(expression.operands[1], scope); };
    switch (expression.kind) {
      case Kind::attribute: return get_attribute(first, expression.value);
      case Kind::item: return get_item(first, second());
      case Kind::sign: return apply_sign(expression.name, first);
      case Kind::arithmetic: return calculate(expression.name, first, second());
      case Kind::negation: return Value::boolean(!first.truthy());
      case Kind::conjunction: return first.truthy() ? second() : first;
      case Kind::disjunction: return first.truthy() ? first : second();
      default: return apply(first, expression, scope);
    }
  }

  [[nodiscard]] Value look_up(const Expression& variable, const Scope& scope) const {
    const Value* found = scope.find(variable.name);
    if (found == nullptr) found = variables_.find(variable.value);
    if (found != nullptr) return *found;
    if (Functions::has(variable.name)) return Value::string(String(variable.name), Type::function);
    return Value::missing(variable.value);
  }

  /// For the expressions that need all of their operands.
  Value combine_all(const Expression& expression, const Scope& scope) {
    using Kind = Expression::Kind;
    Values parts;
    for (const Expression& operand : expression.operands) parts.push_back(evaluate(operand, scope));
    if (expression.kind == Kind::slice) return get_slice(parts[0], parts[1], parts[2], parts[3]);
    if (expression.kind == Kind::list) return Value::sequence(Type::list, std::move(parts));
    if (expression.kind == Kind::tuple) return Value::sequence(Type::tuple, std::move(parts));
    Dict dict;
    for (size_t i = 0; i < parts.size(); i += 2) dict.set(parts[i], parts[i + 1]);
    return Value::dict(std::move(dict));
  }

  bool compare_all(const Expression& chain, const Scope& scope) {
    Value left = evaluate(chain.operands[0], scope);
    for (size_t i = 0; i < chain.labels.size(); ++i) {
      Value right = evaluate(chain.operands[i + 1], scope);
      if (!compare(chain.labels[i].text(), left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  /// A filter, a test or a call.
  Value apply(const Value& subject, const Expression& call, const Scope& scope) {
    Arguments arguments{call.name};
    const size_t first_named = call.operands.size() - call.labels.size();
    for (size_t i = 1; i < call.operands.size(); ++i) {
      Value value = evaluate(call.operands[i], scope);
      if (i < first_named) {
        arguments.positional.push_back(std::move(value));
      } else {
        arguments.named.set(call.labels[i - first_named], std::move(value));
      }
    }
    if (call.kind == Expression::Kind::filter) return apply_filter(subject, arguments);
    if (call.kind == Expression::Kind::test) return Value::boolean(apply_test(subject, arguments));
    if (subject.is(Type::macro)) return call_macro(subject.object<Macro>(), arguments);
    if (subject.is(Type::method)) {
      arguments.callee = subject.items()[1].text();
      return call_method(subject.items()[0], arguments);
    }
    if (!subject.is(Type::function)) reject("cannot call {}", subject.describe());
    arguments.callee = subject.object<String>();
    return functions_.call(arguments);
  }

  Value call_macro(const Macro& macro, const Arguments& arguments) {
    const std::shared_ptr<Scope> home = macro.home.lock();
    if (!home) refuse("calling a macro after the block that defines it has ended");
    const Block& body = macro.definition->blocks[0];
    const std::shared_ptr<Scope> scope = open_scope(body, home.get());
    bind_parameters(*macro.definition, arguments, *scope);
    String text;
    run(body, *scope, text);
    return Value::string(std::move(text));
  }

  void bind_parameters(const Statement& macro, const Arguments& arguments, Scope& scope) {
    const std::span<const Expression> parameters = std::span(macro.targets).subspan(1);
    const auto given = [&](size_t i) {
      const Values& positional = arguments.positional;
      return i < positional.size() ? &positional[i] : arguments.named.find(parameters[i].value);
    };
    size_t used = 0;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Value* value = given(i);
      scope.set(parameters[i].name, value ? *value : Value::missing(parameters[i].value));
      used += value ? 1 : 0;
    }
    if (used < arguments.positional.size() + arguments.named.size()) {
      reject("the macro {} is given an argument too many", quote(macro.targets[0].name));
    }
    // Defaults come second, since they may read the other parameters.
    const size_t first_default = parameters.size() - macro.expressions.size();
    for (size_t i = first_default; i < parameters.size(); ++i) {
      if (given(i) != nullptr) continue;
      scope.set(parameters[i].name, evaluate(macro.expressions[i - first_default], scope));
    }
  }

  const Dict& variables_;
  Functions functions_;
  int line_ = 1;
};

}  // namespace

std::string render(const Block& program, const Dict& variables,
                   std::vector<std::pair<size_t, size_t>>* generated,
                   std::optional<std::time_t> now) {
  Evaluator evaluator(variables, now);
  String& out = evaluator.output;
  try {
    evaluator.run_in_new_scope(program, nullptr, out);
  } catch (const Error& error) {
    fail_at(evaluator.line(), error.kind(), error.what());
  }
  if (generated != nullptr) *generated = evaluator.generated;
  return {out.data(), out.size()};
}

}  // namespace clearhead::jinja
