#include "model/head_inputs.h"

#include <algorithm>

#include "base/error.h"

namespace clearhead {
namespace {

/// One sequence's probes of the hook point.
struct Watchers {
  std::vector<Probe*> probes;
  AttentionSpan span;

  [[nodiscard]] Tensor rows(Tensor x) const { return x.slice_rows(span.first_row, span.rows); }
  [[nodiscard]] bool edit(int head) const {
    return std::ranges::any_of(
        probes, [&](const Probe* probe) { return probe->edits() && probe->wants_head(head); });
  }
};
using AllWatchers = std::vector<Watchers>;

bool any_probe(const AllWatchers& all, const auto& test) {
  return std::ranges::any_of(
      all, [&](const Watchers& each) { return std::ranges::any_of(each.probes, test); });
}

/// A head's outputs, with those before them back to where the matrix can be cut.
struct HeadPart {
  HeadPart(const HeadInputs& of, int head)
      : first(of.first_output + head * of.dim),
        part{of.operations.backend().from_output(of.weights.matrix, first)},
        lead(first - (of.weights.matrix.outputs - part.matrix.outputs)) {
    if (of.weights.bias != nullptr) part.bias = of.weights.bias + first - lead;
    part.matrix.outputs = lead + of.dim;
    part.matrix.rest = nullptr;  // No head lies in two formats.
  }

  int first;
  LinearWeights part;
  int lead;
};

Tensor of_head(const HeadInputs& of, Tensor inputs, int head) {
  return inputs.slice_cols(head * of.stream.cols, of.stream.cols);
}

/// [T, heads · D]. Heads that no probe wants are left unwritten.
Tensor copy_for_heads(const HeadInputs& of, const AllWatchers& all) {
  const Tensor inputs = of.operations.arena().tensor(of.stream.rows, of.heads * of.stream.cols);
  for (int head = 0; head < of.heads; ++head) {
    if (any_probe(all, [&](const Probe* p) { return p->wants_values() && p->wants_head(head); }))
      of.operations.backend().copy(of.stream, of_head(of, inputs, head));
  }
  return inputs;
}

void project_edited(const HeadInputs& of, const AllWatchers& all, Tensor inputs) {
  const Operations operations = of.operations.untaped();
  for (int head = 0; head < of.heads; ++head) {
    if (std::ranges::none_of(all, [&](const Watchers& each) { return each.edit(head); })) continue;
    const ArenaScope scope(operations.arena());
    const HeadPart weights(of, head);
    const Tensor out =
        operations.linear(operations.norm(of_head(of, inputs, head), of.norm), weights.part);
    for (const Watchers& each : all) {
      if (!each.edit(head)) continue;
      operations.backend().copy(each.rows(out).slice_cols(weights.lead, of.dim),
                                each.rows(of.qkv).slice_cols(weights.first, of.dim));
    }
  }
}

/// From the gradient of one head's part of `qkv` to that of its input `x`.
void head_backward(const HeadInputs& of, int head, Tensor x, Tensor dx) {
  const Backward& backward = of.operations.backend().backward();
  Arena& arena = of.operations.arena();
  const ArenaScope scope(arena);
  const HeadPart weights(of, head);
  Tensor dy = of.operations.tape()->gradient(of.qkv).slice_cols(weights.first, of.dim);
  if (weights.lead > 0) {
    const Tensor padded = arena.tensor(dy.rows, weights.lead + of.dim);
    backward.clear(padded);
    of.operations.backend().copy(dy, padded.slice_cols(weights.lead, of.dim));
    dy = padded;
  }
  const Tensor d_normed = arena.tensor(x.rows, x.cols);
  backward.linear_backward(dy, weights.part.matrix, {d_normed, false});
  backward.norm_backward(x, of.norm, d_normed, {.x = {dx, false}});
}

// The copies are too large to keep, so their edits are made again, on a tape of their own. An
// edited head's gradient goes through those, and any other's through the one product.
void pass_gradients(const HeadInputs& of, const AllWatchers& all) {
  const Backend& backend = of.operations.backend();
  const ArenaScope scope(of.operations.arena());
  Tape replay(backend);
  const Tensor inputs = copy_for_heads(of, all);
  replay.watch(inputs);
  for (const Watchers& each : all) {
    for (Probe* probe : each.probes) {
      probe->replay({backend, of.operations.arena(), &replay},
                    {each.rows(inputs), each.span.first_position});
    }
  }
  const Tensor d_inputs = replay.target(inputs).tensor;
  for (int head = 0; head < of.heads; ++head) {
    if (!any_probe(all, [&](const Probe* probe) { return probe->wants_head(head); })) continue;
    const bool edited = std::ranges::any_of(all, [&](const auto& each) { return each.edit(head); });
    head_backward(of, head, edited ? of_head(of, inputs, head) : of.stream,
                  of_head(of, d_inputs, head));
  }
  replay.run_backward();

  Tape& tape = *of.operations.tape();
  for (const Watchers& each : all) {
    for (int head = 0; head < of.heads; ++head) {
      if (!each.edit(head)) continue;
      const Tensor d_stream = each.rows(tape.gradient(of.stream));
      backend.elementwise(each.rows(of_head(of, d_inputs, head)), {.residual = d_stream}, d_stream);
      backend.backward().clear(
          each.rows(tape.gradient(of.qkv)).slice_cols(of.first_output + head * of.dim, of.dim));
    }
  }
}

void refuse_edited_norm(const Sequence& sequence, const std::vector<Probe*>& probes, bool taped) {
  if (taped ? probes.empty() : std::ranges::none_of(probes, &Probe::edits)) return;
  const HookPoint input = probes[0]->point();
  for (const Probe* probe : sequence.probes) {
    const HookPoint point = probe->point();
    if (!probe->edits() || point != HookPoint{input.layer, Module::ln1, point.site, input.side})
      continue;
    fail(ErrorKind::unsupported,
         "each head of {} has a norm of its own, which an edit of {} would miss; leave one out",
         input.name(), point.name());
  }
}

}  // namespace

void HeadInputs::serve(const Taps& taps, const BatchRows& rows, Site site) const {
  if (!taps.watched(Module::none, site)) return;
  AllWatchers all;
  for (size_t i = 0; i < rows.spans().size(); ++i)
    all.push_back({taps.probes_at(Module::none, site, rows.joined()[i]), rows.spans()[i]});

  if (any_probe(all, std::mem_fn(&Probe::wants_values))) {
    const ArenaScope scope(operations.arena());
    const Tensor inputs = copy_for_heads(*this, all);
    for (size_t i = 0; i < all.size(); ++i) {
      rows.joined()[i].guard([&] {
        if (norm.kind != NormKind::none)
          refuse_edited_norm(rows.joined()[i], all[i].probes, operations.tape() != nullptr);
        for (Probe* probe : all[i].probes)
          probe->visit(operations.untaped(), {all[i].rows(inputs), all[i].span.first_position});
      });
    }
    project_edited(*this, all, inputs);
  }
  Tape* tape = operations.tape();
  if (tape == nullptr) return;
  if (any_probe(all, std::not_fn(&Probe::passes_gradient))) return tape->cut();
  tape->record([*this, all] { pass_gradients(*this, all); });
}

}  // namespace clearhead
