#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "jinja/value.h"

namespace clearhead::jinja {

/// The variables of the template, of one iteration of a loop, or of one call of a macro. A scope
/// ends before its outer one does. The names are views of the syntax tree.
class Scope : public std::enable_shared_from_this<Scope> {
 public:
  explicit Scope(const Scope* outer) : outer_(outer) {}

  void set(std::string_view name, Value value) { variables_[name] = std::move(value); }

  [[nodiscard]] const Value* find(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      spend(1);
      const auto found = scope->variables_.find(name);
      if (found != scope->variables_.end()) return &found->second;
    }
    return nullptr;
  }

 private:
  using Variable = std::pair<const std::string_view, Value>;

  const Scope* outer_;
  std::map<std::string_view, Value, std::less<>, Metered<Variable>> variables_;
};

}  // namespace clearhead::jinja
