// A checkpoint in Hugging Face's files: JSON, safetensors and a tokenizer, in a folder or on the
// Hub.
#include "checkpoint/hugging_face.h"

#include <set>

#include "base/error.h"
#include "formats/text_file.h"

namespace clearhead {
namespace {

TensorIndex open_shards(Repository& repository, const std::string& index_path) {
  const Json weight_map = Json::load(index_path)["weight_map"];
  std::set<std::string> files;
  weight_map.for_each_member(
      [&](const std::string& /*tensor*/, const Json& file) { files.insert(file.as_string()); });
  TensorIndex tensors;
  for (const std::string& file : files) {
    TensorIndex shard = open_safetensors(repository.require(file));
    // A tensor that two shards hold is taken from the one that the index names.
    std::erase_if(
        shard, [&](const auto& entry) { return weight_map[entry.first].string_or(file) != file; });
    tensors.merge(shard);
  }
  return tensors;
}

class HuggingFaceCheckpoint final : public Checkpoint {
 public:
  HuggingFaceCheckpoint(const std::string& name, const LoadOptions& options)
      : repository_(name, options) {}

  [[nodiscard]] Origin origin() const override {
    return {repository_.name(), repository_.commit(), repository_.folder()};
  }

  std::optional<Json> find_settings(const std::string& name) override {
    const std::optional<std::string> path = repository_.find(name);
    return path ? std::optional(Json::load(*path)) : std::nullopt;
  }

  Json settings(const std::string& name) override { return Json::load(repository_.require(name)); }

  TensorIndex tensors(const std::string& module) override {
    if (module.empty()) return open_weights(repository_);
    return open_safetensors(repository_.require(module + "/model.safetensors"));
  }

  std::variant<TokenizerFiles, Error> tokenizer(const Json& config) override {
    bool downloading = false;  // Left set if a download is what failed.
    const FileFinder find = [&](const std::string& file) {
      downloading = true;
      std::optional<std::string> path = repository_.find(file);
      downloading = false;
      return path;
    };
    try {
      return load_tokenizer_files(find, config["model_type"].string_or(""), repository_.name());
    } catch (const Error& error) {
      const bool lacks_one =
          error.kind() == ErrorKind::not_found || error.kind() == ErrorKind::unsupported;
      if (downloading || !lacks_one) throw;
      return error;
    }
  }

  std::optional<std::string> chat_template() override {
    const std::optional<std::string> path = repository_.find("chat_template.jinja");
    return path ? std::optional(read_text(*path, {})) : std::nullopt;
  }

  void remember(bool whole) override {
    whole ? repository_.remember() : repository_.remember_if_new();
  }

 private:
  Repository repository_;
};

}  // namespace

std::unique_ptr<Checkpoint> open_checkpoint(const std::string& name, const LoadOptions& options) {
  return std::make_unique<HuggingFaceCheckpoint>(name, options);
}

Json optional_json(Repository& repository, const std::string& file) {
  const std::optional<std::string> path = repository.find(file);
  return path ? Json::load(*path) : Json::empty(file);
}

TensorIndex open_weights(Repository& repository) {
  const std::string single = "model.safetensors";
  if (const auto path = repository.find(single)) return open_safetensors(*path);
  if (const auto index = repository.find(single + ".index.json")) {
    return open_shards(repository, *index);
  }
  if (repository.has("pytorch_model.bin") || repository.has("pytorch_model.bin.index.json")) {
    fail(ErrorKind::unsupported,
         "{0} has only pickled weights (pytorch_model.bin), which can run code and are never "
         "opened; save it again as safetensors{1}",
         repository.name(),
         repository.commit().empty()
             ? ""
             : ", or use a converted revision such as " + repository.name() + "@refs/pr/N");
  }
  return open_safetensors(repository.require(single));
}

}  // namespace clearhead
