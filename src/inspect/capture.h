#pragma once

#include <vector>

#include "clearhead/array.hpp"
#include "model/hooks.h"

namespace clearhead {

/// Copies one hook point's value out of a run, into an array with TransformerLens's axes.
class Capture final : public Probe {
 public:
  Capture(const Spec& spec, HookPoint point, Lengths lengths);

  static std::vector<size_t> shape(const Spec& spec, HookPoint point, Lengths lengths);
  [[nodiscard]] const Array& array() const { return array_; }
  void visit(const Backend& backend, const Slice& slice) override;

 private:
  Lengths lengths_;
  Array array_;
};

}  // namespace clearhead
