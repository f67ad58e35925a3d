#include "text/tokenizer_class.h"

#include <algorithm>

#include "base/string_util.h"
#include "text/stages.h"
#include "text/subword_model.h"

namespace clearhead {
namespace {

std::vector<TokenizerClass> list_tokenizer_classes() {
  using enum TokenizerClass::Recipe;
  using Tokens = std::map<std::string, std::string>;
  const auto with = [](Tokens tokens, const std::string& role, const std::string& token) {
    tokens[role] = token;
    return tokens;
  };
  const std::string end = "<|endoftext|>";
  const Tokens bert_tokens = {{"unk_token", "[UNK]"},
                              {"sep_token", "[SEP]"},
                              {"pad_token", "[PAD]"},
                              {"cls_token", "[CLS]"},
                              {"mask_token", "[MASK]"}};
  const Tokens roberta_tokens = {
      {"bos_token", "<s>"},   {"eos_token", "</s>"}, {"unk_token", "<unk>"},  {"sep_token", "</s>"},
      {"pad_token", "<pad>"}, {"cls_token", "<s>"},  {"mask_token", "<mask>"}};
  const Tokens end_tokens = {{"eos_token", end}, {"unk_token", end}};
  const Tokens gpt2_tokens = with(end_tokens, "bos_token", end);
  const Tokens spm_tokens = {{"eos_token", "</s>"}, {"unk_token", "<unk>"}};
  const Tokens gemma_tokens = {{"bos_token", "<bos>"},
                               {"eos_token", "<eos>"},
                               {"unk_token", "<unk>"},
                               {"pad_token", "<pad>"},
                               {"mask_token", "<mask>"}};
  return {
      {{"Bert", "DistilBert", "Electra", "MobileBert", "SqueezeBert", "ConvBert"},
       {"bert", "distilbert", "electra"},
       bert,
       bert_tokens},
      {{"MPNet"}, {"mpnet"}, mpnet, with(roberta_tokens, "unk_token", "[UNK]")},
      {{"GPT2"}, {"gpt2", "gpt_neo", "opt"}, gpt2, gpt2_tokens},
      {{"Roberta", "Bart"}, {"roberta", "bart"}, roberta, roberta_tokens},
      {{"Qwen2"}, {"qwen2", "qwen3", "qwen3_moe"}, qwen2, with(end_tokens, "pad_token", end)},
      {{"Marian"}, {"marian"}, marian, with(spm_tokens, "pad_token", "<pad>")},
      {{"XLMRoberta"}, {"xlm-roberta"}, xlm_roberta, roberta_tokens},
      {{"T5"}, {"t5", "mt5"}, t5, with(spm_tokens, "pad_token", "<pad>")},
      {{"Llama"}, {"llama", "mistral"}, llama, with(spm_tokens, "bos_token", "<s>")},
      {{"Gemma"}, {"gemma2", "gemma3", "gemma3_text"}, gemma, gemma_tokens},
      {{"GPTNeoX"},
       {"gpt_neox", "olmo", "olmoe"},
       neox,
       with(gpt2_tokens, "pad_token", "<|padding|>")},
  };
}

std::string short_name(std::string_view named) {
  return replace_all(replace_all(named, "TokenizerFast", ""), "Tokenizer", "");
}

bool is_plain(std::string_view named) {
  return named == "TokenizersBackend" || named == "PythonBackend" ||
         short_name(named) == "PreTrained" || short_name(named) == "Bloom";
}

/// For these, transformers takes the files as they are, whatever class they name.
bool ignores_class(std::string_view model_type) {
  constexpr std::string_view kTypes =
      "granite granitemoe mistral mixtral modernbert olmo2 olmo3 phi3";
  return std::ranges::count(split(kTypes, ' '), model_type) > 0;
}

bool is_of_its_kind(TokenizerClass::Recipe recipe, const Json& file) {
  using enum TokenizerClass::Recipe;
  const std::string type = subword_model_type(file["model"]);
  const bool byte_level = find_stage(file["pre_tokenizer"], "ByteLevel").has_value();
  switch (recipe) {
    case bert:
    case mpnet: return type == "WordPiece";
    case t5:
    case xlm_roberta: return type == "Unigram";
    case llama:
    case gemma: return type == "BPE" && !byte_level;
    case marian: return false;
    default: return type == "BPE" && byte_level;
  }
}

}  // namespace

const TokenizerClass* find_tokenizer_class(std::string_view named, std::string_view model_type) {
  static const std::vector<TokenizerClass> classes = list_tokenizer_classes();
  for (const TokenizerClass& candidate : classes) {
    const auto matches = named.empty() ? std::ranges::count(candidate.model_types, model_type)
                                       : std::ranges::count(candidate.names, short_name(named));
    if (matches > 0) return &candidate;
  }
  return nullptr;
}

bool has_plain_class(std::string_view named, std::string_view model_type) {
  if (model_type == "qwen2") return false;  // Its own class, whichever is named.
  // transformers has no class on record for Llama and SmolLM3.
  const bool has_none = model_type.empty() || model_type == "llama" || model_type == "smollm3";
  return ignores_class(model_type) || is_plain(named) || (named.empty() && has_none);
}

TokenizerClass class_for_file(std::string_view named, std::string_view model_type,
                              const Json& file) {
  using enum TokenizerClass::Recipe;
  const bool as_it_is = has_plain_class(named, model_type);
  const TokenizerClass* known =
      find_tokenizer_class(model_type == "qwen2" ? "" : named, model_type);
  if (known == nullptr) return {.recipe = as_it_is ? plain : foreign};
  return as_it_is || !is_of_its_kind(known->recipe, file)
             ? TokenizerClass{.special = known->special}
             : *known;
}

}  // namespace clearhead
