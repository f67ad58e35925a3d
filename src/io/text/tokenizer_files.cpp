#include "text/tokenizer_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "text/marian.h"
#include "text/special_tokens.h"
#include "text/vocabulary_files.h"

namespace clearhead {
namespace {

using Recipe = TokenizerClass::Recipe;

std::vector<std::string> files_of(Recipe recipe) {
  switch (recipe) {
    case Recipe::none: return {};
    case Recipe::bert:
    case Recipe::mpnet: return {"vocab.txt"};
    case Recipe::marian: return {"source.spm", "target.spm", "vocab.json"};
    default: return {"merges.txt", "vocab.json"};
  }
}

/// Where the special tokens go. `id_of` gives the id of the token that has a role.
PostProcessor framing_of(Recipe recipe, const Json& config,
                         FunctionRef<int(const std::string&)> id_of) {
  if (recipe == Recipe::bert) return bert_framing(id_of("cls_token"), id_of("sep_token"));
  if (recipe == Recipe::roberta || recipe == Recipe::mpnet) {
    PostProcessor framing = roberta_framing(id_of("cls_token"), id_of("sep_token"));
    framing.trim_offsets = config["trim_offsets"].bool_or(true);
    framing.keep_first_space = config["add_prefix_space"].bool_or(false);
    return framing;
  }
  if (recipe == Recipe::marian) {
    const PostProcessor::Slot end{.id = id_of("eos_token")};
    return {.single = {{.text = 0}, end}, .pair = {{.text = 0}, {.text = 1}, end}};
  }
  PostProcessor framing{.single = {}, .pair = {}};
  for (const int text : {0, 1}) {
    if (config["add_bos_token"].bool_or(false)) {
      framing.pair.push_back({.id = id_of("bos_token"), .type = text});
    }
    framing.pair.push_back({.text = text, .type = text});
    if (config["add_eos_token"].bool_or(false)) {
      framing.pair.push_back({.id = id_of("eos_token"), .type = text});
    }
    if (text == 0) framing.single = framing.pair;
  }
  return framing;
}

/// The state of one call to `load_tokenizer_files`.
class TokenizerLoader {
 public:
  TokenizerLoader(const FileFinder& find, const std::string& model_name)
      : find_(find), model_name_(model_name), config_(optional_json("tokenizer_config.json")) {}

  TokenizerFiles load(const std::string& model_type) {
    const TokenizerClass* known = find_tokenizer_class(config_, model_type);
    if (const auto& path = locate("tokenizer.json")) {
      return from_tokenizer_json(*path, known != nullptr ? *known : TokenizerClass{});
    }
    if (known != nullptr) return from_older_files(*known);

    // The same files mean different things to different classes, so a stranger's is not guessed.
    const TokenizerClass& likely = class_by_files();
    if (config_["tokenizer_class"].truthy()) {
      config_["tokenizer_class"].unsupported("a tokenizer.json for that class");
    }
    if (!model_type.empty()) {
      fail(ErrorKind::unsupported, "{} has no tokenizer.json, which the model type {} needs",
           model_name_, quote(model_type));
    }
    return from_older_files(likely);
  }

 private:
  /// Asks for each file once.
  const std::optional<std::string>& locate(const std::string& file) {
    const auto known = paths_.find(file);
    return known != paths_.end() ? known->second : paths_[file] = find_(file);
  }

  Json optional_json(const std::string& file) {
    const auto& path = locate(file);
    return path ? Json::load(*path) : Json::empty(file);
  }

  /// A config that lists the added tokens has taken the place of the two older files that did.
  Json older_token_list(const std::string& file) {
    return config_["added_tokens_decoder"].exists() ? Json::empty(file) : optional_json(file);
  }

  [[noreturn]] void not_found(std::string_view older_files) const {
    fail(ErrorKind::not_found, "{} has no tokenizer: looked for tokenizer.json{}{}", model_name_,
         older_files.empty() ? "" : ", and for ", older_files);
  }

