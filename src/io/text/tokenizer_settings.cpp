#include "text/tokenizer_settings.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "text/spm_conversion.h"

namespace clearhead {
namespace {

using Slot = PostProcessor::Slot;

/// BERT's three settings, laid over a normaliser of that kind, or over the class's defaults.
BertNormalizerOptions bert_options(const Json& stage, FunctionRef<Json(const char*)> setting) {
  const bool lower = setting("do_lower_case").otherwise(stage["lowercase"]).bool_or(true);
  // Null is a value here: accents then go if capitals do.
  const Json accents =
      setting("strip_accents").exists() ? setting("strip_accents") : stage["strip_accents"];
  const Json chinese = setting("tokenize_chinese_chars").otherwise(stage["handle_chinese_chars"]);
  return {.clean = stage["clean_text"].bool_or(true),
          .space_out_chinese = chinese.bool_or(true),
          .strip_accents = accents.bool_or(lower),
          .lower = lower};
}

std::vector<PreTokenizer> pre_tokenizers(const std::string& list) {
  return read_pre_tokenizers(
      built_in_stage(R"({"type": "Sequence", "pretokenizers": [)" + list + "]}"));
}

}  // namespace

TokenizerSettings::TokenizerSettings(TokenizerSources sources, const TokenizerClass& kind,
                                     std::string_view model_type)
    : sources_(std::move(sources)), recipe_(kind.recipe), special_(sources_, kind) {
  refuse_unsupported(model_type);
}

Json TokenizerSettings::setting(std::string_view key) const {
  return sources_.tokens_map[key].exists() ? sources_.tokens_map[key] : sources_.config[key];
}

std::string TokenizerSettings::token(const std::string& role) const {
  const auto all = special_.by_role();
  if (!all.contains(role)) setting(role).reject("this tokenizer needs that token");
  return all.at(role);
}

std::map<std::string, std::string> TokenizerSettings::roles(const TextPipeline& pipeline) const {
  auto all = special_.by_role();
  std::erase_if(all, [&](const auto& role) { return !pipeline.find(role.second); });
  return all;
}

bool TokenizerSettings::truncates_left() const {
  const Json side = setting("truncation_side");
  if (!side.present()) return sources_.tokenizer["truncation"]["direction"].string_or("") == "Left";
  if (side.as_string() != "left" && side.as_string() != "right") side.unsupported("left and right");
  return side.as_string() == "left";
}

bool TokenizerSettings::changes_prefix_space() const {
  const Json wanted = setting("add_prefix_space");
  if (!wanted.present()) return false;
  const Json stages = sources_.tokenizer["pre_tokenizer"];
  if (const auto stage = find_stage(stages, "ByteLevel"))
    return wanted.as_bool() != (*stage)["add_prefix_space"].bool_or(true);
  const auto stage = find_stage(stages, "Metaspace");
  return stage && wanted.as_bool() != (Metaspace(*stage).prepend != Metaspace::Prepend::never);
}

/// The first of BERT's settings that asks for what tokenizer.json does not do, or null.
const char* TokenizerSettings::changed_bert_setting() const {
  const Json stage = sources_.tokenizer["normalizer"];
  const auto with_only = [&](std::string_view key) {
    return bert_options(stage, [&](const char* name) {
      return name == key ? setting(name) : Json::empty("")[name];
    });
  };
  for (const char* key : {"do_lower_case", "strip_accents", "tokenize_chinese_chars"}) {
    const bool is_berts = stage["type"].string_or("") == "BertNormalizer";
    if (is_berts ? with_only(key) != with_only("") : setting(key).present()) return key;
  }
  return nullptr;
}

void TokenizerSettings::refuse_unsupported(std::string_view model_type) const {
  const Json& file = sources_.tokenizer;
  const auto refuse = [&](const char* key, std::string_view advice) {
    setting(key).reject(fmt::format("clearhead does not support that{}", advice),
                        ErrorKind::unsupported);
  };
  constexpr std::string_view kMakeAgree =
      " for this tokenizer unless tokenizer.json agrees; save the tokenizer again with "
      "transformers";
  if (setting("fast_tokenizer_files").truthy())
    refuse("fast_tokenizer_files", "; save the tokenizer as tokenizer.json, and remove the key");
  for (const char* key : {"split_special_tokens", "sp_model_kwargs"}) {
    if (recipe_ == Recipe::marian && setting(key).truthy()) refuse(key, " for Marian");
  }
  // The corrected expression is the one that tells capitals apart.
  if (model_type == "mistral" && setting("fix_mistral_regex").truthy() &&
      file["model"]["vocab"].size() > 100'000 &&
      file["pre_tokenizer"].dump().find("p{Lu}") == std::string::npos) {
    refuse("fix_mistral_regex", kMakeAgree);
  }
  if (recipe_ != Recipe::foreign) return;
  if (changes_prefix_space()) refuse("add_prefix_space", kMakeAgree);
  if (find_stage(file["normalizer"], "BertNormalizer") && changed_bert_setting() != nullptr)
    refuse(changed_bert_setting(), kMakeAgree);
  const std::string language = setting("src_lang").string_or("");
  if (file["post_processor"].dump().find(language) == std::string::npos)
    refuse("src_lang", kMakeAgree);
}

void TokenizerSettings::set_word_piece_stages(TextPipeline::Parts& parts) const {
  if (!has_file() || changed_bert_setting() != nullptr) {
    const Json stage =
        find_stage(sources_.tokenizer["normalizer"], "BertNormalizer").value_or(Json::empty(""));
    parts.normalizers = {
        bert_normalizer(bert_options(stage, [&](const char* key) { return setting(key); }))};
  }
  if (has_file()) return;
  parts.pre_tokenizers = pre_tokenizers(R"({"type": "BertPreTokenizer"})");
  parts.decoders = read_decoders(built_in_stage(R"({"type": "WordPiece"})"));
}

void TokenizerSettings::set_byte_level_stages(TextPipeline::Parts& parts) const {
  constexpr std::string_view kQwenWords =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
      R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  if (has_file() && !changes_prefix_space()) return;
  const bool is_qwen = recipe_ == Recipe::qwen2;
  const std::string split =
      fmt::format(R"({{"type": "Split", "pattern": {{"Regex": {}}}}}, )", json_string(kQwenWords));
  parts.pre_tokenizers = pre_tokenizers(
      fmt::format(R"({}{{"type": "ByteLevel", "add_prefix_space": {}, "use_regex": {}}})",
                  is_qwen ? split : "", setting("add_prefix_space").bool_or(false), !is_qwen));
  if (has_file()) return;
  if (is_qwen) parts.normalizers = read_normalizers(built_in_stage(R"({"type": "NFC"})"));
  parts.decoders = read_decoders(built_in_stage(R"({"type": "ByteLevel"})"));
}

void TokenizerSettings::set_metaspace_stages(TextPipeline::Parts& parts) const {
  const bool is_llama = recipe_ == Recipe::llama;
  // No tokenizer.json of Llama's older form says either, so there a setting always counts.
  const bool is_set = setting("legacy").present() || setting("add_prefix_space").present();
  if (has_file() && (is_llama ? !is_set : !changes_prefix_space())) return;
  const bool prefix = recipe_ == Recipe::t5 || setting("add_prefix_space").bool_or(true);
  const bool only_first = is_llama && !setting("legacy").bool_or(false);
  const std::string metaspace =
      fmt::format(R"({{"type": "Metaspace", "prepend_scheme": "{}", "split": {}}})",
                  prefix ? (only_first ? "first" : "always") : "never", !is_llama);
  if (!is_llama) {
    parts.pre_tokenizers = pre_tokenizers(R"({"type": "WhitespaceSplit"}, )" + metaspace);
    parts.decoders = read_decoders(built_in_stage(metaspace));
    return;
  }
  parts.normalizers.clear();
  parts.pre_tokenizers = pre_tokenizers(metaspace);
  parts.decoders = read_decoders(built_in_stage(
      fmt::format(R"({{"type": "Sequence", "decoders": [)"
                  R"({{"type": "Replace", "pattern": {{"String": "▁"}}, "content": " "}}, )"
                  R"({{"type": "ByteFallback"}}, {{"type": "Fuse"}}, )"
                  R"({{"type": "Strip", "content": " ", "start": {}}}]}})",
                  prefix ? 1 : 0)));
}

void TokenizerSettings::set_framing(const Tokens& tokens, PostProcessor& framing) const {
  const auto id_of = [&](const std::string& role) {
    const std::string content = token(role);
    const auto is_it = [&](const auto& entry) { return entry.token.content == content; };
    return std::ranges::find_if(tokens, is_it)->token.id;
  };
  const auto moves = [&](const std::string& role, const Slot& slot) {
    return !has_file() || (setting(role).present() && (slot.text >= 0 || slot.id != id_of(role)));
  };
  const auto moves_either = [&](const std::string& first, const std::string& last) {
    return moves(first, framing.single.front()) || moves(last, framing.single.back());
  };
  const auto if_added = [&](const std::string& role) {
    const bool added = setting("add_" + role).bool_or(false) && special_.by_role().contains(role);
    return added ? std::optional(id_of(role)) : std::nullopt;
  };
  const bool like_roberta = recipe_ == Recipe::roberta || recipe_ == Recipe::mpnet;
  if (recipe_ == Recipe::bert && moves_either("cls_token", "sep_token")) {
    framing = bert_framing(id_of("cls_token"), id_of("sep_token"));
  } else if (like_roberta && moves_either("cls_token", "sep_token")) {
    framing = roberta_framing(id_of("cls_token"), id_of("sep_token"));
    framing.trim_offsets = true;
  } else if (recipe_ == Recipe::xlm_roberta && moves_either("bos_token", "eos_token")) {
    framing = roberta_framing(id_of("bos_token"), id_of("eos_token"));
  } else if (recipe_ == Recipe::t5 && moves("eos_token", framing.single.back())) {
    framing = bracket_each_text(std::nullopt, id_of("eos_token"));
    for (Slot& slot : framing.pair) slot.type = 0;
  } else if (recipe_ == Recipe::marian) {
    const Slot end{.id = id_of("eos_token")};
    framing = {.single = {{.text = 0}, end}, .pair = {{.text = 0}, {.text = 1}, end}};
  } else if (!has_file()) {  // With a tokenizer.json, transformers ignores these two.
    framing = bracket_each_text(if_added("bos_token"), if_added("eos_token"));
  }
  if (recipe_ == Recipe::roberta) {
    framing.trim_offsets = setting("trim_offsets").bool_or(framing.trim_offsets);
    framing.keep_first_space = setting("add_prefix_space").bool_or(framing.keep_first_space);
  }
  const Json inputs = setting("model_input_names");
  if (inputs.present() && inputs.dump().find("token_type_ids") == std::string::npos) {
    for (Slot& slot : framing.pair) slot.type = 0;  // The model would never be given them.
  }
}

void TokenizerSettings::set_tokens(TextPipeline::Parts& parts) const {
  std::set<std::string> in_file;
  for (const AddedToken& token : parts.added_tokens) in_file.insert(token.content);
  Tokens tokens = special_.numbered(parts.model->vocabulary(), parts.added_tokens);
  set_framing(tokens, parts.post_processor);
  const auto frames = [&](int id) {
    return std::ranges::any_of(parts.post_processor.pair,
                               [id](const Slot& slot) { return slot.text < 0 && slot.id == id; });
  };
  const bool splits = setting("split_special_tokens").bool_or(false);
  parts.added_tokens.clear();
  for (auto& [token, implied, has_flags] : tokens) {
    // A class's default holds its id, but no setting asks for it to be a token.
    if (implied && has_file() && !in_file.contains(token.content) && !frames(token.id)) continue;
    token.split = splits && token.special;
    parts.added_tokens.push_back(std::move(token));
  }
}

TextPipeline::Parts TokenizerSettings::spm_parts() const {
  const SpmFile& file = *sources_.spm;
  if (recipe_ == Recipe::llama) return llama_parts(file);
  if (recipe_ == Recipe::gemma) return gemma_parts(file);
  if (recipe_ == Recipe::t5) return t5_parts(file, setting("extra_ids").int_or(100, 0, 100'000));
  if (recipe_ == Recipe::xlm_roberta) {
    return xlm_roberta_parts(
        file, {token("bos_token"), token("pad_token"), token("eos_token"), token("unk_token")},
        token("mask_token"));
  }
  std::map<int, std::string> names;
  for (const AddedToken& token : special_.listed({})) names[token.id] = token.content;
  return plain_parts(file, names, !setting("legacy").exists() || setting("legacy").truthy());
}

TextPipeline TokenizerSettings::apply(TextPipeline::Parts parts) const {
  using enum TokenizerClass::Recipe;
  const auto is_any = [&](std::initializer_list<Recipe> recipes) {
    return std::ranges::count(recipes, recipe_) > 0;
  };
  if (is_any({bert, mpnet})) set_word_piece_stages(parts);
  if (is_any({gpt2, roberta, qwen2, neox})) set_byte_level_stages(parts);
  if (is_any({llama, xlm_roberta}) || (recipe_ == t5 && !has_file())) set_metaspace_stages(parts);
  if (is_any({bert, mpnet, gemma}) && setting("unk_token").present())
    parts.model->use_unknown(token("unk_token"));
  set_tokens(parts);

  const bool is_bpe = has_file() ? subword_model_type(sources_.tokenizer["model"]) == "BPE"
                                 : is_any({gpt2, roberta, qwen2, llama, gemma}) ||
                                       (recipe_ == plain && sources_.spm->is_bpe);
  const char* even_bpe = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output";
  parts.cleans_spaces =
      setting("clean_up_tokenization_spaces").truthy() && (!is_bpe || setting(even_bpe).truthy());
  return TextPipeline(std::move(parts));
}

}  // namespace clearhead
