#include "text/tokenizer_class.h"

#include <algorithm>

#include "base/string_util.h"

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
                               {"pad_token", "<pad>"}};
  return {
      {{"Bert", "DistilBert"}, {"bert", "distilbert"}, bert, bert_tokens},
      {{"MPNet"}, {"mpnet"}, mpnet, with(roberta_tokens, "unk_token", "[UNK]"), true},
      {{"GPT2"}, {"gpt2"}, gpt2, gpt2_tokens},
      {{"Roberta", "Bart"}, {"roberta", "bart"}, roberta, roberta_tokens, true},
      {{"Qwen2"}, {"qwen2", "qwen3"}, qwen2, with(end_tokens, "pad_token", end)},
      {{"Marian"}, {"marian"}, marian, with(spm_tokens, "pad_token", "<pad>")},
      {{"XLMRoberta"}, {"xlm-roberta"}, none, roberta_tokens},
      {{"T5"}, {"t5", "mt5"}, none, with(spm_tokens, "pad_token", "<pad>")},
      {{"Llama"}, {"llama", "mistral"}, none, with(spm_tokens, "bos_token", "<s>")},
      {{"Gemma"}, {"gemma2"}, none, gemma_tokens},
      {{"GPTNeoX"}, {"gpt_neox"}, none, with(gpt2_tokens, "pad_token", "<|padding|>")},
  };
}

}  // namespace

const TokenizerClass* find_tokenizer_class(const Json& config, std::string_view model_type) {
  static const std::vector<TokenizerClass> classes = list_tokenizer_classes();
  const std::string full_name = config["tokenizer_class"].string_or("");
  const std::string name =
      replace_all(replace_all(full_name, "TokenizerFast", ""), "Tokenizer", "");
  for (const TokenizerClass& candidate : classes) {
    const auto matches = full_name.empty() ? std::ranges::count(candidate.model_types, model_type)
                                           : std::ranges::count(candidate.names, name);
    if (matches > 0) return &candidate;
  }
  return nullptr;
}

}  // namespace clearhead
