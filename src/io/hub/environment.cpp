#include "hub/environment.h"

#include <cctype>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "formats/file.h"

namespace clearhead {
namespace {

bool is_on(const std::optional<std::string>& setting) {
  const std::string value = ascii_lower(setting.value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

/// Expands ~, $NAME and ${NAME}, which a .env file or a Dockerfile may leave in a path.
std::string expand(std::string path) {
  if (path == "~" || path.starts_with("~/")) {
    const auto home = environment("HOME");
    if (!home) fail(ErrorKind::not_found, "HOME is not set; set HF_HOME to a folder for downloads");
    path.replace(0, 1, *home);
  }
  for (size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const size_t braces = path[at + 1] == '{' ? 1 : 0;
    const size_t begin = at + 1 + braces;
    size_t end = begin;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const auto value = environment(path.substr(begin, end - begin).c_str());
    if (value) path.replace(at, end + braces - at, *value);
    at += value ? value->size() : 1;
  }
  return path;
}

std::string hub_home() {
  return expand(environment("HF_HOME").value_or(environment("XDG_CACHE_HOME").value_or("~/.cache") +
                                                "/huggingface"));
}

/// A line break inside it would end the request's header.
std::string clean_token(std::string_view text) {
  return replace_all(replace_all(trim(text), "\r", ""), "\n", "");
}

}  // namespace

std::string hub_cache_root() {
  for (const char* variable : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto path = environment(variable)) return expand(*path);
  }
  return hub_home() + "/hub";
}

HubToken hub_token() {
  if (is_on(environment("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return {};
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    std::string value = clean_token(environment(variable).value_or(""));
    if (!value.empty()) return {std::move(value), variable};
  }
  const auto chosen = environment("HF_TOKEN_PATH");
  if (!chosen && !environment("HF_HOME") && !environment("XDG_CACHE_HOME") && !environment("HOME"))
    return {};
  const std::string path = chosen ? expand(*chosen) : hub_home() + "/token";
  return {is_file(path) ? clean_token(read_file(path, 65536)) : "", path};
}

bool hub_is_offline() {
  const auto setting = environment("HF_HUB_OFFLINE");
  return is_on(setting ? setting : environment("TRANSFORMERS_OFFLINE"));
}

bool hub_avoids_symlinks() { return is_on(environment("HF_HUB_DISABLE_SYMLINKS")); }

}  // namespace clearhead
