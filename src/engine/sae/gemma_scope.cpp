// Gemma Scope: JumpReLU autoencoders, in params.npz for Gemma 2 and params.safetensors for Gemma 3.
#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "sae/npz.h"
#include "sae/sae_files.h"

namespace clearhead {
namespace {

void take_weights(SaeTensors& tensors, Sae::Impl& sae) {
  const bool capital = tensors.has("W_enc");
  tensors.take_matrices(sae, capital ? "W_enc" : "w_enc", true, capital ? "W_dec" : "w_dec");
  sae.b_enc = tensors.vector("b_enc", sae.config.features);
  sae.threshold = tensors.vector("threshold", sae.config.features);
  if (tensors.has("affine_skip_connection"))
    sae.skip =
        tensors.matrix("affine_skip_connection", true, sae.config.width, sae.decoder.outputs);
  tensors.finish();
  sae.config.architecture = std::string("jumprelu") + (sae.skip.read ? "_skip" : "") +
                            (sae.is_transcoder() ? "_transcoder" : "");
  sae.config.bos = true;
  sae.config.context = 1024;
}

}  // namespace

// Only the path says where it belongs, as in
// gemma-scope-2b-pt-res/layer_12/width_16k/average_l0_82.
void read_gemma_scope(Repository& files, const std::string& place, Sae::Impl& sae) {
  std::string layer;
  std::vector<std::string_view> release;
  for (const std::string_view part : split(place, '/')) {
    if (part == "embedding" && !release.empty())
      fail(ErrorKind::unsupported,
           "{} is for embeddings before their scaling, where clearhead has no hook point",
           sae.config.name);
    if (part.starts_with("layer_")) layer = part.substr(6);
    if (part.find("gemma-scope-") != std::string::npos)
      release = split(part.substr(part.find("gemma-scope-")), '-');
  }
  const std::string_view site = release.size() > 4 ? release[4] : "";
  if (!site.empty())
    sae.config.model = fmt::format("gemma-2-{}{}", release[2], release[3] == "it" ? "-it" : "");
  const char* hook = site == "res"                            ? "hook_resid_post"
                     : site == "att"                          ? "attn.hook_z"
                     : site == "mlp" || site == "transcoders" ? "hook_mlp_out"
                                                              : nullptr;
  if (sae.config.hook.empty() && hook != nullptr && !layer.empty())
    sae.config.hook = fmt::format("blocks.{}.{}", layer, hook);
  const bool transcodes = site == "transcoders" || sae.config.hook.ends_with("ln2.hook_normalized");
  sae.config.output_hook = sae.config.hook;
  if (transcodes) read_mlp_input(sae, false);
  const std::string path = files.require("params.npz");
  SaeTensors tensors(read_npz(path), path);
  take_weights(tensors, sae);
}

void read_gemma_scope_2(Repository& files, const std::string& /*place*/, Sae::Impl& sae) {
  const Json config = Json::load(files.require("config.json"));
  if (config["architecture"].as_string() != "jump_relu")
    config["architecture"].unsupported("jump_relu");
  sae.config.model = replace_all(config["model_name"].string_or(""), "-v3", "-3");
  const std::string& input = config["hf_hook_point_in"].as_string();
  const std::string output = config["hf_hook_point_out"].string_or(input);
  if (sae.config.hook.empty()) sae.config.hook = hook_of_module(output);
  sae.config.output_hook = sae.config.hook;
  if (output != input) {
    if (!input.ends_with("pre_feedforward_layernorm.output"))
      config["hf_hook_point_in"].unsupported();
    read_mlp_input(sae, true);
  }
  SaeTensors tensors(files.require("params.safetensors"));
  take_weights(tensors, sae);
}

}  // namespace clearhead
