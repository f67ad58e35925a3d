#include "jinja/filters.h"

#include "jinja/errors.h"

namespace clearhead::jinja {
namespace {

const Filter* find_filter(std::string_view name) {
  for (const std::span<const Filter> group : {scalar_filters(), sequence_filters()}) {
    for (const Filter& filter : group) {
      if (filter.name == name) return &filter;
    }
  }
  return nullptr;
}

}  // namespace

bool is_filter(std::string_view name) { return find_filter(name) != nullptr; }

Value apply_filter(const Value& value, const Arguments& arguments) {
  const Descent descent;  // `map` can apply `map`.
  const Filter* filter = find_filter(arguments.callee);
  if (filter == nullptr) refuse("the filter {}", quote(arguments.callee));
  return filter->apply(value, arguments);
}

}  // namespace clearhead::jinja
