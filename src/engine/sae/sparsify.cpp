// EleutherAI's sparsify: cfg.json and sae.safetensors, in a folder that is named after a module.
#include <filesystem>

#include "sae/sae_files.h"

namespace clearhead {
namespace {

/// The training run's config.json, which lies beside the module's folder.
Json read_run(Repository& files, const std::string& place) {
  const auto beside = [](const std::filesystem::path& folder) {
    return (folder.parent_path() / "config.json").string();
  };
  std::optional<std::string> path;
  if (files.commit().empty() && is_file(beside(place))) path = beside(place);
  if (!files.commit().empty()) path = files.find(beside(files.subfolder()), Repository::From::root);
  return path ? Json::load(*path) : Json::empty("config.json");
}

}  // namespace

void read_sparsify(Repository& files, const std::string& place, Sae::Impl& sae) {
  const Json config = Json::load(files.require("cfg.json"));
  SaeConfig& own = sae.config;
  if (own.hook.empty()) own.hook = hook_of_module(place.substr(place.rfind('/') + 1));
  own.output_hook = own.hook;
  sae.before_output_norm = true;
  const Json run = read_run(files, place);
  own.model = run["model"].string_or("");
  own.context = run["ctx_len"].int_or(0);
  // Older versions said so in the run's config alone, and still subtracted b_dec.
  const bool transcodes = config["transcode"]
                              .otherwise(run["transcode"])
                              .otherwise(config["skip_connection"])
                              .bool_or(false);
  if (transcodes) read_mlp_input(sae, true);
  sae.subtracts_b_dec = !config["transcode"].bool_or(false);

  SaeTensors tensors(files.require("sae.safetensors"));
  tensors.take_matrices(sae, "encoder.weight", false, "W_dec");
  sae.b_enc = tensors.vector("encoder.bias", own.features);
  if (tensors.has("W_skip"))
    sae.skip = tensors.matrix("W_skip", false, own.width, sae.decoder.outputs);
  tensors.finish();

  const std::string activation = config["activation"].string_or("topk");
  if (activation != "topk" && activation != "groupmax")
    config["activation"].unsupported("topk and groupmax");
  if (config["signed"].bool_or(false)) config["signed"].unsupported("false");
  sae.selection = activation == "topk" ? SaeSelection::top_k : SaeSelection::group_max;
  sae.k = config["k"].as_int(1, own.features);
  if (activation == "groupmax" && own.features % sae.k != 0)
    config["k"].reject("it must divide the number of features");
  own.architecture =
      activation + (sae.skip.read ? "_skip" : "") + (transcodes ? "_transcoder" : "");
}

}  // namespace clearhead
