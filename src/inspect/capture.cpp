#include "inspect/capture.h"

namespace clearhead {

Capture::Capture(const Spec& spec, HookPoint point, Lengths lengths)
    : Probe(point), lengths_(lengths), array_(shape(spec, point, lengths)) {}

std::vector<size_t> Capture::shape(const Spec& spec, HookPoint point, Lengths lengths) {
  const HookShape hook = hook_shape(spec, point);
  const auto positions = static_cast<size_t>(lengths.positions(point));
  const auto heads = static_cast<size_t>(hook.heads);
  const auto width = static_cast<size_t>(hook.width);
  if (point.is_grid()) return {heads, positions, static_cast<size_t>(lengths.keys(point))};
  if (heads > 0) return {positions, heads, width};
  return {positions, width};
}

void Capture::visit(const Backend& backend, const Slice& slice) {
  const int rows = lengths_.positions(point());
  const int cols = point().is_grid() ? lengths_.keys(point()) : slice.values.cols;
  const Tensor head =
      Tensor::dense(array_.data() + size_t{1} * slice.head * rows * cols, rows, cols);
  backend.copy(slice.values, head.slice_rows(slice.first_position, slice.values.rows));
}

}  // namespace clearhead
