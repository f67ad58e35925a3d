#include "checkpoint/other_formats.h"

#include "base/error.h"
#include "base/string_util.h"
#include "hub/names.h"

namespace clearhead {

bool is_gguf_name(const std::string& name) {
  if (is_folder(name)) return false;
  const size_t colon = name.rfind(':');
  const std::string place = name.substr(0, colon);
  const bool picks_file = colon != std::string::npos && !is_file(name) &&
                          (is_folder(place) || (place.find('/') != std::string::npos &&
                                                is_hub_name(place.substr(0, place.find('@')))));
  return picks_file || ascii_lower(name).ends_with(".gguf");
}

void refuse_gguf_name(const std::string& name) {
  if (!is_gguf_name(name)) return;
  fail(ErrorKind::unsupported,
       "{} is a GGUF model, which learns only text or conversations, with `lora` and without "
       "`merge`; for a classifier or anything else, use the model that it was made from",
       name);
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
  constexpr size_t kListed = 30;
  std::vector<std::string> ggufs;
  for (const std::string& file : files) {
    if (ascii_lower(file).ends_with(".gguf") && ggufs.size() < kListed)
      ggufs.push_back(quote(file));
  }
  if (!ggufs.empty()) {
    fail(ErrorKind::invalid_argument,
         "{0} holds GGUF files; choose one after a colon, as {0}:FILE, out of {1}",
         repository.name(), join(ggufs, ", "));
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
