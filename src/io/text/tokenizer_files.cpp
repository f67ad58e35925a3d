#include "text/tokenizer_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "text/marian.h"
#include "text/tokenizer_settings.h"
#include "text/vocabulary_files.h"

namespace clearhead {
namespace {

using Recipe = TokenizerClass::Recipe;

std::vector<std::string> files_of(Recipe recipe) {
  switch (recipe) {
    case Recipe::bert:
    case Recipe::mpnet: return {"vocab.txt"};
    case Recipe::gpt2:
    case Recipe::roberta:
    case Recipe::qwen2: return {"merges.txt", "vocab.json"};
    case Recipe::marian: return {"source.spm", "target.spm", "vocab.json"};
    case Recipe::llama:
    case Recipe::gemma: return {"tokenizer.model"};
    case Recipe::t5: return {"spiece.model"};
    case Recipe::xlm_roberta: return {"sentencepiece.bpe.model"};
    default: return {};
  }
}

/// The state of one call to `load_tokenizer_files`.
class TokenizerLoader {
 public:
  TokenizerLoader(const FileFinder& find, const Json& model_config, const std::string& model_name)
      : find_(find),
        model_name_(model_name),
        model_type_(model_config["model_type"].string_or("")),
        config_(optional_json("tokenizer_config.json")),
        named_class_(config_["tokenizer_class"].truthy() ? config_["tokenizer_class"]
                                                         : model_config["tokenizer_class"]) {}

  TokenizerFiles load() {
    const std::string named = named_class_.string_or("");
    if (const auto& path = locate("tokenizer.json")) {
      const Json file = Json::load(*path);
      const TokenizerClass kind = class_for_file(named, model_type_, file);
      const TokenizerSettings settings(sources(file), kind, model_type_);
      return finish(settings, kind, TextPipeline::Parts::read(file));
    }
    if (has_plain_class(named, model_type_)) {
      if (const auto& path = locate("tokenizer.model")) return from_spm({}, *path);
    }
    if (const TokenizerClass* known = find_tokenizer_class(named, model_type_))
      return from_older_files(*known);

    // The same files mean different things to different classes, so a stranger's is not guessed.
    const TokenizerClass& likely = class_by_files();
    if (!named.empty()) named_class_.unsupported("a tokenizer.json for that class");
    if (!model_type_.empty()) {
      fail(ErrorKind::unsupported, "{} has no tokenizer.json, which the model type {} needs",
           model_name_, quote(model_type_));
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

  TokenizerSources sources(const Json& tokenizer) {
    constexpr uint64_t kMaxBytes = 100'000'000;
    const auto text_of = [&](const std::string& file) {
      const auto& path = locate(file);
      return path ? read_file(*path, kMaxBytes) : "";
    };
    TokenizerSources all{tokenizer, config_, Json::empty(""), Json::empty(""),
                         text_of("tokenizer_config.json")};
    // A config that lists the added tokens has taken the place of the two older files that did.
    if (config_["added_tokens_decoder"].exists()) return all;
    all.tokens_map = optional_json("special_tokens_map.json");
    all.map_text = text_of("special_tokens_map.json");
    all.added_tokens = optional_json("added_tokens.json");
    return all;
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
      const TokenizerClass& candidate = *find_tokenizer_class("", model_type);
      const std::vector<std::string> files = files_of(candidate.recipe);
      if (locate(files[0])) return candidate;
      looked_for.push_back(join(files, " + "));
    }
    not_found(join(looked_for, " or "));
  }

  [[nodiscard]] TokenizerFiles finish(const TokenizerSettings& settings, const TokenizerClass& kind,
                                      TextPipeline::Parts parts) const {
    TokenizerFiles files{settings.apply(std::move(parts)), std::nullopt, config_};
    files.special = settings.roles(files.pipeline);
    files.truncates_left = settings.truncates_left();
    if (kind.recipe == Recipe::plain) {
      files.portable_class = "PreTrainedTokenizerFast";
    } else if (!kind.names.empty()) {
      files.portable_class = fmt::format("{}Tokenizer", kind.names.front());
    }
    return files;
  }

  TokenizerFiles from_spm(const TokenizerClass& kind, const std::string& path) {
    TokenizerSources all = sources(Json::empty(""));
    all.spm = std::make_shared<const SpmFile>(SpmFile::load(path));
    const TokenizerSettings settings(std::move(all), kind, model_type_);
    return finish(settings, kind, settings.spm_parts());
  }

  TokenizerFiles from_older_files(const TokenizerClass& kind) {
    const std::vector<std::string> files = files_of(kind.recipe);
    if (files.size() == 1 && files[0].ends_with(".model")) {
      // transformers tries Llama's name first, for every class.
      const auto& usual = locate("tokenizer.model");
      return from_spm(kind, usual ? *usual : require_all(files)[0]);
    }
    const std::vector<std::string> paths = require_all(files);
    const TokenizerSettings settings(sources(Json::empty("")), kind, model_type_);
    if (kind.recipe == Recipe::bert || kind.recipe == Recipe::mpnet)
      return finish(settings, kind,
                    {.model = load_word_piece(paths[0], settings.token("unk_token"))});
    if (kind.recipe != Recipe::marian)
      return finish(settings, kind, {.model = load_bpe(paths[1], paths[0])});

    const std::string unknown = settings.token("unk_token");
    const std::string target_vocab = config_["separate_vocabs"].bool_or(false)
                                         ? require_all({"target_vocab.json"})[0]
                                         : paths[2];
    TokenizerFiles both = finish(settings, kind, read_language(paths[0], paths[2], unknown));
    both.target = settings.apply(read_language(paths[1], target_vocab, unknown));
    return both;
  }

  static TextPipeline::Parts read_language(const std::string& spm_path,
                                           const std::string& vocab_path,
                                           const std::string& unknown) {
    Vocabulary vocabulary = Vocabulary::read(Json::load(vocab_path));
    if (!vocabulary.find(unknown)) {
      fail(ErrorKind::bad_file, "{} lacks the unknown token {}", vocab_path, quote(unknown));
    }
    return marian_parts(SpmFile::load(spm_path), std::move(vocabulary), unknown);
  }

  const FileFinder& find_;
  const std::string& model_name_;
  std::string model_type_;
  std::map<std::string, std::optional<std::string>> paths_;
  Json config_;
  Json named_class_;
};

}  // namespace

TokenizerFiles load_tokenizer_files(const FileFinder& find, const Json& model_config,
                                    const std::string& model_name) {
  return TokenizerLoader(find, model_config, model_name).load();
}

}  // namespace clearhead
