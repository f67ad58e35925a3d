#include "families/recipe.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "families/family.h"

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

/// Checks the layer against `width`, which becomes that of its output.
Recipe::Step read_dense(Checkpoint& checkpoint, const std::string& folder, uint64_t& width) {
  const Json config = checkpoint.settings(folder + "/config.json");
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (config[key].string_or("sentence_embedding") != "sentence_embedding")
      config[key].unsupported();
  }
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

void read_modules(Checkpoint& checkpoint, const Json& modules, uint64_t width, Recipe& recipe) {
  const std::vector<Json> items = modules.items();
  if (items.size() < 2 || items.size() > 16)
    modules.unsupported("a Transformer, a Pooling and a few more");
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string type = last_component(items[i]["type"]);
    const std::string folder = items[i]["path"].string_or("");
    if (i == 0 && type == "Transformer" && folder.empty()) continue;
    if (i == 1 && type == "Pooling") {
      const Json config = checkpoint.settings(folder + "/config.json");
      recipe.pooling = read_pooling(config);
      recipe.pools_prompt = config["include_prompt"].bool_or(true);
      width *= recipe.pooling.size();
    } else if (i > 1 && type == "Dense") {
      recipe.steps.push_back(read_dense(checkpoint, folder, width));
    } else if (i > 1 && type == "Normalize") {
      recipe.steps.emplace_back();
    } else {
      items[i]["type"].unsupported("Transformer, then Pooling, then Dense and Normalize");
    }
  }
}

int read_length(const Json& input, const Json& tokenizer_config, int context) {
  if (input["processing_kwargs"].truthy()) input["processing_kwargs"].unsupported();
  const Json side = tokenizer_config["truncation_side"];
  if (side.string_or("right") != "right") side.unsupported("right");
  const Json limit = input["max_seq_length"].otherwise(tokenizer_config["model_max_length"]);
  return static_cast<int>(std::clamp<double>(limit.number_or(context), 1, context));
}

}  // namespace

std::optional<int> read_cross_encoder(Checkpoint& checkpoint, Spec& spec,
                                      const Json& tokenizer_config) {
  if (spec.head.kind != HeadKind::labels) return std::nullopt;
  const Json settings = checkpoint.optional_settings("config_sentence_transformers.json");
  if (settings.size() == 0) return std::nullopt;
  if (settings["default_prompt_name"].truthy()) settings["default_prompt_name"].unsupported();
  if (settings["activation_fn"].present())
    spec.head.label_scores = read_score_function(settings["activation_fn"]);
  return read_length(checkpoint.optional_settings("sentence_bert_config.json"), tokenizer_config,
                     spec.context);
}

Recipe read_recipe(Checkpoint& checkpoint, const Spec& spec, const Json& tokenizer_config) {
  Recipe recipe{.pooling = {spec.reader().causal ? Pooling::last : Pooling::mean}};
  const std::optional<Json> modules = checkpoint.find_settings("modules.json");
  if (!modules || spec.head.kind == HeadKind::labels) return recipe;
  read_modules(checkpoint, *modules, spec.width, recipe);

  const Json input = checkpoint.optional_settings("sentence_bert_config.json");
  recipe.max_tokens = read_length(input, tokenizer_config, spec.context);
  recipe.lowercase = input["do_lower_case"].truthy();

  const Json settings = checkpoint.optional_settings("config_sentence_transformers.json");
  settings["prompts"].for_each_member([&](const std::string& name, const Json& text) {
    recipe.prompts[name] = text.string_or("");
  });
  if (settings["truncate_dim"].present()) recipe.kept_width = settings["truncate_dim"].as_int(1);
  recipe.default_prompt = settings["default_prompt_name"].string_or("");
  return recipe;
}

}  // namespace clearhead
