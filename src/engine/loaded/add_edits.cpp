#include <cctype>

#include "base/error.h"
#include "base/string_util.h"
#include "loaded/loaded_model.h"
#include "probes/autoencoder.h"

namespace clearhead {
namespace {

/// The same for "openai-community/gpt2" and for TransformerLens's "gpt2-small".
std::string plain_name(std::string_view name) {
  std::string plain = ascii_lower(name.substr(name.rfind('/') + 1));
  if (plain.ends_with("-pt")) plain.resize(plain.size() - 3);
  std::erase_if(plain, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return plain == "gpt2small" ? "gpt2" : plain;
}

}  // namespace

void LoadedModel::add_edits(Probes& probes, const Edits& edits, Extent extent) const {
  probes.add_edits(transformer, edits, extent);
  if (info.origin.revision.empty()) return;  // A folder may have any name.
  for (const Edit& edit : edits) {
    if (!edit.sae) continue;
    const SaeConfig& sae = edit.sae->config();
    if (sae.model.empty() || plain_name(sae.model) == plain_name(info.origin.model)) continue;
    if (Sae::Impl::of(*edit.sae).warned_of_model.exchange(true)) continue;
    warn(fmt::format("the autoencoder {} was trained on {}, so its features may mean nothing in {}",
                     sae.name, quote(sae.model), info.origin.model));
  }
}

}  // namespace clearhead
