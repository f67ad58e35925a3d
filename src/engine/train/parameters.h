#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "autograd/tape.h"
#include "families/plan.h"
#include "formats/safetensors.h"
#include "formats/safetensors_writer.h"
#include "model/transformer.h"

namespace clearhead {

/// A model's weights as the optimiser sees them. They stay in the layout that the kernels want, and
/// each has three more buffers in that layout: its gradient, and Adam's two moments.
class Parameters {
 public:
  enum Set { kWeights, kGradients, kMeans, kSquares };

  struct Rules {
    bool learns_biases = true;
    int fixed_token = -1;  ///< Lookups do not teach its vector.
  };

  /// `model` was loaded from `tensors`, in f32. It is changed in place from here on.
  Parameters(const Transformer& model, const Blueprint& blueprint, const TensorIndex& tensors,
             Rules rules);
  /// Only these are learned. They point at f32 weights, which must outlive this.
  Parameters(const Backend& backend, const std::vector<Slot>& slots);
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;
  ~Parameters() = default;

  /// For a Tape to fill, between `forget_gradients` and `gradients`.
  WeightGradients& gradient_places() { return places_; }
  void forget_gradients();
  /// All of them, end to end.
  std::span<float> gradients();
  /// Only matrices have weight decay.
  void update(AdamStep step);

  /// A set's tensors have the checkpoint's names and shapes, after a prefix.
  void list(Set set, const std::string& prefix, SafetensorsWriter::Shapes& shapes) const;
  void write(Set set, const std::string& prefix, SafetensorsWriter& file) const;
  /// A copy on the host.
  [[nodiscard]] TensorIndex tensors(Set set) const;
  void read(Set set, const std::string& prefix, const TensorIndex& tensors,
            const std::string& source);

 private:
  struct Parameter {
    Slot slot;
    size_t size = 0;  ///< In floats, with padding.
    bool learned = true;
    size_t offset = 0;  ///< Among the floats of all that are.
    std::array<float*, 4> sets = {};

    [[nodiscard]] Matrix matrix(Set set) const;
  };

  void add(const Slot& slot, bool learned);
  void allocate(int fixed_token);
  /// Calls take(name, first element, values) for each run of each tensor.
  void for_each_run(
      Set set, FunctionRef<void(const std::string&, uint64_t, std::span<const float>)> take) const;
  /// Rows of a parameter, as a checkpoint has them.
  void copy_stored_rows(const Parameter& parameter, Set set, std::span<const int> rows,
                        std::vector<float>& into) const;

  const Backend& backend_;
  Weights weights_;  // What the slots point into.
  std::vector<Parameter> all_;
  size_t learned_floats_ = 0;
  std::array<Buffer, 4> buffers_;
  WeightGradients places_;
};

}  // namespace clearhead
