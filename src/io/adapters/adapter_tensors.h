#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "adapters/lora_config.h"
#include "adapters/lora_merge.h"
#include "adapters/model_tensors.h"

namespace clearhead {

/// An adapter's tensors, each matched with the tensor of a model that it changes.
class AdapterTensors {
 public:
  /// Throws if one has no place in `model`. The two names are for messages.
  AdapterTensors(TensorIndex file, const LoraConfig& config, ModelTensors model,
                 std::string adapter_name, std::string base_name);

  /// The rows of the matrix in that role, if the adapter saved it whole.
  [[nodiscard]] std::optional<uint64_t> saved_rows(Role role) const;
  /// Those for parts of the model that clearhead never runs, such as a vision tower.
  [[nodiscard]] const std::vector<std::string>& unused() const { return unused_; }
  /// Throws unless every shape fits. It needs none of the base's weights.
  void check_shapes() const;
  /// Turns the base's tensors into those that PEFT's forward pass works with, unmerged.
  void apply(TensorIndex& tensors) const;

 private:
  using Tensor = ModelTensors::Tensor;
  using Optional = std::optional<StoredTensor>;

  struct Change {
    std::string module;
    Optional original;  // It overwrites the base's parameter, and so all that are tied to that.
    Optional copy;      // From `modules_to_save`, for this module alone.
    Optional a;
    Optional b;
    Optional magnitude;
  };

  void add(const StoredTensor& tensor);
  [[nodiscard]] bool add_factor(const StoredTensor& tensor, const std::string& name);
  [[nodiscard]] const Tensor* place(const StoredTensor& tensor, const std::string& name);
  void check_shape(const Optional& tensor, const std::vector<uint64_t>& shape) const;
  void check_factors(const Tensor& tensor, const Change& change) const;
  [[nodiscard]] const StoredTensor* tied_value(const Tensor& tensor, const TensorIndex& base) const;
  [[noreturn]] void misfit(const std::string& why) const;

  const LoraConfig& config_;
  ModelTensors model_;
  std::string adapter_name_;
  std::string base_name_;
  std::map<std::string, Change> changes_;  // By the model's name for the tensor.
  std::vector<std::string> unused_;
};

}  // namespace clearhead
