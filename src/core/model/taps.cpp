#include "model/taps.h"

#include <algorithm>
#include <iterator>

namespace clearhead {
namespace {

uint64_t bit_of(Site site) { return uint64_t{1} << static_cast<int>(site); }

template <typename Test>
bool any_probe(Batch batch, const Test& test) {
  return std::ranges::any_of(batch, [&](const Sequence& sequence) {
    return std::ranges::any_of(sequence.probes,
                               [&](const Probe* probe) { return test(probe->point()); });
  });
}

/// One head's columns.
Tensor of_head(Tensor x, int head, int heads) {
  return x.slice_cols(head * (x.cols / heads), x.cols / heads);
}

/// Passes the gradient of each head's result back through that head's part of the matrix.
void head_results_backward(const Operations& operations, Tensor z, int heads, const Matrix& weights,
                           Tensor d_results) {
  Tape& tape = *operations.tape();
  const Tensor d_all = tape.scratch(z.rows, z.cols);
  for (int head = 0; head < heads; ++head) {
    operations.backend().backward().linear_backward(of_head(d_results, head, heads), weights,
                                                    {d_all, false});
    const Tensor dz = of_head(tape.gradient(z), head, heads);
    operations.backend().elementwise(of_head(d_all, head, heads), {.residual = dz}, dz);
  }
}

}  // namespace

Taps::Taps(const Operations& operations, const BatchRows& rows, const Context& context, Side side)
    : operations_(operations),
      rows_(rows),
      passed_points_(context.passed_points),
      side_(side),
      has_probes_(any_probe(rows.all(), [](HookPoint) { return true; })) {}

void Taps::enter_layer(int layer) {
  layer_ = layer;
  reached_ = {};
}

bool Taps::watched(Module module, Site site) const {
  if (!has_probes_) return passed_points_ != nullptr;
  return any_probe(rows_.joined(), [&](HookPoint point) { return point == here(module, site); });
}

bool Taps::watched_later() const {
  return any_probe(rows_.joined(), [&](HookPoint point) {
    const bool reached = (reached_[static_cast<size_t>(point.module)] & bit_of(point.site)) != 0;
    return point.side == side_ &&
           (point.layer == layer_ ? !reached : point.module == Module::ln_final);
  });
}

std::vector<Probe*> Taps::probes_at(Module module, Site site, const Sequence& sequence) const {
  std::vector<Probe*> found;
  std::ranges::copy_if(sequence.probes, std::back_inserter(found),
                       [&](const Probe* probe) { return probe->point() == here(module, site); });
  return found;
}

void Taps::reach(Module module, Site site) {
  reached_[static_cast<size_t>(module)] |= bit_of(site);
  if (passed_points_ != nullptr) passed_points_->push_back(here(module, site));
}

void Taps::show(Module module, Site site, Tensor x) {
  reach(module, site);
  for (size_t i = 0; has_probes_ && i < rows_.spans().size(); ++i) {
    const AttentionSpan& span = rows_.spans()[i];
    for (Probe* probe : rows_.joined()[i].probes) {
      if (probe->point() != here(module, site)) continue;
      rows_.joined()[i].guard([&] {
        probe->serve(operations_, {.values = x.slice_rows(span.first_row, span.rows),
                                   .first_position = span.first_position,
                                   .probes = rows_.joined()[i].probes});
      });
    }
  }
}

void Taps::show_head_results(Module module, Tensor z, int heads, const LinearWeights& weights,
                             Tensor out) {
  reach(module, Site::result);
  for (size_t i = 0; i < rows_.spans().size(); ++i) {
    const std::vector<Probe*> probes = probes_at(module, Site::result, rows_.joined()[i]);
    if (probes.empty()) continue;
    const AttentionSpan& span = rows_.spans()[i];
    rows_.joined()[i].guard([&] {
      serve_head_results(probes, {z.slice_rows(span.first_row, span.rows), span.first_position},
                         heads, weights, out.slice_rows(span.first_row, span.rows));
    });
  }
}

// One product serves all heads, so their results are worked out on the side. Each has the gradient
// of their sum. That gradient goes on through the one product, unless an edit has replaced the sum.
void Taps::serve_head_results(const std::vector<Probe*>& probes, const Slice& z, int heads,
                              const LinearWeights& weights, Tensor out) const {
  const Backend& backend = operations_.backend();
  Tape* tape = operations_.tape();
  const bool edited = std::ranges::any_of(probes, &Probe::edits);
  std::optional<ArenaScope> scope;
  if (tape == nullptr) scope.emplace(operations_.arena());

  const Tensor results = operations_.arena().tensor(out.rows, heads * out.cols);
  for (int head = 0; head < heads; ++head) {
    const Tensor own = of_head(z.values, head, heads);
    Matrix part = weights.matrix;
    part.first_input = head * own.cols;
    backend.linear(own, part, {}, of_head(results, head, heads));
  }
  if (tape != nullptr) {
    tape->record(results, [=, operations = operations_](Tensor d_results) {
      if (edited) head_results_backward(operations, z.values, heads, weights.matrix, d_results);
    });
  }

  for (Probe* probe : probes) probe->serve(operations_, {results, z.first_position});

  if (edited) backend.elementwise(of_head(results, 0, heads), {.bias = weights.bias}, out);
  for (int head = 1; edited && head < heads; ++head) {
    backend.elementwise(out, {.residual = of_head(results, head, heads)}, out);
  }
  if (tape == nullptr) return;
  tape->record([=, &backend] {
    for (int head = 0; head < heads; ++head) {
      backend.copy(tape->gradient(out), of_head(tape->gradient(results), head, heads));
    }
    if (edited) backend.backward().clear(tape->gradient(out));
  });
}

}  // namespace clearhead
