// An autoencoder in the forward pass.
#pragma once

#include <memory>
#include <vector>

#include "model/transformer.h"
#include "probes/region.h"

namespace clearhead {

/// The hook point of its features. Throws if it does not fit the model.
HookPoint features_point(const Spec& spec, const Sae& sae);

/// The probes that replace `region` by its reconstruction, and serve those of the features.
std::vector<std::unique_ptr<Probe>> make_splice(const Transformer& model, Region region,
                                                const Sae& sae, bool error_term);

}  // namespace clearhead
