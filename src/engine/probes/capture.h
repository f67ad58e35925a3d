#pragma once

#include <functional>
#include <vector>

#include "base/function_ref.h"
#include "clearhead/array.hpp"
#include "probes/region.h"

namespace clearhead {

/// Where an array's floats go. It lends `fill` that many zeroed rows on the host, which belong
/// `offset` floats into the array.
using Sink = std::function<void(size_t offset, int rows, int cols, FunctionRef<void(Tensor)> fill)>;
Sink array_sink(Array array);

/// Copies a region out of a run, with TransformerLens's axes.
class Capture final : public RegionProbe {
 public:
  Capture(Region region, Sink sink) : RegionProbe(std::move(region)), sink_(std::move(sink)) {}
  /// Into an array of its own.
  explicit Capture(Region chosen)
      : RegionProbe(std::move(chosen)), array_(region().shape()), sink_(array_sink(array_)) {}

  [[nodiscard]] const Array& array() const { return array_; }
  /// The array without the positions that a run of these lengths never reached.
  [[nodiscard]] Array trimmed(Lengths reached) const;
  void visit(const Operations& operations, const Slice& slice) override {
    copy(operations.backend(), slice);
  }
  void copy(const Backend& backend, const Slice& slice);

 private:
  Array array_;
  Sink sink_;
};

/// Copies a region, and in the backward pass its gradient.
class GradientCapture final : public RegionProbe {
 public:
  explicit GradientCapture(const Region& chosen)
      : RegionProbe(chosen), values_(chosen), gradients_(chosen) {}

  [[nodiscard]] const Array& values() const { return values_.array(); }
  [[nodiscard]] const Array& gradients() const { return gradients_.array(); }
  void visit(const Operations& operations, const Slice& slice) override {
    values_.visit(operations, slice);
  }
  void visit_gradient(const Backend& backend, const Slice& slice) override {
    gradients_.copy(backend, slice);
  }

 private:
  Capture values_;
  Capture gradients_;
};

double count_floats(const std::vector<Region>& regions);

}  // namespace clearhead
