#include "families/matrix_formats.h"

#include <algorithm>

#include "families/outliers.h"

namespace clearhead {
namespace {

bool is_head(const Slot& slot) { return slot.role == Role::head || slot.role == Role::tokens; }

std::vector<int> outliers_of(const Slot& slot, const MatrixSource& source, const NormSpec& norms,
                             const Backend& backend) {
  // bf16 is fine enough inside the blocks. An error in the head goes straight into the logits.
  bool wanted = source.format != Dtype::f32 && (source.format != Dtype::bf16 || is_head(slot));
  // Where the weights are coarse already, their inputs' rounding hardly counts.
  if (source.read_groups && source.quantization.bits < 6) wanted = false;
  if (slot.role == Role::mlp_down && source.quantization.rotated) return find_super_neurons(source);
  std::vector<int> outliers;
  for (const NormWeights* norm : slot.reads) {
    if (wanted && norm != nullptr)
      add_likely_outliers(effective_gain(backend, norms, *norm, source.inputs), outliers);
  }
  return outliers;
}

MatrixSource some_outputs(const MatrixSource& whole, int first, int count) {
  MatrixSource part = whole;
  part.outputs = count;
  part.read = [whole, first, count](int row, int rows, float* into) {
    if (!whole.transposed) return whole.read(first + row, rows, into);
    std::vector<float> all(static_cast<size_t>(rows) * whole.outputs);
    whole.read(row, rows, all.data());
    for (size_t at = first; at < all.size(); at += whole.outputs)
      into = std::copy_n(&all[at], count, into);
  };
  return part;
}

/// A file may have its values wider than its queries, so each tensor is a part of its own.
std::vector<MatrixSource> as_stored(const MatrixSource& whole, const Slot& slot,
                                    const Parts& tensors) {
  std::vector<MatrixSource> parts;
  int first = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Wanted& wanted = slot.parts[i];
    MatrixSource& part =
        parts.emplace_back(some_outputs(whole, first, static_cast<int>(wanted.rows)));
    first += part.outputs;
    part.format = tensors[i]->format;
    part.quantization = tensors[i]->quantization;
    if (!part.quantization) continue;
    part.read_groups = [&wanted, tensor = tensors[i]](int row, int rows, QuantizedGroup* into) {
      const uint64_t groups = wanted.cols / kCodeGroup;
      tensor->read_groups((wanted.first_row + row) * groups, rows * groups, into);
    };
  }
  return parts;
}

/// int4 spends its spare bits where an error does the most harm: on the head, and on the values.
std::vector<MatrixSource> in_int4(MatrixSource whole, const Slot& slot, const Spec& spec) {
  constexpr int kWideBits = 6;
  whole.quantization = own_quantization(is_head(slot) ? kWideBits : 4);
  if (slot.role != Role::query && slot.role != Role::qkv && slot.role != Role::cross_key)
    return {whole};
  const int values = spec.stack.shape.kv_width();
  if (values >= whole.outputs || (spec.encoder && spec.encoder->shape.kv_width() != values))
    return {whole};
  std::vector<MatrixSource> parts = {some_outputs(whole, 0, whole.outputs - values),
                                     some_outputs(whole, whole.outputs - values, values)};
  parts[1].quantization = own_quantization(kWideBits);
  return parts;
}

}  // namespace

MatrixSource source_in_format(const Slot& slot, const Parts& parts, const Spec& spec, Dtype dtype,
                              const Backend& backend) {
  MatrixSource whole = matrix_source(slot, parts);
  if (whole.format || whole.exact) return whole;
  whole.format = dtype;
  std::vector<MatrixSource> pieces = parts[0]->format       ? as_stored(whole, slot, parts)
                                     : dtype == Dtype::int4 ? in_int4(whole, slot, spec)
                                                            : std::vector{whole};
  for (MatrixSource& piece : pieces) piece.outliers = outliers_of(slot, piece, spec.norm, backend);
  if (pieces.size() == 1) return pieces[0];
  whole.parts = std::move(pieces);
  return whole;
}

}  // namespace clearhead
