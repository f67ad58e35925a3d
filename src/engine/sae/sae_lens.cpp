// SAELens: cfg.json and sae_weights.safetensors.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/string_util.h"
#include "sae/sae_files.h"

namespace clearhead {
namespace {

/// Before version 6 all keys were at the top, and some had other names.
Json metadata(const Json& config, std::string_view key, std::string_view old_key = "") {
  return config["metadata"][key].otherwise(config[key]).otherwise(config[old_key]);
}

/// TransformerLens subtracted the mean of all that is written to the residual stream, unless it was
/// told not to. SAELens has told it so, and has kept that setting, since version 3.20.
bool was_centred(const Json& config, const std::string& hook) {
  const Json given = metadata(config, "model_from_pretrained_kwargs")["center_writing_weights"];
  const std::string version = config["sae_lens_training_version"].string_or("");
  const std::vector<std::string_view> parts = split(version, '.');
  const bool is_old =
      config["hook_point"].present() ||
      (parts.size() > 1 && std::pair(parse_integer(parts[0]), parse_integer(parts[1])) <
                               std::pair(std::optional(3LL), std::optional(20LL)));
  const bool in_stream = hook.find("hook_resid") != std::string::npos || hook.ends_with("_out") ||
                         hook.ends_with("embed") || hook.ends_with("hook_mlp_in");
  return in_stream && given.bool_or(is_old);
}

/// Its files say what it reads and writes, so the user's hook chooses only the layer.
void move_transcoder(const std::string& chosen, SaeConfig& config) {
  const auto layer_of = [](const std::string& hook) {
    return hook.substr(0, hook.find('.', hook.find('.') + 1) + 1);
  };
  for (std::string* hook : {&config.hook, &config.output_hook})
    hook->replace(0, layer_of(*hook).size(), layer_of(chosen));
  if (chosen == config.hook || chosen == config.output_hook || chosen.ends_with(".mlp.hook_in"))
    return;
  fail(ErrorKind::invalid_argument, "{} is a transcoder, so its `hook` must be such as {} or {}",
       config.name, config.hook, config.output_hook);
}

void read_hooks(const Json& config, bool transcodes, Sae::Impl& sae) {
  SaeConfig& own = sae.config;
  std::string named = metadata(config, "hook_name", "hook_point").string_or("");
  if (metadata(config, "model_class_name").string_or("") == "AutoModelForCausalLM") {
    named = hook_of_module(named);
    sae.before_output_norm = true;
  }
  const std::string chosen = own.hook;
  if (chosen.empty() || (transcodes && !named.empty())) own.hook = named;
  own.output_hook = own.hook;
  if (const Json head = metadata(config, "hook_head_index", "hook_point_head_index");
      head.present())
    sae.head = head.as_int();
  if (!transcodes) return;
  if (sae.head) metadata(config, "hook_head_index").unsupported();
  own.output_hook = metadata(config, "hook_name_out").string_or(own.hook);
  if (own.hook.ends_with(".mlp.hook_in") || own.hook == own.output_hook) read_mlp_input(sae, true);
  if (!chosen.empty()) move_transcoder(chosen, own);
}

void read_normalisation(const Json& setting, Sae::Impl& sae) {
  const std::string name = setting.is_string() ? setting.as_string()
                           : setting.truthy()  ? "expected_average_only_in"
                                               : "none";
  if (name == "constant_norm_rescale") {
    sae.normalisation = SaeNormalisation::length;
  } else if (name == "layer_norm") {
    sae.normalisation = SaeNormalisation::layer_norm;
  } else if (name == "expected_average_only_in" || name == "covariance_whitening") {
    // Folding it into the weights would have made the setting "none".
    if (sae.on_warning) {
      sae.on_warning(
          fmt::format("{} was trained on inputs with a scaling ({}) that its files do not hold, so "
                      "its features may be "
                      "wrong; load it in SAELens, which may know the factor, and save it again",
                      sae.config.name, name));
    }
  } else if (name != "none") {
    setting.unsupported("none, constant_norm_rescale and layer_norm");
  }
}

void rescale_by_decoder_norms(Sae::Impl& sae) {
  std::vector<float> row(sae.decoder.outputs);
  for (int feature = 0; feature < sae.config.features; ++feature) {
    sae.decoder.read(feature, 1, row.data());
    sae.gain.push_back(static_cast<float>(
        std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0))));
    sae.decoder_gain.push_back(sae.gain.back() > 0 ? 1 / sae.gain.back() : 0);
  }
}

