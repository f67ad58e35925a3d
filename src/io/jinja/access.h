// Looking inside a value, by the rules of Jinja's sandbox. What is not there is undefined.
#pragma once

#include "jinja/value.h"

namespace clearhead::jinja {

/// object.name: Python's attribute if there is one, or else the item. So `schema.items` is a
/// method even when the dict has that key.
Value get_attribute(const Value& object, const Value& name);
/// object[key]: the item if there is one, or else Python's attribute.
Value get_item(const Value& object, const Value& key);
/// object[start:stop:step], with none for a part that is left out.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace clearhead::jinja
