#include "api/impl.h"
#include "base/error.h"
#include "cpu/levels.h"
#include "families/loader.h"
#include "families/plan.h"
#include "hub/repository.h"

namespace clearhead {
namespace {

Json optional_json(Repository& repository, const std::string& file) {
  const std::optional<std::string> path = repository.find(file);
  return path ? Json::load(*path) : Json::empty(file);
}

Origin origin_of(const Repository& repository) {
  return {repository.name(), repository.commit(), repository.folder()};
}

Info describe(const Repository& repository, const Blueprint& blueprint) {
  const Spec& spec = blueprint.spec;
  return {origin_of(repository),
          {.family = spec.family,
           .layers = spec.stack.depth(),
           .heads = spec.stack.shape.heads,
           .kv_heads = spec.stack.shape.kv_heads,
           .head_dim = spec.stack.shape.dim,
           .width = spec.width,
           .mlp_width = spec.stack.mlp_width,
           .vocab = spec.vocab,
           .context = spec.context,
           .parameters = count_parameters(blueprint)}};
}

std::optional<int> find_bos(const Json& config, const LoadOptions& options) {
  if (!options.bos) return std::nullopt;
  const Json id = config["bos_token_id"];
  if (!id.present()) id.reject("--bos needs it", ErrorKind::invalid_argument);
  return id.as_int();
}

std::shared_ptr<const Tokenizer::Impl> open_tokenizer(Repository& repository,
                                                      std::optional<int> bos) {
  TextPipeline pipeline(Json::load(repository.require("tokenizer.json")));
  return std::make_shared<Tokenizer::Impl>(
      Tokenizer::Impl{origin_of(repository), std::move(pipeline), bos});
}

std::shared_ptr<const Backend> make_backend(const LoadOptions& options) {
  if (options.dtype != "f32") {
    fail(ErrorKind::unsupported, "dtype {} is not available; use f32", quote(options.dtype));
  }
  if (options.device != "cpu") {
    fail(ErrorKind::unsupported, "device {} is not available in this build; use cpu",
         quote(options.device));
  }
  return cpu::make_backend(options.threads);
}

/// All of a model's files, found or downloaded, with the weights still on disk. The config comes
/// first, so that an unsupported model is refused before its weights are fetched.
struct Checkpoint {
  Checkpoint(const std::string& name, const LoadOptions& options)
      : repository(name, options),
        config(Json::load(repository.require("config.json"))),
        blueprint(read_blueprint(config)),
        bos(find_bos(config, options)),
        generation_config(optional_json(repository, "generation_config.json")),
        tensors(open_weights(repository)) {
    if (generation_config.size() == 0) generation_config = config;
    try {
      tokenizer = open_tokenizer(repository, bos);
    } catch (const Error& error) {
      // Ids still work without a tokenizer, so this error waits until text is given.
      if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::unsupported) throw;
      tokenizer_error = error;
    }
    repository.remember();
  }

  Repository repository;
  Json config;
  Blueprint blueprint;
  std::optional<int> bos;
  Json generation_config;
  TensorIndex tensors;
  std::shared_ptr<const Tokenizer::Impl> tokenizer;
  std::optional<Error> tokenizer_error;
};

}  // namespace

Model load(const std::string& name, const LoadOptions& options) {
  const std::shared_ptr<const Backend> backend = make_backend(options);
  const Checkpoint checkpoint(name, options);
  return Model(std::make_shared<Model::Impl>(
      Model::Impl{.info = describe(checkpoint.repository, checkpoint.blueprint),
                  .runtime = {options.dtype, backend->name(), backend->threads()},
                  .transformer = load_transformer(checkpoint.blueprint, checkpoint.tensors,
                                                  checkpoint.repository.name(), backend),
                  .generation_config = checkpoint.generation_config,
                  .bos = checkpoint.bos,
                  .tokenizer = checkpoint.tokenizer,
                  .tokenizer_error = checkpoint.tokenizer_error}));
}

Info pull(const std::string& name, const LoadOptions& options) {
  const Checkpoint checkpoint(name, options);
  return describe(checkpoint.repository, checkpoint.blueprint);
}

Info info(const std::string& name, const LoadOptions& options) {
  Repository repository(name, options);
  const Json config = Json::load(repository.require("config.json"));
  repository.remember();
  return describe(repository, read_blueprint(config));
}

Tokenizer load_tokenizer(const std::string& name, const LoadOptions& options) {
  Repository repository(name, options);
  const Json config = options.bos ? optional_json(repository, "config.json") : Json::empty("");
  Tokenizer tokenizer(open_tokenizer(repository, find_bos(config, options)));
  repository.remember();
  return tokenizer;
}

std::string version() { return CLEARHEAD_VERSION; }

}  // namespace clearhead
