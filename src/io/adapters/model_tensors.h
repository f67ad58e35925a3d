#pragma once

#include <map>
#include <string>
#include <vector>

#include "families/blueprint.h"
#include "formats/safetensors.h"

namespace clearhead {

/// The tensors that a config implies, under the names that they have in transformers' modules.
class ModelTensors {
 public:
  struct Tensor {
    std::string name;  ///< The family's own, without its prefix.
    std::vector<uint64_t> shape;
    Role role;
    bool is_table = false;    ///< An embedding, whose rows are looked up.
    bool transposed = false;  ///< Stored as [inputs, outputs], as every table is.
    bool tied = false;        ///< It is one parameter with all others that are.
  };

  explicit ModelTensors(const Json& config);

  [[nodiscard]] const Blueprint& blueprint() const { return blueprint_; }
  [[nodiscard]] const std::vector<Tensor>& all() const { return tensors_; }
  /// Null if the model has none of that name.
  [[nodiscard]] const Tensor* find(const std::string& name) const;
  /// What a checkpoint holds for it, under any of its names; null if nothing.
  [[nodiscard]] const StoredTensor* stored(const Tensor& tensor, const TensorIndex& index) const;
  /// Puts it under the name that loading tries first.
  void store(const Tensor& tensor, StoredTensor value, TensorIndex& index) const;

 private:
  [[nodiscard]] std::vector<std::string> with_aliases(const std::string& name) const;

  Blueprint blueprint_;
  std::vector<Tensor> tensors_;
  std::map<std::string, size_t> places_;
};

}  // namespace clearhead
