#include "formats/model_folder.h"

#include <filesystem>

#include "base/string_util.h"
#include "formats/file.h"

namespace clearhead {

std::vector<std::string> model_folder_paths(const std::string& folder) {
  constexpr std::string_view kNames =
      "model.safetensors model.safetensors.index.json config.json generation_config.json "
      "chat_template.jinja tokenizer.json tokenizer_config.json special_tokens_map.json "
      "added_tokens.json vocab.json vocab.txt merges.txt source.spm target.spm target_vocab.json "
      "tokenizer.model spiece.model sentencepiece.bpe.model adapter_config.json "
      "adapter_model.safetensors modules.json training/loss.svg training/state.safetensors "
      "training/log.jsonl";
  std::vector<std::string> paths;
  for (const std::string_view name : split(kNames, ' '))
    paths.push_back(folder + "/" + std::string(name));
  return paths;
}

void note_model_files(const std::string& folder) {
  if (!is_folder(folder)) return;
  std::vector<std::string> paths = model_folder_paths(folder);
  for (const std::filesystem::path& entry : folder_entries(folder)) {
    if (entry.extension() == ".safetensors") paths.push_back(entry);
  }
  for (const std::string& path : paths) {
    if (is_file(path)) (void)File::open(path);
  }
}

}  // namespace clearhead
