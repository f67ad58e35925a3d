#include "text/special_tokens.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

/// From "<s>", or from an object with the flags.
AddedToken read_special_token(const Json& json) {
  if (json.is_string()) return {.content = json.as_string(), .special = true};
  AddedToken token = read_added_token(json);
  token.special = true;
  token.normalized = json["normalized"].bool_or(false);
  return token;
}

}  // namespace

SpecialTokens::SpecialTokens(const TokenizerClass& defaults, const Json& config,
                             const Json& tokens_map)
    : config_(config), mask_takes_space_(defaults.mask_takes_space) {
  // New tokens are numbered in this order.
  for (const std::string kind : {"bos", "eos", "unk", "sep", "pad", "cls", "mask"}) {
    const std::string role = kind + "_token";
    const auto found = defaults.special.find(role);
    roles_.emplace_back(role,
                        AddedToken{.content = found == defaults.special.end() ? "" : found->second,
                                   .special = true,
                                   .strip_left = kind == "mask" && mask_takes_space_});
  }
  read_roles(config);
  config_has_extra_ = !extra_.empty();
  read_roles(tokens_map);
}

void SpecialTokens::read_roles(const Json& file) {
  file.for_each_member([&](const std::string& key, const Json& value) {
    // add_bos_token is a switch, and no role.
    if (key.ends_with("_token") && !value.is_bool()) set_role(key, value);
  });
  const Json extra = file["extra_special_tokens"];
  if (extra.is_object()) {
    extra.for_each_member([&](const std::string& key, const Json& value) { set_role(key, value); });
  }
  const Json list = extra.is_array() && extra.truthy() ? extra : file["additional_special_tokens"];
  if (!extra_.empty()) return;  // Here alone tokenizer_config.json outranks the map.
  for (const Json& item : list.items()) extra_.push_back(read_special_token(item));
}

void SpecialTokens::set_role(const std::string& role, const Json& value) {
  constexpr size_t kMaxRoles = 1024;
  AddedToken token = value.present() ? read_special_token(value) : AddedToken{};
  if (value.is_string()) token.strip_left = role == "mask_token" && mask_takes_space_;
  for (auto& [known_role, known_token] : roles_) {
    if (known_role != role) continue;
    known_token = std::move(token);
    return;
  }
  if (roles_.size() == kMaxRoles) value.reject("a tokenizer names at most 1024 tokens");
  roles_.emplace_back(role, std::move(token));
}

std::map<std::string, std::string> SpecialTokens::by_role() const {
  std::map<std::string, std::string> contents;
  for (const auto& [role, token] : roles_) {
    if (!token.content.empty()) contents[role] = token.content;
  }
  return contents;
}

/// The tokens that the files give ids to, in the order of those ids.
std::vector<AddedToken> SpecialTokens::listed(const Json& added_file) const {
  std::set<std::string> special;
  for (const auto& [role, token] : roles_) special.insert(token.content);
  std::vector<AddedToken> tokens;
  config_["added_tokens_decoder"].for_each_member([&](const std::string& key, const Json& value) {
    const long long id = parse_integer(key).value_or(-1);
    if (id < 0 || id > Vocabulary::kMaxId) value.reject("its key must be a token's id");
    tokens.push_back(read_added_token(value));
    tokens.back().id = static_cast<int>(id);
    if (special.contains(tokens.back().content)) tokens.back().special = true;
  });
  // transformers does not count the map's extra tokens here.
  if (config_has_extra_) {
    for (const AddedToken& token : extra_) special.insert(token.content);
  }
  added_file.for_each_member([&](const std::string& content, const Json& id) {
    tokens.push_back({.id = id.as_int(0, Vocabulary::kMaxId),
                      .content = content,
                      .special = special.contains(content),
                      .normalized = !special.contains(content)});
  });
  std::ranges::stable_sort(tokens, {}, &AddedToken::id);
  return tokens;
}

std::vector<AddedToken> SpecialTokens::numbered(const Vocabulary& vocabulary,
                                                const Json& added_file) const {
  std::vector<AddedToken> tokens;
  std::set<std::string> seen;
  int next_id = vocabulary.size();
  const auto add = [&](AddedToken token) {
    if (token.content.empty() || !seen.insert(token.content).second) return;
    const std::optional<int> id = vocabulary.find(token.content);
    token.id = id ? *id : next_id++;
    tokens.push_back(std::move(token));
  };
  for (const AddedToken& token : listed(added_file)) add(token);
  for (const auto& [role, token] : roles_) add(token);
  for (const AddedToken& token : extra_) add(token);
  return tokens;
}

}  // namespace clearhead