  std::vector<std::string> require_all(const std::vector<std::string>& files) {
    std::vector<std::string> paths;
    for (const std::string& file : files) {
      const auto& path = locate(file);
      if (!path)
        not_found(join(files, " + ") + (paths.empty() ? "" : ", but " + file + " is missing"));
      paths.push_back(*path);
    }
    if (paths.empty()) not_found("");
    return paths;
  }

  const TokenizerClass& class_by_files() {
    std::vector<std::string> looked_for;
    for (const std::string_view model_type : {"bert", "gpt2", "marian"}) {
      const TokenizerClass& candidate = *find_tokenizer_class(Json::empty(""), model_type);
      const std::vector<std::string> files = files_of(candidate.recipe);
      if (locate(files[0])) return candidate;
      looked_for.push_back(join(files, " + "));
    }
    not_found(join(looked_for, " or "));
  }

  TokenizerFiles from_tokenizer_json(const std::string& path, TokenizerClass defaults) {
    TextPipeline pipeline(Json::load(path));
    std::erase_if(defaults.special, [&](const auto& role) { return !pipeline.find(role.second); });
    const SpecialTokens special(defaults, config_, older_token_list("special_tokens_map.json"));
    return {std::move(pipeline), std::nullopt, config_, special.by_role()};
  }

  TokenizerFiles from_older_files(const TokenizerClass& defaults) {
    const Recipe recipe = defaults.recipe;
    const std::vector<std::string> paths = require_all(files_of(recipe));
    for (const char* key : {"split_special_tokens", "sp_model_kwargs"}) {
      if (config_[key].truthy()) config_[key].unsupported();
    }
    const SpecialTokens special(defaults, config_, older_token_list("special_tokens_map.json"));
    const auto roles = special.by_role();
    const auto token_of = [&](const std::string& role) {
      if (!roles.contains(role)) config_[role].reject("this tokenizer needs that token");
      return roles.at(role);
    };
    const auto finish = [&](TextPipeline::Parts parts) {
      parts.added_tokens =
          special.numbered(parts.model->vocabulary(), older_token_list("added_tokens.json"));
      parts.post_processor = framing_of(recipe, config_, [&](const std::string& role) {
        return std::ranges::find(parts.added_tokens, token_of(role), &AddedToken::content)->id;
      });
      return TextPipeline(std::move(parts));
    };

    if (recipe == Recipe::marian) {
      const std::string target_vocab = config_["separate_vocabs"].bool_or(false)
                                           ? require_all({"target_vocab.json"})[0]
                                           : paths[2];
      return {finish(read_language(paths[0], paths[2], token_of("unk_token"))),
              finish(read_language(paths[1], target_vocab, token_of("unk_token"))), config_, roles};
    }
    if (recipe == Recipe::bert || recipe == Recipe::mpnet) {
      return {finish(word_piece_parts(paths[0], config_, token_of("unk_token"))), std::nullopt,
              config_, roles};
    }
    const auto read_parts = recipe == Recipe::qwen2 ? qwen2_parts : gpt2_parts;
    return {finish(read_parts(paths[1], paths[0], config_)), std::nullopt, config_, roles};
  }

  static TextPipeline::Parts read_language(const std::string& spm_path,
                                           const std::string& vocab_path,
                                           const std::string& unknown) {
    constexpr uint64_t kMaxSpmBytes = 100'000'000;
    Vocabulary vocabulary = Vocabulary::read(Json::load(vocab_path));
    if (!vocabulary.find(unknown)) {
      fail(ErrorKind::bad_file, "{} lacks the unknown token {}", vocab_path, quote(unknown));
    }
    return marian_parts(SpmFile::parse(read_file(spm_path, kMaxSpmBytes), spm_path),
                        std::move(vocabulary), unknown);
  }

  const FileFinder& find_;
  const std::string& model_name_;
  std::map<std::string, std::optional<std::string>> paths_;
  Json config_;
};

}  // namespace

TokenizerFiles load_tokenizer_files(const FileFinder& find, const std::string& model_type,
                                    const std::string& model_name) {
  return TokenizerLoader(find, model_name).load(model_type);
}

}  // namespace clearhead
