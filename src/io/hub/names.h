// A model's name on the Hub, and the full names that a short one such as gpt2 may stand for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// Names from users and from index files become paths, and must stay inside their folder.
bool is_safe_path(std::string_view path);
/// NAME or OWNER/NAME.
bool is_hub_name(std::string_view name);

/// The names to try on the Hub, in order.
std::vector<std::string> candidate_names(const std::string& name);
/// The name under which the cache holds that revision of the model, if it does.
std::optional<std::string> cached_name(const std::string& name, const std::string& revision);

}  // namespace clearhead
