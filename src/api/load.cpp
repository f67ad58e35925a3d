#include <array>

#include "api/impl.h"
#include "base/error.h"
#include "cpu/levels.h"
#include "families/loader.h"
#include "families/plan.h"
#include "formats/text_file.h"
#include "hub/repository.h"
#include "train/trainer.h"

namespace clearhead {
namespace {

Origin origin_of(const Repository& repository) {
  return {repository.name(), repository.commit(), repository.folder()};
}

Info describe(const Repository& repository, const Blueprint& blueprint) {
  constexpr std::array kOutputs = {"vectors", "next-token", "masked-token", "labels"};
  const Spec& spec = blueprint.spec;
  return {origin_of(repository),
          {.family = spec.family,
           .kind = spec.encoder                                                  ? "encoder-decoder"
                   : spec.stack.causal || spec.head.kind == HeadKind::next_token ? "decoder"
                                                                                 : "encoder",
           .output = kOutputs[static_cast<size_t>(spec.head.kind)],
           .layers = spec.stack.depth(),
           .heads = spec.stack.shape.heads,
           .kv_heads = spec.stack.shape.kv_heads,
           .head_dim = spec.stack.shape.dim,
           .width = spec.width,
           .mlp_width = spec.stack.mlp_width(),
           .vocab = spec.vocab,
           .context = spec.context,
           .parameters = count_parameters(blueprint),
           .encoder_layers = spec.encoder ? spec.encoder->depth() : 0,
           .encoder_heads = spec.encoder ? spec.encoder->shape.heads : 0,
           .labels = spec.head.labels}};
}

std::optional<int> find_bos(const Json& config, const LoadOptions& options) {
  if (!options.bos) return std::nullopt;
  const Json id = config["bos_token_id"];
  if (!id.present()) id.reject("--bos needs it", ErrorKind::invalid_argument);
  return id.as_int();
}

/// `fetching` is left set if the failure was a download's.
Tokenizer::Impl open_tokenizer(Repository& repository, const Json& config,
                               const LoadOptions& options, bool& fetching) {
  const FileFinder find = [&](const std::string& file) {
    fetching = true;
    std::optional<std::string> path = repository.find(file);
    fetching = false;
    return path;
  };
  return {origin_of(repository),
          load_tokenizer_files(find, config["model_type"].string_or(""), repository.name()),
          find_bos(config, options)};
}

/// Ids still work without a tokenizer, so one that is absent or unknown fails only when text comes.
Deferred<Tokenizer::Impl> try_tokenizer(Repository& repository, const Json& config,
                                        const LoadOptions& options) {
  bool fetching = false;
  try {
    return open_tokenizer(repository, config, options, fetching);
  } catch (const Error& error) {
    if (fetching ||
        (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::unsupported))
      throw;
    return Error(error.kind(),
                 std::string(error.what()) + "; without a tokenizer, only --ids works");
  }
}

Json config_of(const Tokenizer::Impl* tokenizer) {
  return tokenizer != nullptr ? tokenizer->files.config : Json::empty("");
}

Deferred<Recipe> try_recipe(Repository& repository, const Spec& spec,
                            const Tokenizer::Impl* tokenizer) {
  try {
    return read_recipe(repository, spec, config_of(tokenizer));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::unsupported) throw;
    return error;
  }
}

void check_options(const LoadOptions& options) {
  parse_dtype(options.dtype);
  if (options.device != "cpu") {
    fail(ErrorKind::unsupported, "device {} is not available in this build; use cpu",
         quote(options.device));
  }
}

Repository open_repository(const std::string& name, const LoadOptions& options) {
  check_options(options);
  return {name, options};
}

/// All of a model's files, found or downloaded, with the weights still on disk. The config comes
/// first, so that an unsupported model is refused before its weights are fetched.
struct Checkpoint {
  Checkpoint(const std::string& name, const LoadOptions& options)
      : repository(open_repository(name, options)),
        config(Json::load(repository.require("config.json"))),
        blueprint(read_blueprint(config)),
        bos(find_bos(config, options)),
        generation_config(config),
        tensors(open_weights(repository)),
        tokenizer(try_tokenizer(repository, config, options)),
        recipe(try_recipe(repository, blueprint.spec, tokenizer.get())) {
    drop_absent_head(blueprint, tensors);
    classifier_limit = read_cross_encoder(repository, blueprint.spec, config_of(tokenizer.get()));
    if (blueprint.spec.head.kind == HeadKind::next_token) {
      const Json settings = optional_json(repository, "generation_config.json");
      if (settings.size() > 0) generation_config = settings;
      const auto path =
          blueprint.spec.encoder ? std::nullopt : repository.find("chat_template.jinja");
      if (path) chat_template = read_text(*path, {});
    }
    repository.remember();
  }

