#include "text/special_tokens.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "text/stages.h"

namespace clearhead {
namespace {

using Recipe = TokenizerClass::Recipe;
using Members = std::vector<std::pair<std::string, Json>>;

constexpr size_t kMaxRoles = 1024;

/// From "<s>", or from an object with the flags.
AddedToken read_special_token(const Json& json) {
  if (json.is_string()) return {.content = json.as_string(), .special = true};
  AddedToken token = read_added_token(json);
  token.special = true;
  token.normalized = json["normalized"].bool_or(false);
  return token;
}

/// The members that name a token, in the order that `text` has them. add_bos_token is a switch.
Members roles_in(const Json& object, std::string_view suffix, std::string_view text) {
  std::multimap<size_t, std::pair<std::string, Json>> placed;
  if (!object.is_object()) return {};
  object.for_each_member([&](const std::string& key, const Json& value) {
    if (!key.ends_with(suffix) || value.is_bool() || value.is_number()) return;
    if (placed.size() == kMaxRoles) value.reject("a tokenizer names at most 1024 tokens");
    placed.emplace(text.find(json_string(key)), std::pair(key, value));
  });
  Members members;
  for (const auto& entry : placed) members.push_back(entry.second);
  return members;
}

}  // namespace

SpecialTokens::SpecialTokens(TokenizerSources sources, const TokenizerClass& defaults)
    : sources_(std::move(sources)), recipe_(defaults.recipe) {
  // New tokens are numbered in this order.
  for (const std::string kind : {"bos", "eos", "unk", "sep", "pad", "cls", "mask"}) {
    const auto found = defaults.special.find(kind + "_token");
    const AddedToken token{.content = found == defaults.special.end() ? "" : found->second,
                           .special = true,
                           .strip_left = kind == "mask" && recipe_ == Recipe::mpnet};
    roles_.emplace_back(kind + "_token", Entry{token, true});
  }
  if (sources_.spm && recipe_ == Recipe::plain) {
    for (const auto& [role, piece] : sources_.spm->special)
      set_role(role, built_in_stage(json_string(piece)));
  }
  read_roles();
  read_extra_tokens();
}

void SpecialTokens::read_roles() {
  const size_t usual = roles_.size();
  // Of a model's own roles, such as image_token, the config's plain strings come after the map's.
  Members later;
  for (const auto& [role, value] : roles_in(sources_.config, "_token", sources_.config_text)) {
    const auto is_role = [&name = role](const auto& known) { return known.first == name; };
    if (value.is_string() && std::none_of(roles_.begin(), roles_.begin() + usual, is_role)) {
      later.emplace_back(role, value);
    } else {
      set_role(role, value);
      if (value.is_object()) config_objects_.insert(role);
    }
  }
  const char* named = "extra_special_tokens";
  for (const Members& members : {roles_in(sources_.tokens_map, "_token", sources_.map_text), later,
                                 roles_in(sources_.config[named], "", sources_.config_text),
                                 roles_in(sources_.tokens_map[named], "", sources_.map_text)}) {
    for (const auto& [role, value] : members) set_role(role, value);
  }
}

void SpecialTokens::read_extra_tokens() {
  const Json& config = sources_.config;
  const Json& map = sources_.tokens_map;
  const char* newer = "extra_special_tokens";
  const char* older = "additional_special_tokens";
  const auto take = [&](const Json& list) {
    if (list.is_object()) return;  // Those are roles.
    for (const Json& item : list.items())
      extra_.push_back({.token = read_special_token(item), .has_flags = item.is_object()});
  };
  // The config's list outranks the map's older one. The map's newer key adds to it if that is a
  // list, and else takes its place.
  const bool is_renamed = config[older].exists() && !config[newer].truthy();
  const Json own = is_renamed ? config[older] : config[newer];
  const bool is_replaced = map[newer].exists() && !map[newer].is_array();
  const Json last = map[newer].exists() ? map[newer] : own;
  lists_extra_ = last.exists() && !last.is_object();
  if (!is_replaced) take(own);
  take(map[newer]);
  if (lists_extra_) return;
  if (sources_.spm) {
    take_spm_symbols();
  } else {
    take(map[older].exists() || is_renamed ? map[older] : config[older]);
  }

  const auto is_sentinel = [](const Entry& entry) {
    return entry.token.content.find("<extra_id_") != std::string::npos;
  };
  if (recipe_ != Recipe::t5 || std::ranges::any_of(extra_, is_sentinel)) return;
  const Json count = config["extra_ids"];
  for (int i = 0; i < count.int_or(100, 0, 100'000); ++i) {
    const AddedToken token{.content = fmt::format("<extra_id_{}>", i), .special = true};
    extra_.push_back({token, !count.present()});
  }
}

/// Only Llama's and Gemma's classes make added tokens of the user-defined symbols too.
void SpecialTokens::take_spm_symbols() {
  using Type = SpmFile::Piece::Type;
  const bool takes_users = recipe_ == Recipe::llama || recipe_ == Recipe::gemma;
  for (const SpmFile::Piece& piece : sources_.spm->pieces) {
    const bool special = piece.type == Type::control;
    if (!special && !(takes_users && piece.type == Type::user_defined)) continue;
    extra_.push_back({.token = {.content = piece.text, .special = special || has_role(piece.text)},
                      .has_flags = true});
  }
}

void SpecialTokens::set_role(const std::string& role, const Json& value) {
  Entry entry{.token = value.present() ? read_special_token(value) : AddedToken{},
              .has_flags = value.is_object()};
  if (value.is_string()) entry.token.strip_left = role == "mask_token" && recipe_ == Recipe::mpnet;
  config_objects_.erase(role);
  const auto known = std::ranges::find(roles_, role, &std::pair<std::string, Entry>::first);
  if (known == roles_.end()) {
    roles_.emplace_back(role, std::move(entry));
  } else {
    known->second = std::move(entry);
  }
}

bool SpecialTokens::has_role(const std::string& content) const {
  return std::ranges::any_of(roles_, [&](const auto& role) {
    return role.second.token.content == content &&
           (!role.second.implied || recipe_ != Recipe::plain);
  });
}

std::map<std::string, std::string> SpecialTokens::by_role() const {
  std::map<std::string, std::string> contents;
  for (const auto& [role, entry] : roles_) {
    if (!entry.token.content.empty()) contents[role] = entry.token.content;
  }
  return contents;
}

/// A config that lists them takes the place of the other files.
std::vector<AddedToken> SpecialTokens::listed(const std::vector<AddedToken>& in_file) const {
  std::map<int, AddedToken> by_id;
  const Json decoder = sources_.config["added_tokens_decoder"];
  decoder.for_each_member([&](const std::string& key, const Json& value) {
    const long long id = parse_integer(key).value_or(-1);
    if (id < 0 || id > Vocabulary::kMaxId) value.reject("its key must be a token's id");
    by_id[static_cast<int>(id)] = read_added_token(value);
  });
  std::set<std::string> extra;
  for (const Entry& entry : extra_) extra.insert(entry.token.content);
  sources_.added_tokens.for_each_member([&](const std::string& content, const Json& id) {
    // transformers reads this file before it has looked inside the config's objects.
    const bool is_named = std::ranges::any_of(roles_, [&](const auto& role) {
      return role.second.token.content == content && !config_objects_.contains(role.first);
    });
    const bool special =
        (is_named && has_role(content)) || (lists_extra_ && extra.contains(content));
    by_id[id.as_int(0, Vocabulary::kMaxId)] = {
        .content = content, .special = special, .normalized = !special};
  });
  if (!decoder.exists()) {
    for (const AddedToken& token : in_file) by_id[token.id] = token;
  }
  std::vector<AddedToken> tokens;
  const bool never_normalized =
      recipe_ == Recipe::plain && sources_.spm && sources_.spm->add_dummy_prefix;
  for (auto& [id, token] : by_id) {
    token.normalized = token.normalized && !never_normalized;
    tokens.emplace_back(std::move(token)).id = id;
  }
  return tokens;
}

std::vector<SpecialTokens::Entry> SpecialTokens::numbered(
    const Vocabulary& vocabulary, const std::vector<AddedToken>& in_file) const {
  std::vector<Entry> entries;
  std::map<std::string, size_t> places;
  int next_id = vocabulary.size();
  // Returns the token of that content, which may have been there.
  const auto add = [&](Entry entry) -> AddedToken& {
    const auto [place, is_new] = places.try_emplace(entry.token.content, entries.size());
    if (is_new) {
      const std::optional<int> id = vocabulary.find(entry.token.content);
      entry.token.id = id ? *id : next_id++;
      entries.push_back(entry);
    }
    entries[place->second].implied &= entry.implied;
    return entries[place->second].token;
  };
  // Every other class builds its tokenizer anew, and has only the tokens that are listed.
  const bool keeps_file = recipe_ == Recipe::plain || recipe_ == Recipe::foreign;
  for (const AddedToken& token : in_file) {
    if (keeps_file && !token.content.empty()) add({token});
  }
  for (AddedToken token : listed(in_file)) {
    if (token.content.empty()) continue;
    if (recipe_ == Recipe::marian) next_id = std::max(next_id, token.id);
    const bool is_known = places.contains(token.content);
    AddedToken& known = add({token});
    token.id = known.id;
    if (is_known && token == known) continue;
    token.special = token.special || known.special || has_role(token.content);
    known = token;
  }
  std::vector<Entry> named;
  for (const auto& role : roles_) named.push_back(role.second);
  named.insert(named.end(), extra_.begin(), extra_.end());
  const size_t listed_count = entries.size();
  std::map<std::string, std::vector<std::pair<AddedToken, bool>>> seen;
  for (Entry& entry : named) {
    AddedToken& token = entry.token;
    if (token.content.empty() || (keeps_file && entry.implied)) continue;
    AddedToken& known = add(entry);
    token.id = known.id;
    auto& forms = seen[token.content];
    const std::pair form(token, entry.has_flags);
    if (recipe_ == Recipe::marian) known.special = true;
    if (recipe_ == Recipe::qwen2) {
      known = {.id = known.id, .content = token.content, .special = true};  // It drops all flags.
    } else if (places[token.content] >= listed_count && std::ranges::count(forms, form) == 0) {
      known =
          forms.emplace_back(form).first;  // Of a token's several forms, the last new one counts.
    }
  }
  return entries;
}

}  // namespace clearhead
