#include "sae/sae_files.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

const StoredTensor& SaeTensors::take(const std::string& name) {
  if (!has(name))
    fail(ErrorKind::bad_file, "{} has no tensor {}, which its architecture needs", path_,
         quote(name));
  taken_.insert(name);
  tensors_.at(name).require_floats();
  return tensors_.at(name);
}

MatrixSource SaeTensors::matrix(const std::string& name, bool transposed, int inputs, int outputs) {
  const StoredTensor& tensor = take(name);
  const auto fits = [&](size_t axis, uint64_t wanted) {
    return wanted == 0 ? tensor.shape[axis] > 0 && tensor.shape[axis] <= 1U << 24U
                       : tensor.shape[axis] == wanted;
  };
  const size_t input_axis = transposed ? 0 : 1;
  if (tensor.shape.size() != 2 || !fits(input_axis, inputs) || !fits(1 - input_axis, outputs)) {
    fail(
        ErrorKind::bad_file,
        "{}: {} has shape {}, which does not fit the other tensors of an autoencoder for one layer",
        path_, quote(name), format_shape(tensor.shape));
  }
  return {.outputs = static_cast<int>(tensor.shape[1 - input_axis]),
          .inputs = static_cast<int>(tensor.shape[input_axis]),
          .transposed = transposed,
          .read =
              [tensor](int first, int count, float* into) {
                tensor.read(first * tensor.shape[1], count * tensor.shape[1], into);
              },
          .format = Dtype::f32};
}

std::vector<float> SaeTensors::vector(const std::string& name, int size) {
  const StoredTensor& tensor = take(name);
  if (tensor.shape == std::vector<uint64_t>(1, size)) return tensor.read_all();
  fail(ErrorKind::bad_file, "{}: {} has shape {}, but the other tensors call for [{}]", path_,
       quote(name), format_shape(tensor.shape), size);
}

void SaeTensors::take_matrices(Sae::Impl& sae, const std::string& encoder, bool transposed,
                               const std::string& decoder) {
  sae.encoder = matrix(encoder, transposed);
  sae.config.width = sae.encoder.inputs;
  sae.config.features = sae.encoder.outputs;
  sae.decoder = matrix(decoder, true, sae.config.features);
  sae.b_dec = vector("b_dec", sae.decoder.outputs);
}

void SaeTensors::finish() const {
  for (const auto& [name, tensor] : tensors_) {
    if (!taken_.contains(name))
      fail(ErrorKind::unsupported, "{} has a tensor {}, which clearhead has no use for", path_,
           quote(name));
  }
}

std::string hook_of_module(std::string_view module) {
  static const std::map<std::string, std::string> hooks = {
      {"", "hook_resid_post"},
      {"output", "hook_resid_post"},
      {"mlp", "hook_mlp_out"},
      {"attn", "hook_attn_out"},
      {"self_attn", "hook_attn_out"},
      {"attention", "hook_attn_out"},
      {"self_attn.o_proj.input", "attn.hook_z"},
      {"post_feedforward_layernorm.output", "hook_mlp_out"}};
  const std::vector<std::string_view> parts = split(module, '.');
  const auto layer = std::ranges::find_if(
      parts, [](std::string_view part) { return parse_integer(part).has_value(); });
  if (layer == parts.end())
    return module.ends_with("embed_tokens") || module.ends_with("embed_in") ||
                   module.ends_with("wte")
               ? "hook_embed"
               : "";
  const std::string rest = join({layer + 1, parts.end()}, ".");
  return hooks.contains(rest) ? fmt::format("blocks.{}.{}", *layer, hooks.at(rest)) : "";
}

void read_mlp_input(Sae::Impl& sae, bool after_gain) {
  for (const char* input : {"ln2.hook_normalized", "mlp.hook_in"})
    sae.config.output_hook = replace_all(sae.config.output_hook, input, "hook_mlp_out");
  if (!sae.config.output_hook.ends_with(".hook_mlp_out")) {
    fail(ErrorKind::unsupported,
         "{} is a transcoder, so its `hook` must be an MLP's output, such as blocks.0.hook_mlp_out",
         sae.config.name);
  }
  sae.config.hook = replace_all(sae.config.output_hook, "hook_mlp_out", "ln2.hook_normalized");
  sae.after_gain = after_gain;
}

}  // namespace clearhead
