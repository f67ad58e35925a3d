#include "checkpoint/other_formats.h"

#include "base/error.h"
#include "base/string_util.h"
#include "hub/names.h"

namespace clearhead {
namespace {

[[noreturn]] void refuse_gguf(const std::string& name) {
  fail(ErrorKind::unsupported,
       "{} is a GGUF model, which clearhead does not read; use the model that it was made from, or "
       "convert it with transformers: AutoModelForCausalLM.from_pretrained(FOLDER, "
       "gguf_file=FILE).save_pretrained(NEW_FOLDER)",
       name);
}

}  // namespace

void refuse_gguf_name(const std::string& name) {
  if (is_folder(name)) return;
  const size_t colon = name.find(':');
  const bool picks_precision = colon != std::string::npos && name.find('/') < colon &&
                               is_hub_name(name.substr(0, colon)) && !is_file(name);
  if (picks_precision || ascii_lower(name).ends_with(".gguf")) refuse_gguf(name);
}

std::optional<std::string> find_adapter_config(Repository& repository) {
  std::optional<std::string> path;
  const auto look = [&] { path = repository.find("adapter_config.json"); };
  // Few programs ask for this file, so most caches have no note of it. One that applied the adapter
  // would have cached it, so offline mode does not warn.
  repository.is_offline() ? (void)repository.doubt_in(look) : look();
  return path;
}

void refuse_adapter(Repository& repository) {
  if (!find_adapter_config(repository)) return;
  fail(ErrorKind::unsupported,
       "{} holds a PEFT adapter (adapter_config.json), where a whole model is needed; merge it "
       "with peft, and use the new folder: PeftModel.from_pretrained(BASE_MODEL, "
       "ADAPTER).merge_and_unload().save_pretrained(NEW_FOLDER)",
       repository.name());
}

void refuse_other_formats(Repository& repository) {
  const std::vector<std::string> files = repository.file_names();
  for (const std::string& file : files) {
    if (ascii_lower(file).ends_with(".gguf")) refuse_gguf(repository.name());
  }
  for (const std::string& file : files) {
    if (file.ends_with(".onnx") || file == "tf_model.h5" || file == "flax_model.msgpack") {
      fail(ErrorKind::unsupported,
           "{} has its weights as {}, which clearhead does not read; use the model that it was "
           "made from, saved as safetensors",
           repository.name(), quote(file));
    }
  }
}

}  // namespace clearhead