  Repository repository;
  Json config;
  Blueprint blueprint;
  std::optional<int> bos;
  Json generation_config;
  TensorIndex tensors;
  Deferred<Tokenizer::Impl> tokenizer;
  Deferred<Recipe> recipe;
  std::optional<std::string> chat_template;
  std::optional<int> classifier_limit;
};

Deferred<Embedder> make_embedder(const Deferred<Recipe>& recipe, const Backend& backend) {
  if (recipe.get() == nullptr) return recipe.error();
  return Embedder(recipe.require(), backend);
}

}  // namespace

Model load(const std::string& name, const LoadOptions& options) {
  const std::shared_ptr<const Backend> backend =
      cpu::make_backend(options.threads, parse_dtype(options.dtype));
  Checkpoint checkpoint(name, options);
  trim_heap();  // A tokenizer's JSON takes several times what is kept of it.
  return Model(std::make_shared<Model::Impl>(Model::Impl{
      .info = describe(checkpoint.repository, checkpoint.blueprint),
      .runtime = {options.dtype, backend->name(), backend->threads()},
      .transformer = load_transformer(checkpoint.blueprint, checkpoint.tensors,
                                      checkpoint.repository.name(), backend, options.heartbeat),
      .config = checkpoint.config,
      .generation_config = checkpoint.generation_config,
      .bos = checkpoint.bos,
      .tokenizer = std::move(checkpoint.tokenizer),
      .embedder = make_embedder(checkpoint.recipe, *backend),
      .chat_template = checkpoint.chat_template,
      .classifier_limit = checkpoint.classifier_limit}));
}

Info pull(const std::string& name, const LoadOptions& options) {
  const Checkpoint checkpoint(name, options);
  check_tensors(checkpoint.blueprint, checkpoint.tensors, checkpoint.repository.name());
  return describe(checkpoint.repository, checkpoint.blueprint);
}

Info info(const std::string& name, const LoadOptions& options) {
  Repository repository = open_repository(name, options);
  const Json config = Json::load(repository.require("config.json"));
  repository.remember_if_new();
  return describe(repository, read_blueprint(config));
}

Tokenizer load_tokenizer(const std::string& name, const LoadOptions& options) {
  Repository repository = open_repository(name, options);
  const Json config = optional_json(repository, "config.json");
  bool fetching = false;
  Tokenizer tokenizer(
      std::make_shared<Tokenizer::Impl>(open_tokenizer(repository, config, options, fetching)));
  repository.remember_if_new();
  return tokenizer;
}

Evaluation train(const std::string& file, const std::string& folder, const TrainOptions& options) {
  return train_in_team(file, folder, options, Team());
}

Evaluation train_in_team(const std::string& file, const std::string& folder,
                         const TrainOptions& options, const Team& team) {
  check_options(options.load);
  return run_training(file, folder, options,
                      cpu::make_backend(options.load.threads, parse_dtype(options.load.dtype)),
                      team);
}

std::string version() { return CLEARHEAD_VERSION; }

}  // namespace clearhead
