#include <unistd.h>

#include <filesystem>

#include "clearhead/error.hpp"
#include "families/loader.h"
#include "gguf/gguf_checkpoint.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  static const std::string path =
      temporary_name(std::filesystem::temp_directory_path() / "fuzz.gguf");
  File::append_to(path).write({reinterpret_cast<const char*>(data), size});
  try {
    const std::unique_ptr<Checkpoint> checkpoint = gguf_checkpoint(path, {.dtype = "auto"});
    const Json config = checkpoint->settings("config.json");
    TensorIndex tensors = checkpoint->tensors("");
    for (const auto& entry : tensors) (void)entry.second.read_all();
    if (const auto found = checkpoint->tokenizer(config); found.index() == 0) {
      const TextPipeline& pipeline = std::get<0>(found).pipeline;
      (void)pipeline.decode(ids_of(pipeline.frame(pipeline.encode(" A bank  é<s> 12"))));
    }
    Blueprint blueprint = read_blueprint(config);
    reconcile(blueprint, tensors, path);
    check_tensors(blueprint, tensors, path);
  } catch (const Error&) {
  }
  unlink(path.c_str());
  return 0;
}
