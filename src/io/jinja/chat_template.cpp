#include "jinja/chat_template.h"

#include "base/error.h"
#include "jinja/checker.h"
#include "jinja/evaluator.h"
#include "jinja/json.h"
#include "jinja/parser.h"

namespace clearhead {
namespace {

/// transformers always passes these, and templates tell none from undefined.
jinja::Dict with_chat_defaults(jinja::Dict variables) {
  using jinja::Value;
  const auto supply = [&](std::string_view name, const Value& value) {
    const Value key = Value::string(name);
    if (variables.find(key) == nullptr) variables.set(key, value);
  };
  supply("tools", Value::none());
  supply("documents", Value::none());
  supply("add_generation_prompt", Value::boolean(false));
  return variables;
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, std::string name) : name_(std::move(name)) {
  try {
    jinja::Block program = jinja::parse(source);
    jinja::check(program);
    program_ = std::make_shared<const jinja::Block>(std::move(program));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", name_, error.what());
  }
}

std::string ChatTemplate::render(std::string_view variables, Spans* generated,
                                 std::optional<std::time_t> now) const {
  try {
    const jinja::Budget budget(variables.size());
    return jinja::render(*program_, with_chat_defaults(jinja::read_variables(variables)), generated,
                         now);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", name_, error.what());
  }
}

}  // namespace clearhead
