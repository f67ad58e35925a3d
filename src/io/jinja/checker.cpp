#include "jinja/checker.h"

#include <set>

#include "jinja/errors.h"
#include "jinja/filters.h"

namespace clearhead::jinja {
namespace {

/// Checks one scope: the template, or the body of anything but an `if`.
class ScopeChecker {
 public:
  explicit ScopeChecker(Block& body, const ScopeChecker* outer = nullptr)
      : body_(body), outer_(outer) {
    if (outer == nullptr) return;
    can_break_ = outer->can_break_;
    in_loop_ = outer->in_loop_;
    in_macro_ = outer->in_macro_;
  }

  void run() {
    started_ = true;
    visit(body_, false);
    // Inner scopes come last, since they depend on every name that this one mentions.
    for (Statement* owner : owners_) check_scopes_of(*owner);
  }

 private:
  using Kind = Statement::Kind;

  [[nodiscard]] bool knows(std::string_view name) const {
    return names_.contains(name) || (outer_ != nullptr && outer_->knows(name));
  }

  void read(const Expression& expression, bool conditional) {
    const std::string& name = expression.name;
    if (expression.kind == Expression::Kind::variable) {
      const bool special = in_macro_ && (name == "varargs" || name == "kwargs" || name == "caller");
      if ((special || name == "self") && !knows(name)) {
        refuse_at(expression.line, "the variable " + quote(name));
      }
      names_.insert(name);
    }
    if (!conditional && expression.kind == Expression::Kind::filter && !is_filter(name)) {
      refuse_at(expression.line, "the filter " + quote(name));
    }
    if (!conditional && expression.kind == Expression::Kind::test && !is_test(name)) {
      refuse_at(expression.line, "the test " + quote(name));
    }
    for (const Expression& operand : expression.operands) {
      read(operand, conditional || expression.kind == Expression::Kind::conditional);
    }
  }

  /// `hides` is false for a parameter, and for a name that is set only under an `if`.
  void write(const Expression& target, bool hides) {
    if (target.kind == Expression::Kind::attribute) {
      if (!started_) fail_at(target.line, ErrorKind::bad_file, "a loop cannot set an attribute");
      return read(target.operands[0], false);
    }
    for (const Expression& part : target.operands) write(part, hides);
    if (target.kind != Expression::Kind::variable) return;
    if (in_loop_ && target.name == "loop") {
      fail_at(target.line, ErrorKind::bad_file, "cannot assign to \"loop\" inside a loop");
    }
    if (hides && !knows(target.name)) body_.hidden.push_back(target.name);
    names_.insert(target.name);
  }

  void visit(Block& block, bool conditional) {
    for (Statement& statement : block.statements) {
      const Kind kind = statement.kind;
      if (kind == Kind::branch) {
        for (const Expression& condition : statement.expressions) read(condition, true);
        for (Block& branch : statement.blocks) visit(branch, true);
        continue;
      }
      if ((kind == Kind::break_loop || kind == Kind::continue_loop) && !can_break_) {
        fail_at(statement.line, ErrorKind::bad_file, "\"break\" and \"continue\" need a loop");
      }
      if (kind == Kind::output || kind == Kind::assign || kind == Kind::loop ||
          kind == Kind::filter_block) {
        read(statement.expressions[0], conditional);
      }
      if (kind == Kind::assign || kind == Kind::assign_block || kind == Kind::macro) {
        write(statement.targets[0], !conditional);
      }
      if (!statement.blocks.empty()) owners_.push_back(&statement);
    }
  }

  void check_scopes_of(Statement& owner) const {
    ScopeChecker inner(owner.blocks[0], this);
    const bool is_loop = owner.kind == Kind::loop;
    if (is_loop) inner.can_break_ = inner.in_loop_ = true;
    if (owner.kind == Kind::macro || owner.kind == Kind::generation) {
      inner.can_break_ = false;
      inner.in_macro_ = true;
    }
    if (is_loop || owner.kind == Kind::macro) {
      for (size_t i = is_loop ? 0 : 1; i < owner.targets.size(); ++i) {
        inner.write(owner.targets[i], false);
      }
    }
    if (!is_loop) {
      for (const Expression& expression : owner.expressions) inner.read(expression, false);
    } else if (owner.expressions.size() > 1) {
      ScopeChecker(owner.blocks[0], &inner).read(owner.expressions[1], false);
    }
    inner.run();
    if (owner.blocks.size() > 1) ScopeChecker(owner.blocks[1], this).run();
  }

  Block& body_;
  const ScopeChecker* outer_;
  bool started_ = false;  // Until then, what is written is a parameter.
  bool can_break_ = false;
  bool in_loop_ = false;
  bool in_macro_ = false;
  std::set<std::string_view> names_;  // Read or set so far.
  std::vector<Statement*> owners_;    // The statements whose bodies are scopes of their own.
};

}  // namespace

void check(Block& program) { ScopeChecker(program).run(); }

}  // namespace clearhead::jinja
