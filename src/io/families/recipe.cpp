#include "families/recipe.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "families/family.h"
#include "families/module_settings.h"

namespace clearhead {
namespace {

struct PoolingName {
  Pooling pooling;
  const char* name;
  const char* older_flag;
};

constexpr std::array<PoolingName, 6> kPoolingNames = {{
    {Pooling::first, "cls", "pooling_mode_cls_token"},
    {Pooling::max, "max", "pooling_mode_max_tokens"},
    {Pooling::mean, "mean", "pooling_mode_mean_tokens"},
    {Pooling::mean_sqrt_length, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {Pooling::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {Pooling::last, "lasttoken", "pooling_mode_lasttoken"},
}};

std::vector<Pooling> read_pooling(const Json& config) {
  std::vector<Pooling> modes;
  const Json named = config["pooling_mode"];
  if (named.size() > kPoolingNames.size() && named.is_array()) named.reject("that is too many");
  for (const Json& mode : named.is_string() ? std::vector{named} : named.items()) {
    const auto known = std::ranges::find(kPoolingNames, mode.as_string(), &PoolingName::name);
    if (known == kPoolingNames.end()) mode.unsupported();
    modes.push_back(known->pooling);
  }
  for (const PoolingName& known : kPoolingNames) {
    if (!named.present() && config[known.older_flag].truthy()) modes.push_back(known.pooling);
  }
  config.for_each_member([](const std::string& key, const Json& value) {
    const bool is_known = std::ranges::any_of(
        kPoolingNames, [&](const PoolingName& known) { return key == known.older_flag; });
    if (key.starts_with("pooling_mode_") && !is_known && value.truthy()) value.unsupported();
  });
  return modes.empty() ? std::vector{Pooling::mean} : modes;
}

std::string last_component(const Json& name) {
  return name.as_string().substr(name.as_string().rfind('.') + 1);
}

Activation read_dense_activation(const Json& json) {
  const std::string name = json.present() ? last_component(json) : "Tanh";
  if (name == "Tanh") return Activation::tanh;
  if (name == "Identity") return Activation::none;
  if (name == "ReLU") return Activation::relu;
  if (name == "GELU") return Activation::gelu;
  json.unsupported("Tanh, Identity, ReLU and GELU");
}

/// Another package's class of the same name may compute anything.
std::string module_type(const Json& module) {
  const Json type = module["type"];
  if (!type.as_string().starts_with("sentence_transformers."))
    type.unsupported("sentence-transformers' own modules");
  return last_component(type);
}

void require_sentence_input(const Json& config) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (config[key].string_or("sentence_embedding") != "sentence_embedding")
      config[key].unsupported();
  }
}

/// Checks the layer against `width`, which becomes that of its output.
Recipe::Step read_dense(Checkpoint& checkpoint, const std::string& folder, uint64_t& width) {
  const Json config = checkpoint.settings(folder + "/config.json");
  require_sentence_input(config);
  if (config["use_residual"].truthy()) config["use_residual"].unsupported();
  const TensorIndex tensors = checkpoint.tensors(folder);
  const auto require = [&](const std::string& name, const std::vector<uint64_t>& shape) {
    const auto found = tensors.find(name);
    if (found == tensors.end() || found->second.shape != shape) {
      fail(ErrorKind::bad_file, "{}/{} lacks the tensor {}, of shape {}", checkpoint.origin().model,
           folder, name, format_shape(shape));
    }
    found->second.require_floats();
    return found->second;
  };
  const uint64_t outputs = config["out_features"].as_int(1, 1 << 18);
  Recipe::Step step{.weight = require("linear.weight", {outputs, width}),
                    .activation = read_dense_activation(config["activation_function"])};
  if (config["bias"].bool_or(true)) step.bias = require("linear.bias", {outputs});
  width = outputs;
  return step;
}

void check_normalize(Checkpoint& checkpoint, const Json& module) {
  // Under its older class name it has no settings.
  if (module["type"].as_string().starts_with("sentence_transformers.models.")) return;
  // They can only cause a refusal, so a cache without them still serves when the Hub does not.
  (void)checkpoint.doubt_in([&] {
    require_sentence_input(checkpoint.optional_settings(module_folder(module) + "/config.json"));
  });
}

void read_modules(Checkpoint& checkpoint, const Json& modules, uint64_t width, Recipe& recipe) {
  const std::vector<Json> items = modules.items();
  if (items.size() < 2 || items.size() > 16)
    modules.unsupported("a Transformer, a Pooling and a few more");
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string type = module_type(items[i]);
    const std::string folder = module_folder(items[i]);
    if (i == 0 && type == "Transformer") {
      if (folder == checkpoint.subfolder()) continue;
      items[i]["path"].reject("the model that was loaded is the one beside modules.json",
                              ErrorKind::unsupported);
    } else if (i == 1 && type == "Pooling") {
      const Json config = checkpoint.settings(folder + "/config.json");
      recipe.pooling = read_pooling(config);
      recipe.pools_prompt = config["include_prompt"].bool_or(true);
      width *= recipe.pooling.size();
    } else if (i > 1 && type == "Dense") {
      recipe.steps.push_back(read_dense(checkpoint, folder, width));
    } else if (i > 1 && type == "Normalize") {
      check_normalize(checkpoint, items[i]);
      recipe.steps.emplace_back();
    } else {
      items[i]["type"].unsupported("Transformer, then Pooling, then Dense and Normalize");
    }
  }
}

}  // namespace

