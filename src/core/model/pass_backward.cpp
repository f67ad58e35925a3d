// The backward of the steps of a Pass that serve probes. The other operations have theirs in
// operations.cpp.
#include <algorithm>
#include <iterator>

#include "model/pass.h"

namespace clearhead {
namespace {

std::vector<Probe*> probes_at(HookPoint point, const Sequence& sequence) {
  std::vector<Probe*> found;
  std::ranges::copy_if(sequence.probes, std::back_inserter(found),
                       [&](const Probe* probe) { return probe->point() == point; });
  return found;
}

void show_gradient(const Backend& backend, const std::vector<Probe*>& probes, const Slice& slice) {
  std::for_each(probes.rbegin(), probes.rend(),
                [&](Probe* probe) { probe->visit_gradient(backend, slice); });
}

/// One sequence's probes of one attention's grids.
struct GridProbes {
  std::vector<Probe*> scores;
  std::vector<Probe*> pattern;

  /// The backward pass works the grids out again, so their edits are made again.
  void serve(const Backend& backend, GridStage stage, const Slice& slice) const {
    const bool of_scores = stage == GridStage::scores || stage == GridStage::scores_gradient;
    const std::vector<Probe*>& probes = of_scores ? scores : pattern;
    if (stage > GridStage::pattern) return show_gradient(backend, probes, slice);
    for (Probe* probe : probes) {
      if (probe->edits()) probe->visit(backend, slice);
    }
  }
};

}  // namespace

void Pass::record_tap(HookPoint point, Tensor x) {
  for (size_t i = 0; i < batch_.size(); ++i) {
    const Tensor own = x.slice_rows(context_.spans[i].first_row, context_.spans[i].rows);
    std::vector<Probe*> probes = probes_at(point, batch_[i]);
    if (probes.empty()) continue;
    context_.tape->record(
        [&backend = backend_, &tape = *context_.tape, own, probes = std::move(probes)] {
          show_gradient(backend, probes, {tape.gradient(own)});
        });
  }
}

void Pass::record_attention(Module module, const AttentionOp& op, Tensor k, Tensor v, Tensor z) {
  std::vector<GridProbes> grids;
  if (watched(module, Site::attn_scores) || watched(module, Site::pattern)) {
    for (const Sequence& sequence : batch_) {
      grids.push_back({probes_at(here(module, Site::attn_scores), sequence),
                       probes_at(here(module, Site::pattern), sequence)});
    }
  }
  context_.tape->record(
      z, [&backend = backend_, &tape = *context_.tape, op = op, k, v, grids,
          spans = std::vector(op.spans.begin(), op.spans.end())](Tensor dz) mutable {
        op.spans = spans;
        const auto serve = [&](GridStage stage, size_t span, int head, int first_row, Tensor grid) {
          grids[span].serve(backend, stage, {grid, first_row, head});
        };
        const FunctionRef<void(GridStage, size_t, int, int, Tensor)> watch = serve;
        backend.backward().attention_backward(
            op, {k, v, dz, tape.gradient(op.queries), tape.gradient(k), tape.gradient(v),
                 op.distance_bias ? tape.gradient(op.distance_bias) : Tensor{},
                 grids.empty() ? nullptr : &watch});
      });
}

// Each head's share has the gradient of their sum. If edits change that, each head's goes back
// through its own part of the matrix, in place of the sum's through the whole.
void Pass::record_results(HookPoint point, size_t sequence, Tensor z, const Matrix& weights,
                          Tensor out) {
  context_.tape->record([&backend = backend_, &tape = *context_.tape, shape = stack_.shape, z,
                         weights, out, probes = probes_at(point, batch_[sequence])] {
    const Tensor shares = tape.scratch(out.rows, shape.heads * out.cols);
    const auto share = [&](int head) { return shares.slice_cols(head * out.cols, out.cols); };
    for (int head = 0; head < shape.heads; ++head) backend.copy(tape.gradient(out), share(head));
    show_gradient(backend, probes, {shares});
    if (std::ranges::none_of(probes, &Probe::edits)) return;

    const Tensor all_heads = tape.scratch(z.rows, z.cols);
    for (int head = 0; head < shape.heads; ++head) {
      backend.backward().linear_backward(share(head), weights, {all_heads, false});
      const Tensor dz = tape.gradient(z).slice_cols(head * shape.dim, shape.dim);
      backend.elementwise(all_heads.slice_cols(head * shape.dim, shape.dim), {.residual = dz}, dz);
    }
    backend.backward().clear(tape.gradient(out));
  });
}

}  // namespace clearhead
