#include "api/json_options.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "api/enum_names.h"
#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr size_t kMaxName = 200;

void flatten(const Json& value, std::span<const size_t> shape, std::vector<float>& into) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (shape.empty()) {
    if (!value.is_number() || std::abs(value.as_number()) > kLargest)
      value.reject("a number that fits 32 bits is expected");
    return into.push_back(static_cast<float>(value.as_number()));
  }
  if (!value.is_array() || value.size() != shape[0])
    value.reject(fmt::format("a list of {} is expected, like those beside it", shape[0]));
  for (const Json& item : value.items()) flatten(item, shape.subspan(1), into);
}

Array read_array(const Json& value) {
  std::vector<size_t> shape;
  for (Json inner = value; inner.is_array(); inner = inner.first()) shape.push_back(inner.size());
  std::vector<float> numbers;
  flatten(value, shape, numbers);
  return {shape, numbers};
}

}  // namespace

void refuse_unknown(const Json& object, std::string_view known) {
  const std::vector<std::string_view> names = split(known, ' ');
  object.for_each_member([&](const std::string& key, const Json& value) {
    if (!value.present() || std::ranges::count(names, key) > 0) return;
    value.reject(fmt::format("clearhead has no such field; the nearest is {}",
                             quote(nearest(key, {names.begin(), names.end()}))));
  });
}

Hook read_hook(const Json& entry) {
  const Json name = entry.is_object() ? entry["hook"] : entry;
  if (!name.is_string() || name.as_string().size() > kMaxName)
    name.reject("the name of a hook point is expected");
  if (!entry.is_object()) return name.as_string();
  return {name.as_string(),
          {entry["heads"].as_ints(), entry["positions"].as_ints(-Json::kIntMax),
           entry["indices"].as_ints()}};
}

Edit read_edit(const Json& entry) {
  refuse_unknown(entry, "op hook heads positions indices value");
  Edit edit{read_hook(entry)};
  const std::string op = entry["op"].as_string();
  if (op == "zero") {
    if (entry["value"].present()) entry["value"].reject("zero takes no value");
    return zero(edit.hook.name, edit.hook.where);
  }
  const std::optional<Edit::Kind> kind = enum_named<Edit::Kind>(op);
  if (!kind || kind == Edit::Kind::apply || kind == Edit::Kind::splice)
    entry["op"].unsupported("zero, replace, add, scale and project_out");
  edit.kind = *kind;
  edit.value = read_array(entry["value"]);
  return edit;
}

}  // namespace clearhead
