#pragma once

#include <memory>
#include <string>

#include "families/plan.h"
#include "formats/safetensors.h"
#include "model/transformer.h"

namespace clearhead {

/// Throws unless that many weights fit in memory, and names the finest dtype at which they would.
void require_room(double weights, Dtype dtype, const std::string& source);

/// Takes wrappers' names, such as "module.", off the tensors, and drops a head that was not saved.
void reconcile(Blueprint& blueprint, TensorIndex& tensors, const std::string& source);

/// Checks every tensor's name, shape and type. `source` names the checkpoint in messages.
void check_tensors(const Blueprint& blueprint, const TensorIndex& tensors,
                   const std::string& source);
/// The same, and only then reads them in, at the backend's dtype unless one is given.
Transformer load_transformer(const Blueprint& blueprint, const TensorIndex& tensors,
                             const std::string& source, std::shared_ptr<const Backend> backend,
                             std::function<void()> heartbeat = {}, std::optional<Dtype> dtype = {});
/// The slots that those tensors fill, under the tensors' own names. A shared matrix has one.
std::vector<Slot> stored_slots(const Blueprint& blueprint, const TensorIndex& tensors,
                               Weights& weights);
/// The weights that no slot reads, under any of its names. Attention masks and other buffers that
/// a model rebuilds are left out.
TensorIndex unused_tensors(const Blueprint& blueprint, const TensorIndex& tensors);
/// Such a mask, or position ids, which transformers makes again.
bool is_buffer(const StoredTensor& tensor);

}  // namespace clearhead
