// A checkpoint in Hugging Face's files: JSON, safetensors and a tokenizer, in a folder or on the
// Hub.
#include "checkpoint/hugging_face.h"

#include <filesystem>
#include <set>

#include "base/error.h"
#include "checkpoint/other_formats.h"
#include "formats/text_file.h"

namespace clearhead {
namespace {

using From = Repository::From;

/// sentence-transformers keeps these at the root, wherever the transformer is.
From place_of(const std::string& settings) {
  const bool at_root = settings == "modules.json" ||
                       settings == "config_sentence_transformers.json" ||
                       settings.find('/') != std::string::npos;
  return at_root ? From::root : From::model;
}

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

std::optional<TensorIndex> find_weights(Repository& repository) {
  if (const auto path = repository.find("model.safetensors")) return open_safetensors(*path);
  const std::optional<std::string> index = repository.find("model.safetensors.index.json");
  return index ? std::optional(open_shards(repository, *index)) : std::nullopt;
}

/// The tensors in the folder that the repository has entered.
TensorIndex require_weights(Repository& repository) {
  if (auto tensors = find_weights(repository)) return *std::move(tensors);
  std::optional<Repository> converted = repository.known_conversion();
  const bool pickled = converted || repository.has("pytorch_model.bin") ||
                       repository.has("pytorch_model.bin.index.json");
  if (pickled && !converted) converted = repository.ask_for_conversion();
  if (converted) {
    if (auto tensors = find_weights(*converted)) return *std::move(tensors);
    return open_safetensors(converted->require("model.safetensors"));
  }
  if (!pickled) {
    refuse_other_formats(repository);
    return open_safetensors(repository.require("model.safetensors"));
  }
  fail(ErrorKind::unsupported,
       "{}{} has only pickled weights (pytorch_model.bin), which can run code and are never "
       "opened{}; if you trust it, load it in Python and save it again, which writes safetensors",
       repository.name(), repository.subfolder().empty() ? "" : "/" + repository.subfolder(),
       repository.commit().empty() ? "" : ", and no pull request that converts them was found");
}

TensorIndex model_weights(Repository& repository) {
  const Json named = read_model_config(repository)["transformers_weights"];
  if (!named.present()) return require_weights(repository);
  if (named.as_string().ends_with(".safetensors"))
    return open_safetensors(repository.require(named.as_string()));
  if (named.as_string().ends_with(".safetensors.index.json"))
    return open_shards(repository, repository.require(named.as_string()));
  named.unsupported("safetensors");
}

/// Empty unless modules.json starts with a Transformer in a subfolder.
std::string find_subfolder(Repository& repository) {
  const Json modules = optional_json(repository, "modules.json");
  if (!modules.is_array() || !modules.first()["type"].string_or("").ends_with("Transformer"))
    return "";
  std::string folder = module_folder(modules.first());
  if (folder.empty() || !repository.has(folder + "/config.json")) return "";
  // A second model at the root is the one that transformers loads.
  const bool second =
      repository.has("model.safetensors") || repository.has("model.safetensors.index.json");
  return second ? "" : folder;
}

class HuggingFaceCheckpoint final : public Checkpoint {
 public:
  explicit HuggingFaceCheckpoint(Repository repository) : repository_(std::move(repository)) {}

  [[nodiscard]] Origin origin() const override {
    return {repository_.name(), repository_.commit(), repository_.folder()};
  }

  [[nodiscard]] std::string subfolder() const override { return repository_.subfolder(); }

  std::optional<Json> find_settings(const std::string& name) override {
    const std::optional<std::string> path = repository_.find(name, place_of(name));
    return path ? std::optional(Json::load(*path)) : std::nullopt;
  }

  Json settings(const std::string& name) override {
    if (name == "config.json") return read_model_config(repository_);
    return Json::load(repository_.require(name, place_of(name)));
  }

  TensorIndex tensors(const std::string& module) override {
    if (module.empty()) return model_weights(repository_);
    Repository inner = repository_;
    inner.enter(module);
    return require_weights(inner);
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
      return load_tokenizer_files(find, config, repository_.name());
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

  std::optional<Error> doubt_in(FunctionRef<void()> work) override {
    return repository_.doubt_in(work);
  }

  void remember(bool whole) override {
    whole ? repository_.remember() : repository_.remember_if_new();
  }

 private:
  Repository repository_;
};

}  // namespace

std::unique_ptr<Checkpoint> hugging_face_checkpoint(Repository repository) {
  return std::make_unique<HuggingFaceCheckpoint>(std::move(repository));
}

std::string module_folder(const Json& module) {
  std::string folder = std::filesystem::path(module["path"].string_or("")).lexically_normal();
  if (folder.ends_with('/')) folder.pop_back();
  return folder == "." ? "" : folder;
}

Repository open_repository(const std::string& name, const LoadOptions& options) {
  refuse_gguf_name(name);
  Repository repository(name, options);
  // A doubt about modules.json matters only to sentence vectors, whose recipe meets it again.
  (void)repository.doubt_in([&] { repository.enter(find_subfolder(repository)); });
  return repository;
}

Json read_model_config(Repository& repository) {
  if (!repository.find("config.json")) {
    refuse_adapter(repository);
    refuse_other_formats(repository);
  }
  return Json::load(repository.require("config.json"));
}

Json optional_json(Repository& repository, const std::string& file) {
  const std::optional<std::string> path = repository.find(file);
  return path ? Json::load(*path) : Json::empty(file);
}

TensorIndex open_weights(Repository& repository) {
  refuse_adapter(repository);
  return model_weights(repository);
}

}  // namespace clearhead
