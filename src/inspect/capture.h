#pragma once

#include <vector>

#include "clearhead/array.hpp"
#include "model/hooks.h"

namespace clearhead {

/// Copies one hook point's value out of a run, into an array with TransformerLens's axes.
class Capture final : public Probe {
 public:
  Capture(const Spec& spec, HookPoint point, int tokens);

  static std::vector<size_t> shape(const Spec& spec, HookPoint point, int tokens);
  [[nodiscard]] const Array& array() const { return array_; }
  void visit(const Backend& backend, const Slice& slice) override;

 private:
  int tokens_;
  Array array_;
};

}  // namespace clearhead
