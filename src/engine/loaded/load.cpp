#include "loaded/load.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/system.h"
#include "families/loader.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

Info describe(const Checkpoint& checkpoint, const Blueprint& blueprint,
              const LoadOptions& options) {
  constexpr std::array kOutputs = {"vectors", "next-token",   "masked-token",
                                   "labels",  "token-labels", "answer-span"};
  const Spec& spec = blueprint.spec;
  const Precision precision = precision_for(checkpoint, options, count_parameters(blueprint));
  const auto experts = [](const LayerSpec& layer) { return layer.mlp.experts.count; };
  const MlpSpec mixture = std::ranges::max(spec.stack.layers, {}, experts).mlp;
  return {checkpoint.origin(),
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
           .labels = spec.head.labels,
           .experts = mixture.experts.count,
           .experts_per_token = mixture.experts.per_token,
           .expert_width = mixture.experts ? mixture.width : 0,
           .dtype = precision.name,
           .bytes = static_cast<uint64_t>(precision.bytes)}};
}

std::optional<int> find_bos(const Json& config, const LoadOptions& options) {
  if (!options.bos) return std::nullopt;
  const Json id = text_setting(config, "bos_token_id");
  if (!id.present()) id.reject("`bos=true` needs it", ErrorKind::invalid_argument);
  return id.as_int();
}

/// Ids still work without a tokenizer, so one that is absent or unknown fails only when text comes.
Deferred<Tokenizer::Impl> try_tokenizer(Checkpoint& checkpoint, const Json& config,
                                        std::optional<int> bos) {
  std::variant<TokenizerFiles, Error> found = checkpoint.tokenizer(config);
  if (const Error* error = std::get_if<Error>(&found)) {
    return Error(error->kind(),
                 std::string(error->what()) +
                     "; without a tokenizer, give `ids` in place of every text, answers too");
  }
  return Tokenizer::Impl{{checkpoint.origin(), std::get<TokenizerFiles>(std::move(found)), bos}};
}

/// All of a model's parts, found or downloaded, with the weights still on disk. The config comes
/// first, so that an unsupported model is refused before its weights are fetched.
struct ModelParts {
  ModelParts(Checkpoint& checkpoint, const LoadOptions& options)
      : config(checkpoint.settings("config.json")),
        blueprint(read_blueprint(config)),
        bos(find_bos(config, options)),
        generation_config(
            config["eos_token_id"].present() ? config : config["text_config"].otherwise(config)),
        tensors(checkpoint.tensors("")),
        tokenizer(try_tokenizer(checkpoint, config, bos)),
        recipe(try_recipe(checkpoint)) {
    reconcile(blueprint, tensors, checkpoint.origin().model);
    classifier_limit = read_cross_encoder(checkpoint, blueprint.spec, tokenizer_config());
    if (blueprint.spec.head.kind == HeadKind::next_token) {
      const Json settings = checkpoint.optional_settings("generation_config.json");
      if (settings.size() > 0) generation_config = settings;
      if (!blueprint.spec.encoder) chat_template = checkpoint.chat_template();
    }
    checkpoint.remember(true);
  }

  [[nodiscard]] Json tokenizer_config() const {
    return tokenizer.get() != nullptr ? tokenizer.get()->files.config : Json::empty("");
  }

  [[nodiscard]] Deferred<Recipe> try_recipe(Checkpoint& checkpoint) const {
    std::variant<Recipe, Error> found;
    const std::optional<Error> doubt = checkpoint.doubt_in([&] {
      try {
        found = read_recipe(checkpoint, blueprint.spec, tokenizer_config());
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::unsupported) throw;
        found = error;
      }
    });
    if (const Error* error = std::get_if<Error>(&found)) return *error;
    // Other pooling gives quite other vectors, so they are guessed only if that was asked for.
    if (doubt && doubt->kind() == ErrorKind::network) {
      return Error(ErrorKind::network,
                   fmt::format("{}; sentence vectors depend on that, so try again later, or add "
                               "`offline=true` to take it as absent",
                               doubt->what()));
    }
    if (doubt) {
      std::get<Recipe>(found).doubt = fmt::format(
          "{}; if it does, these vectors are wrong, so pull it when the Hub is in reach",
          doubt->what());
    }
    return std::get<Recipe>(std::move(found));
  }

  [[nodiscard]] Deferred<Embedder> embedder(const Backend& backend) const {
    if (recipe.get() == nullptr) return recipe.error();
    return Embedder(recipe.require(), backend);
  }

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

}  // namespace

