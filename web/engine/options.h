// A JavaScript call's options, which arrive as JSON, read by the tables of fields.
#pragma once

#include <functional>
#include <map>

#include "api/enum_names.h"
#include "api/json_options.h"
#include "api/option_fields.h"
#include "base/string_util.h"

namespace clearhead::web {

inline void read(const Json& given, bool& to) { to = given.as_bool(); }
inline void read(const Json& given, int& to) { to = given.as_int(-Json::kIntMax); }
inline void read(const Json& given, uint64_t& to) { to = given.as_uint64(); }
inline void read(const Json& given, double& to) { to = given.as_number(); }
inline void read(const Json& given, std::string& to) { to = given.as_string(); }
inline void read(const Json& given, std::vector<int>& to) { to = given.as_ints(-Json::kIntMax); }

inline void read(const Json& given, std::vector<std::string>& to) {
  for (const Json& item : given.is_array() ? given.items() : std::vector{given})
    to.push_back(item.as_string());
}

inline void read(const Json& given, Edits& to) {
  for (const Json& item : given.items()) to.push_back(read_edit(item));
}

inline void read(const Json& given, std::vector<Hook>& to) {
  for (const Json& item : given.is_array() ? given.items() : std::vector{given})
    to.push_back(read_hook(item));
}

inline void read(const Json& given, std::map<int, double>& to) {
  given.for_each_member([&](const std::string& key, const Json& bias) {
    const auto id = parse_integer(key);
    if (!id || *id < 0 || *id > Json::kIntMax) bias.reject("its key must be a token id");
    to[static_cast<int>(*id)] = bias.as_number();
  });
}

inline Input read_input(const Json& given) {
  if (given.is_string()) return given.as_string();
  if (!given.is_array()) given.reject("a text or a list of token ids is expected");
  return given.as_ints();
}

inline void read(const Json& given, std::optional<Input>& to) { to = read_input(given); }

inline void read(const Json& given, std::optional<Layer>& to) {
  to = given.is_string() && given.as_string() == "embed" ? Layer::embed()
                                                         : Layer(given.as_int(-Json::kIntMax));
}

template <AnyEnum Enum>
void read(const Json& given, Enum& to) {
  const std::optional<Enum> named = enum_named<Enum>(given.as_string());
  if (!named) given.reject("it must be one of " + join(enum_names(to), ", "));
  to = *named;
}

template <typename Value>
void read(const Json& given, std::optional<Value>& to) {
  read(given, to.emplace());
}

template <typename Signature>
void read(const Json& given, std::function<Signature>& /*to*/) {
  given.reject("a browser does not offer that");
}

/// `known` names the options that the caller reads itself, with spaces between.
template <typename Options>
Options read_options(const Json& given, std::string known = "") {
  Options options;
  for_each_field(options, [&](const char* name, auto& field, const Flag& /*flag*/ = {}) {
    known += std::string(known.empty() ? "" : " ") + name;
    if (given[name].present()) read(given[name], field);
  });
  refuse_unknown(given, known);
  return options;
}

}  // namespace clearhead::web
