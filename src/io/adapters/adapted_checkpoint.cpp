#include "adapters/adapted_checkpoint.h"

#include <cstdio>
#include <filesystem>

#include "adapters/adapted_config.h"
#include "base/error.h"
#include "base/string_util.h"
#include "checkpoint/hugging_face.h"
#include "families/loader.h"

namespace clearhead {
namespace {

TensorIndex open_adapter_weights(Repository& files) {
  if (!files.has("adapter_model.safetensors") && files.has("adapter_model.bin")) {
    fail(ErrorKind::unsupported,
         "{} has only pickled weights (adapter_model.bin), which can run code and are never "
         "opened; if you trust it, load it with peft and save it again, which writes safetensors",
         files.name());
  }
  return open_safetensors(files.require("adapter_model.safetensors"));
}

/// What still names the model from another folder, or after its branch has moved.
std::string pinned_name(const Origin& origin) {
  return origin.revision.empty() ? std::filesystem::weakly_canonical(origin.folder).string()
                                 : origin.model + "@" + origin.revision;
}

/// A folder or a short name has no owner to compare.
bool names_model(const std::string& noted, const Origin& origin) {
  const std::string given =
      ascii_lower(origin.revision.empty() ? pinned_name(origin) : origin.model);
  std::string name = ascii_lower(noted);
  while (name.ends_with('/')) name.pop_back();
  const auto last_part = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
  const auto has_owner = [](const std::string& path) {
    return std::ranges::count(path, '/') == 1 && path[0] != '/' && path[0] != '.';
  };
  return has_owner(name) && has_owner(given) ? name == given : last_part(name) == last_part(given);
}

class AdaptedCheckpoint final : public Checkpoint {
 public:
  AdaptedCheckpoint(std::unique_ptr<Checkpoint> base, Repository files, LoraConfig lora,
                    const LoadOptions& options)
      : base_(std::move(base)),
        files_(std::move(files)),
        own_(hugging_face_checkpoint(files_)),
        lora_(std::move(lora)),
        config_(config_for_task(base_->settings("config.json"), lora_.task_class())),
        tensors_(match_tensors()) {
    const auto warn = [&](const std::string& message) {
      options.on_warning ? options.on_warning(message)
                         : fmt::print(stderr, "clearhead: {}\n", message);
    };
    const Origin under = base_->origin();
    const std::string noted = lora_.base_name();
    if (!noted.empty() && under.folder != files_.folder() && under.model != noted &&
        !names_model(noted, under)) {
      warn(fmt::format("the adapter {} was trained on {}, so it may mean nothing in {}",
                       files_.name(), quote(noted), under.model));
    }
    if (!tensors_.unused().empty()) {
      warn(fmt::format("the adapter {} also changes parts that no result here depends on, as in {}",
                       files_.name(), quote(tensors_.unused()[0])));
    }
  }

  [[nodiscard]] Origin origin() const override {
    Origin origin = own_->origin();
    origin.base = pinned_name(base_->origin());
    return origin;
  }

  [[nodiscard]] std::string subfolder() const override {
    return holder_of("modules.json").subfolder();
  }

  std::optional<Json> find_settings(const std::string& name) override {
    return name == "config.json" ? config_ : holder_of(name).find_settings(name);
  }

  Json settings(const std::string& name) override {
    return name == "config.json" ? config_ : holder_of(name).settings(name);
  }

  TensorIndex tensors(const std::string& module) override {
    if (!module.empty()) return holder_of(module).tensors(module);
    TensorIndex tensors = base_->tensors("");
    Blueprint blueprint = read_blueprint(config_);
    reconcile(blueprint, tensors, base_->origin().model);
    tensors_.apply(tensors);
    return tensors;
  }

  std::variant<TokenizerFiles, Error> tokenizer(const Json& config) override {
    return (has_tokenizer() ? own_ : base_)->tokenizer(config);
  }

  std::optional<std::string> chat_template() override {
    std::optional<std::string> own = own_->chat_template();
    return own || has_tokenizer() ? own : base_->chat_template();
  }

  [[nodiscard]] std::optional<Precision> own_precision() const override {
    return base_->own_precision();
  }

  std::optional<Error> doubt_in(FunctionRef<void()> work) override {
    std::optional<Error> of_base;
    const std::optional<Error> own = own_->doubt_in([&] { of_base = base_->doubt_in(work); });
    return own ? own : of_base;
  }

  void remember(bool whole) override {
    base_->remember(whole);
    own_->remember(whole);
  }

 private:
  /// Twice, since the adapter's tensors say how large the table and the classifier are.
  AdapterTensors match_tensors() {
    (void)read_blueprint(config_);  // A base that cannot run is refused before any download.
    const TensorIndex file = open_adapter_weights(files_);
    const auto match = [&] {
      return AdapterTensors(file, lora_, ModelTensors(config_), files_.name(),
                            base_->origin().model);
    };
    const bool names_labels =
        !lora_.task_class().empty() && base_->origin().folder != files_.folder();
    config_ = config_for_tensors(
        config_, match(), names_labels ? own_->optional_settings("config.json") : Json::empty(""));
    AdapterTensors tensors = match();
    tensors.check_shapes();
    return tensors;
  }

  bool has_tokenizer() {
    return own_->find_settings("tokenizer_config.json") || files_.has("tokenizer.json");
  }

  /// sentence-transformers saves all its modules beside an adapter. Generation's settings are
  /// always the base's, as in PEFT.
  [[nodiscard]] Checkpoint& holder_of(const std::string& name) const {
    return name != "generation_config.json" && own_->find_settings("modules.json") ? *own_ : *base_;
  }

  std::unique_ptr<Checkpoint> base_;
  Repository files_;
  std::unique_ptr<Checkpoint> own_;  // The adapter's folder, for all but its weights.
  LoraConfig lora_;
  Json config_;
  AdapterTensors tensors_;
};

}  // namespace

std::unique_ptr<Checkpoint> apply_adapter(std::unique_ptr<Checkpoint> base, Repository files,
                                          LoraConfig config, const LoadOptions& options) {
  return std::make_unique<AdaptedCheckpoint>(std::move(base), std::move(files), std::move(config),
                                             options);
}

}  // namespace clearhead