Precision precision_for(const Checkpoint& checkpoint, const LoadOptions& options,
                        uint64_t weights) {
  const bool is_auto = options.dtype == kAutoDtype;
  if (std::optional<Precision> own = checkpoint.own_precision(); own && is_auto) return *own;
  const Dtype dtype = parse_dtype(options.dtype);
  return {is_auto ? "f32" : options.dtype, dtype,
          bytes_per_weight(dtype) * static_cast<double>(weights)};
}

Model load_model(Checkpoint& checkpoint, const LoadOptions& options,
                 const std::shared_ptr<const Backend>& backend, Drafting drafting) {
  const InputLog inputs;
  const Info info =
      describe(checkpoint, read_blueprint(checkpoint.settings("config.json")), options);
  const bool as_stored = options.dtype == kAutoDtype && checkpoint.own_precision();
  const Dtype dtype = options.dtype == kAutoDtype ? backend->dtype() : parse_dtype(options.dtype);
  if (as_stored)
    require_memory(static_cast<double>(info.config.bytes), info.origin.model,
                   "choose a smaller file");
  if (!as_stored)
    require_room(static_cast<double>(info.config.parameters), dtype, info.origin.model);
  const ModelParts parts(checkpoint, options);
  trim_heap();  // A tokenizer's JSON takes several times what is kept of it.
  return Model(std::make_shared<Model::Impl>(Model::Impl{
      {.info = describe(checkpoint, parts.blueprint, options),
       .runtime = {info.config.dtype, backend->name(), backend->threads()},
       .transformer = load_transformer(parts.blueprint, parts.tensors, checkpoint.origin().model,
                                       backend, options.heartbeat, dtype),
       .config = parts.config,
       .generation_config = parts.generation_config,
       .bos = parts.bos,
       .tokenizer = parts.tokenizer,
       .embedder = parts.embedder(*backend),
       .chat_template = parts.chat_template,
       .classifier_limit = parts.classifier_limit,
       .headless = parts.blueprint.headless,
       .files = inputs.files(),
       .on_warning = options.on_warning,
       .heartbeat = options.heartbeat,
       .drafting = std::move(drafting)}}));
}

Info check_model(Checkpoint& checkpoint, const LoadOptions& options) {
  const ModelParts parts(checkpoint, options);
  if (parts.recipe.get() == nullptr && parts.recipe.error().kind() == ErrorKind::network)
    throw Error(parts.recipe.error());
  check_tensors(parts.blueprint, parts.tensors, checkpoint.origin().model);
  return describe(checkpoint, parts.blueprint, options);
}

Info describe_model(Checkpoint& checkpoint, const LoadOptions& options) {
  const Json config = checkpoint.settings("config.json");
  checkpoint.remember(false);
  return describe(checkpoint, read_blueprint(config), options);
}

void check_head(Checkpoint& checkpoint, const HeadNeed& need) {
  const Blueprint blueprint = read_blueprint(checkpoint.settings("config.json"));
  need.require(checkpoint.origin().model, blueprint.spec.head, blueprint.headless);
}

Tokenizer load_tokenizer(Checkpoint& checkpoint, const LoadOptions& options) {
  const Json config = checkpoint.optional_settings("config.json");
  std::variant<TokenizerFiles, Error> found = checkpoint.tokenizer(config);
  if (const Error* error = std::get_if<Error>(&found)) throw Error(*error);
  auto tokenizer = std::make_shared<Tokenizer::Impl>(
      Tokenizer::Impl{{checkpoint.origin(), std::get<TokenizerFiles>(std::move(found)),
                       find_bos(config, options)}});
  checkpoint.remember(false);
  return Tokenizer(std::move(tokenizer));
}

}  // namespace clearhead
