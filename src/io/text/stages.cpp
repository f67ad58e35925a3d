#include "text/stages.h"

namespace clearhead {

std::vector<Json> flatten_stages(const Json& json, std::string_view list_key) {
  constexpr size_t kMaxStages = 64;
  if (!json.present()) return {};
  if (json["type"].as_string() != "Sequence") return {json};
  std::vector<Json> stages;
  for (const Json& item : json[list_key].items()) {
    for (const Json& stage : flatten_stages(item, list_key)) stages.push_back(stage);
    if (stages.size() > kMaxStages) json[list_key].reject("a tokenizer has at most 64 stages");
  }
  return stages;
}

std::optional<Json> find_stage(const Json& json, std::string_view type) {
  const char* list_key = json["normalizers"].exists() ? "normalizers" : "pretokenizers";
  for (const Json& stage : flatten_stages(json, list_key)) {
    if (stage["type"].as_string() == type) return stage;
  }
  return std::nullopt;
}

std::string read_insertion(const Json& json, std::string_view fallback) {
  std::string text = json.string_or(fallback);
  if (text.size() > 64) json.reject("a stage may insert at most 64 bytes");
  return text;
}

Metaspace::Metaspace(const Json& json) : mark(read_insertion(json["replacement"], "▁")) {
  const std::string scheme =
      json["prepend_scheme"].string_or(json["add_prefix_space"].bool_or(true) ? "always" : "never");
  if (scheme == "first") {
    prepend = Prepend::first;
  } else if (scheme == "never") {
    prepend = Prepend::never;
  } else if (scheme != "always") {
    json["prepend_scheme"].unsupported("always, first and never");
  }
}

}  // namespace clearhead
