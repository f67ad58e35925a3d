// LoRA (Hu et al., 2021) on every projection of attention and of the MLPs, under PEFT's names.
#pragma once

#include <deque>
#include <set>

#include "clearhead/training.hpp"
#include "families/plan.h"
#include "formats/safetensors.h"
#include "model/transformer.h"

namespace clearhead {

class Lora {
 public:
  /// Each A starts at random and each B at zero, so the model starts as its base.
  Lora(const Transformer& base, const Json& config, const TrainOptions& settings);
  Lora(const Lora&) = delete;
  Lora& operator=(const Lora&) = delete;
  ~Lora() = default;

  /// The base with the adapter on it. It must not outlive this.
  [[nodiscard]] const Transformer& model() const { return model_; }
  /// What is learned: the adapter, and a classifier's head.
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }

  /// adapter_config.json. `revision` may be empty.
  [[nodiscard]] std::string describe(const std::string& base_name,
                                     const std::string& revision) const;
  /// The base's tensors with `learned` added to them, as they are read.
  [[nodiscard]] TensorIndex merge(TensorIndex base, const TensorIndex& learned) const;

 private:
  Transformer attach(const Transformer& base, RandomKey key);
  void add_factors(const Slot& slot, LowRank& adapter, const Backend& backend, Arena& arena,
                   RandomKey key);

  Json config_;
  Blueprint blueprint_;
  int rank_;
  double alpha_;
  Weights weights_;  // With the adapters, what the slots point into.
  std::deque<LowRank> adapters_;
  std::vector<Slot> slots_;
  std::set<std::string> modules_;       // That have factors,
  std::set<std::string> head_tensors_;  // and that are learned whole.
  bool transposed_ = false;
  Transformer model_;
};

}  // namespace clearhead
