#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "inspect/sweep.h"

namespace clearhead {

/// What takes an activation's place when it is ablated.
class AblationValues {
 public:
  /// `reference` must outlive it. If `are_cases`, they are the swept prompts themselves.
  AblationValues(const Spec& spec, Sweep& sweep, const PatchOptions& options,
                 std::vector<Trial> reference, bool are_cases);

  /// Calls `use` with the values for that case: once, or for each sample.
  void for_each_draw(size_t index, const Trial& own, FunctionRef<void(const LayerValues&)> use);

 private:
  [[nodiscard]] std::vector<const Trial*> of_same_length(size_t index, Lengths lengths) const;
  /// Its values, if it is followed by those tokens of an answer.
  LayerValues read(Trial trial, const std::vector<int>& answer);
  LayerValues mean_over_positions(Lengths lengths);
  LayerValues mean_by_position(const std::vector<const Trial*>& trials,
                               const std::vector<int>& answer);

  const Spec& spec_;
  Sweep& sweep_;
  const PatchOptions& options_;
  std::vector<Trial> reference_;
  bool are_cases_;
  /// By layer, over the first position and over the others.
  std::vector<std::array<std::vector<float>, 2>> means_;
  std::map<std::tuple<int, int, std::vector<int>>, LayerValues> by_length_;
};

}  // namespace clearhead
