#include "inspect/capture.h"

namespace clearhead {

Capture::Capture(const Spec& spec, HookPoint point, int tokens)
    : Probe(point), tokens_(tokens), array_(shape(spec, point, tokens)) {}

std::vector<size_t> Capture::shape(const Spec& spec, HookPoint point, int tokens) {
  const HookShape hook = hook_shape(spec, point);
  const auto positions = static_cast<size_t>(tokens);
  const auto heads = static_cast<size_t>(hook.heads);
  const auto width = static_cast<size_t>(hook.width);
  if (point.is_grid()) return {heads, positions, positions};
  if (heads > 0) return {positions, heads, width};
  return {positions, width};
}

void Capture::visit(const Backend& backend, const Slice& slice) {
  const int cols = point().is_grid() ? tokens_ : slice.values.cols;
  const Tensor head =
      Tensor::dense(array_.data() + size_t{1} * slice.head * tokens_ * cols, tokens_, cols);
  backend.copy(slice.values, head.slice_rows(slice.first_position, slice.values.rows));
}

}  // namespace clearhead