void read_gate(SaeTensors& tensors, Sae::Impl& sae) {
  const int features = sae.config.features;
  sae.b_enc.resize(features);
  sae.gain = tensors.vector("r_mag", features);
  sae.bias = tensors.vector("b_mag", features);
  sae.threshold = tensors.vector("b_gate", features);
  for (float& gain : sae.gain) gain = std::exp(gain);
  for (float& threshold : sae.threshold) threshold = -threshold;
}

}  // namespace

void read_sae_lens(Repository& files, const std::string& /*place*/, Sae::Impl& sae) {
  const Json config = Json::load(files.require("cfg.json"));
  std::string architecture = config["architecture"].string_or("standard");
  const Json activation = config["activation_fn_str"].otherwise(config["activation_fn"]);
  if (activation.string_or("relu") == "topk") {
    architecture = config["activation_fn_kwargs"]["signed"].bool_or(false) ? "abstopk" : "topk";
  } else if (activation.string_or("relu") != "relu") {
    activation.unsupported("relu and topk");
  }
  const bool transcodes = architecture.ends_with("transcoder");
  const bool skips = architecture.ends_with("skip_transcoder");
  std::string kind = architecture.substr(0, architecture.find('_'));
  if (kind == "transcoder" || kind == "skip") kind = "standard";
  if (kind != "standard" && kind != "gated" && kind != "jumprelu" && kind != "topk" &&
      kind != "abstopk")
    config["architecture"].unsupported(
        "standard, gated, jumprelu, topk and abstopk, and their transcoders");
  if (!transcodes && kind != architecture)
    config["architecture"].unsupported("as SAELens saves it for inference");

  SaeConfig& own = sae.config;
  own.architecture = architecture;
  own.model = metadata(config, "model_name").string_or("");
  own.bos = metadata(config, "prepend_bos").bool_or(true);
  own.context = metadata(config, "context_size").int_or(0);
  read_hooks(config, transcodes, sae);
  own.centre = !transcodes && was_centred(config, own.hook);
  sae.subtracts_b_dec = !transcodes && config["apply_b_dec_to_input"].bool_or(true);
  read_normalisation(config["normalize_activations"], sae);

  SaeTensors tensors(files.require("sae_weights.safetensors"));
  tensors.take_matrices(sae, "W_enc", true, "W_dec");
  if (kind == "gated") read_gate(tensors, sae);
  if (kind != "gated") sae.b_enc = tensors.vector("b_enc", own.features);
  if (kind == "jumprelu") sae.threshold = tensors.vector("threshold", own.features);
  if (kind.ends_with("topk")) {
    sae.selection = kind == "topk" ? SaeSelection::top_k : SaeSelection::top_k_by_size;
    sae.k = config["activation_fn_kwargs"]["k"].otherwise(config["k"]).as_int(1, own.features);
    if (config["rescale_acts_by_decoder_norm"].bool_or(false)) rescale_by_decoder_norms(sae);
  }
  if (skips) sae.skip = tensors.matrix("W_skip", false, own.width, sae.decoder.outputs);
  for (const char* name : {"scaling_factor", "finetuning_scaling_factor"}) {
    if (tensors.has(name)) sae.decoder_gain = tensors.vector(name, own.features);
  }
  tensors.finish();
}

}  // namespace clearhead
