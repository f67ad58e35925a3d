#include "families/tensor_names.h"

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

void refuse_adapter_tensors(const TensorIndex& tensors, const std::string& source) {
  for (const auto& entry : tensors) {
    for (const std::string_view part : split(entry.first, '.')) {
      if (!part.starts_with("lora_") && part != "ia3_l" && part != "adapters") continue;
      fail(ErrorKind::unsupported,
           "{} has an adapter's tensor, {}, which clearhead does not apply; merge the adapter into "
           "the weights, as peft's merge_and_unload() does, and save the model again",
           source, quote(entry.first));
    }
  }
}

void remove_wrapper_names(TensorIndex& tensors, const std::string& source) {
  TensorIndex renamed;
  for (auto& [name, tensor] : tensors) {
    std::vector<std::string> kept;
    for (const std::string_view part : split(name, '.')) {
      const bool wraps = part == "module" || part == "_orig_mod" ||
                         part == "_fsdp_wrapped_module" || part == "_checkpoint_wrapped_module";
      if (!wraps) kept.emplace_back(part);
    }
    const std::string plain = join(kept, ".");
    tensor.name = plain;
    if (!renamed.try_emplace(plain, std::move(tensor)).second)
      fail(ErrorKind::bad_file, "{} has the tensor {} twice, under two names", source,
           quote(plain));
  }
  tensors = std::move(renamed);
}

void remove_outer_name(TensorIndex& tensors, const std::string& prefix,
                       const std::string& landmark) {
  std::vector<std::string> outers;
  for (const auto& entry : tensors) {
    const std::string& name = entry.first;
    if (!name.ends_with("." + landmark)) continue;
    const bool prefixed = name.ends_with(fmt::format(".{}{}", prefix, landmark));
    outers.push_back(
        name.substr(0, name.size() - landmark.size() - (prefixed ? prefix.size() : 0)));
  }
  if (outers.size() != 1) return;
  TensorIndex renamed;
  for (auto& [name, tensor] : tensors) {
    const bool inside = name.starts_with(outers[0]);
    const std::string plain = inside ? name.substr(outers[0].size()) : name;
    tensor.name = plain;
    // The member's own tensor wins over the outer module's of the same name.
    if (inside || !renamed.contains(plain)) renamed[plain] = std::move(tensor);
  }
  tensors = std::move(renamed);
}

}  // namespace clearhead