std::optional<int> read_cross_encoder(Checkpoint& checkpoint, Spec& spec,
                                      const Json& tokenizer_config) {
  if (spec.head.kind != HeadKind::labels) return std::nullopt;
  const Json settings = checkpoint.optional_settings("config_sentence_transformers.json");
  if (settings.size() == 0) return std::nullopt;
  if (const std::optional<Json> modules = checkpoint.find_settings("modules.json")) {
    if (modules->size() > 1 && settings["model_type"].string_or("") == "CrossEncoder")
      modules->unsupported("a cross-encoder that is one Transformer");
    if (modules->size() > 1) return std::nullopt;  // They describe a sentence embedder.
  }
  if (settings["default_prompt_name"].truthy()) settings["default_prompt_name"].unsupported();
  if (settings["activation_fn"].present())
    spec.head.label_scores = read_score_function(settings["activation_fn"]);
  return read_module_settings(checkpoint, spec, tokenizer_config, ModuleUse::cross_encoder)
      .max_tokens;
}

Recipe read_recipe(Checkpoint& checkpoint, const Spec& spec, const Json& tokenizer_config) {
  Recipe recipe{.pooling = {spec.reader().causal ? Pooling::last : Pooling::mean}};
  const std::optional<Json> modules = checkpoint.find_settings("modules.json");
  if (!modules || (spec.head.kind == HeadKind::labels && modules->size() == 1)) return recipe;
  read_modules(checkpoint, *modules, spec.width, recipe);

  const ModuleSettings input =
      read_module_settings(checkpoint, spec, tokenizer_config, ModuleUse::embedder);
  recipe.max_tokens = input.max_tokens;
  recipe.lowercase = input.lowercase;

  const Json settings = checkpoint.optional_settings("config_sentence_transformers.json");
  if (settings["model_type"].string_or("SentenceTransformer") != "SentenceTransformer")
    settings["model_type"].unsupported("SentenceTransformer for sentence vectors");
  settings["prompts"].for_each_member([&](const std::string& name, const Json& text) {
    recipe.prompts[name] = text.string_or("");
  });
  if (settings["truncate_dim"].present()) recipe.kept_width = settings["truncate_dim"].as_int(1);
  recipe.default_prompt = settings["default_prompt_name"].string_or("");
  return recipe;
}

}  // namespace clearhead
