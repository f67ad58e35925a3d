#include "hub/names.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/string_util.h"
#include "hub/cache.h"

namespace clearhead {
namespace {

/// Models from before the Hub had owners. It redirects their short names, but a mirror need not,
/// and offline nothing does.
constexpr std::array<std::string_view, 36> kMovedModels = {
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
    "FacebookAI/roberta-large-mnli",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/xlm-roberta-large",
    "distilbert/distilbert-base-cased",
    "distilbert/distilbert-base-cased-distilled-squad",
    "distilbert/distilbert-base-german-cased",
    "distilbert/distilbert-base-multilingual-cased",
    "distilbert/distilbert-base-uncased",
    "distilbert/distilbert-base-uncased-distilled-squad",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilbert/distilgpt2",
    "distilbert/distilroberta-base",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-chinese",
    "google-bert/bert-base-german-cased",
    "google-bert/bert-base-multilingual-cased",
    "google-bert/bert-base-multilingual-uncased",
    "google-bert/bert-base-uncased",
    "google-bert/bert-large-cased",
    "google-bert/bert-large-cased-whole-word-masking",
    "google-bert/bert-large-uncased",
    "google-bert/bert-large-uncased-whole-word-masking",
    "google-bert/bert-large-uncased-whole-word-masking-finetuned-squad",
    "google-t5/t5-11b",
    "google-t5/t5-3b",
    "google-t5/t5-base",
    "google-t5/t5-large",
    "google-t5/t5-small",
    "openai-community/gpt2",
    "openai-community/gpt2-large",
    "openai-community/gpt2-medium",
    "openai-community/gpt2-xl",
    "openai-community/roberta-base-openai-detector",
    "openai-community/roberta-large-openai-detector"};

bool is_short(const std::string& name) { return name.find('/') == std::string::npos; }

/// The full name that a short one is known to stand for.
std::optional<std::string> full_name(const std::string& name) {
  for (const std::string_view moved : kMovedModels) {
    if (moved.ends_with("/" + name)) return std::string(moved);
  }
  for (const std::string& cached : cached_repositories()) {
    if (RepositoryCache(cached).has_alias(name)) return cached;
  }
  return std::nullopt;
}

}  // namespace

bool is_safe_path(std::string_view path) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '+';
  };
  return std::ranges::all_of(split(path, '/'), [&](std::string_view part) {
    return !part.empty() && !part.starts_with('.') && std::ranges::all_of(part, is_plain);
  });
}

bool is_hub_name(std::string_view name) {
  // In the cache, -- stands for the slash.
  return is_safe_path(name) && std::ranges::count(name, '/') <= 1 &&
         name.find("--") == std::string::npos;
}

std::vector<std::string> candidate_names(const std::string& name) {
  if (!is_short(name)) return {name};
  if (const auto full = full_name(name)) return {*full, name};
  return {name, "sentence-transformers/" + name};
}

std::optional<std::string> cached_name(const std::string& name, const std::string& revision) {
  std::vector<std::string> names = candidate_names(name);
  const bool same_model = names[0] != name;
  std::erase_if(names,
                [&](const auto& each) { return !RepositoryCache(each).has_revision(revision); });
  if (names.empty()) return std::nullopt;
  // Python files a short name apart from the full one. The larger folder has the weights.
  const bool second = same_model && names.size() > 1 &&
                      RepositoryCache(names[1]).bytes() > RepositoryCache(names[0]).bytes();
  return names[second ? 1 : 0];
}

}  // namespace clearhead
