#include "formats/record_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

bool same_name(const std::string& a, const std::string& b) {
  return ascii_lower(trim(a)) == ascii_lower(trim(b));
}

}  // namespace

std::optional<size_t> find_column(const std::vector<std::string>& names, const Column& wanted,
                                  const std::string& place) {
  for (const bool exact : {true, false}) {
    const auto fits = [&](const std::string& name) {
      return exact ? name == wanted.name : same_name(name, wanted.name);
    };
    if (std::ranges::count_if(names, fits) > 1)
      fail(ErrorKind::bad_file, "{} has two columns named {}", place, quote(wanted.name));
    if (const auto found = std::ranges::find_if(names, fits); found != names.end())
      return found - names.begin();
  }
  if (!wanted.required) return std::nullopt;
  std::vector<std::string> shown(std::min<size_t>(names.size(), 20));
  for (size_t i = 0; i < shown.size(); ++i) shown[i] = quote(names[i]);
  fail(ErrorKind::bad_file, "{} has no column {}; it has {}", place, quote(wanted.name),
       shown.empty() ? "none" : join(shown, ", "));
}

bool has_column(const std::vector<std::string>& names, const std::string& wanted) {
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return same_name(name, wanted); });
}

}  // namespace clearhead
