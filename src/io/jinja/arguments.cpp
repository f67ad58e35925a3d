#include "jinja/arguments.h"

#include <algorithm>

#include "jinja/errors.h"

namespace clearhead::jinja {

Values Arguments::bind(std::initializer_list<Parameter> parameters) const {
  if (positional.size() > parameters.size()) {
    refuse("{} with more than {} arguments", quote(callee), parameters.size());
  }
  std::vector<std::optional<Value>> given(positional.begin(), positional.end());
  given.resize(parameters.size());
  for (const Dict::Entry& entry : named) {
    const std::string_view name = entry.first.text();
    const Parameter* found = std::find_if(parameters.begin(), parameters.end(),
                                          [&](const Parameter& p) { return p.name == name; });
    if (found == parameters.end()) refuse("the argument {} of {}", quote(name), quote(callee));
    std::optional<Value>& slot = given[found - parameters.begin()];
    if (slot) reject("{} is given {} twice", quote(callee), quote(name));
    slot = entry.second;
  }
  Values bound;
  bound.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    const std::optional<Value>& value =
        given[bound.size()] ? given[bound.size()] : parameter.fallback;
    if (!value) reject("{} needs more arguments", quote(callee));
    bound.push_back(*value);
  }
  return bound;
}

Arguments Arguments::pass_on(size_t count, std::string_view to) const {
  spend(positional.size());
  return {to, Values(positional.begin() + static_cast<ptrdiff_t>(count), positional.end()), named};
}

}  // namespace clearhead::jinja
