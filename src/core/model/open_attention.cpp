#include "model/open_attention.h"

#include <algorithm>

#include "base/system.h"

namespace clearhead {
namespace {

AttentionSpan rows_of(AttentionSpan span, int first, int count) {
  span.first_row += first;
  span.first_position += first;
  span.rows = count;
  return span;
}

}  // namespace

bool OpenAttention::concerns(const Probe& probe) const {
  HookPoint point = probe.point();
  if (point.site == Site::attn_scores) point.site = Site::pattern;
  return point == pattern;
}

void OpenAttention::serve(const AttentionSpan& span) const {
  if (std::ranges::none_of(probes, [&](const Probe* probe) { return concerns(*probe); })) return;
  if (std::ranges::any_of(probes, [&](const Probe* probe) {
        return concerns(*probe) && probe->wants_heads_together();
      })) {
    return serve_heads(span, 0, op.shape.heads);
  }
  for (int head = 0; head < op.shape.heads; ++head) serve_heads(span, head, 1);
}

void OpenAttention::serve_heads(AttentionSpan span, int first, int count) const {
  int begin = span.rows;
  int end = 0;
  bool edited = false;
  for (const Probe* probe : probes) {
    if (!concerns(*probe) || (count == 1 && !probe->wants_head(first))) continue;
    edited = edited || probe->edits();
    for (int row = 0; row < span.rows; ++row) {
      if (!probe->wants_position(span.first_position + row)) continue;
      begin = std::min(begin, row);
      end = std::max(end, row + 1);
    }
  }
  if (begin >= end) return;
  if (edited) return open(rows_of(span, begin, end - begin), first, count);

  // Readers take a band of rows at a time. It stays in the cache, and ends where the mask begins.
  constexpr int kBandRows = 144;
  for (int row = begin; row < end; row += kBandRows) {
    AttentionSpan band = rows_of(span, row, std::min(kBandRows, end - row));
    band.keys = op.visible(span, band.first_position + band.rows - 1).end;
    open(band, first, count);
  }
}

void OpenAttention::open(const AttentionSpan& span, int first, int count) const {
  require_memory(sizeof(float) * static_cast<double>(count) * span.rows * span.keys,
                 "this attention pattern", "choose fewer positions");
  const Backend& backend = operations.backend();
  Arena& arena = operations.arena();
  const ArenaScope scope(arena);
  const Slice grid{arena.tensor(count * span.rows, span.keys), span.first_position, first, count};
  for (int head = first; head < first + count; ++head)
    backend.attention_scores(op, span, head, grid.of_head(head).values);
  show(Site::attn_scores, grid);
  backend.softmax(grid.values, grid.values);
  show(Site::pattern, grid);

  const int dim = op.shape.dim;
  for (int head = first; head < first + count; ++head) {
    const auto edits = [&](const Probe* probe) {
      return concerns(*probe) && probe->edits() && probe->wants_head(head);
    };
    // Only the rows that are edited, so that reading others beside them changes no bit.
    const auto edited = [&](int row) {
      return std::ranges::any_of(probes, [&](const Probe* probe) {
        return edits(probe) && probe->wants_position(span.first_position + row);
      });
    };
    if (std::ranges::none_of(probes, edits)) continue;
    for (int begin = 0, end = 0; begin < span.rows; begin = ++end) {
      while (end < span.rows && edited(end)) ++end;
      if (end == begin) continue;
      const AttentionSpan run = rows_of(span, begin, end - begin);
      backend.attention_mix(op, run, head, grid.of_head(head).values.slice_rows(begin, run.rows),
                            z.slice_rows(run.first_row, run.rows).slice_cols(head * dim, dim));
    }
  }
}

void OpenAttention::show(Site site, const Slice& slice) const {
  for (Probe* probe : probes) {
    if (!concerns(*probe) || probe->point().site != site) continue;
    if (probe->wants_heads_together()) {
      probe->visit(operations, slice);
      continue;
    }
    for (int head = slice.head; head < slice.head + slice.heads; ++head) {
      if (probe->wants_head(head)) probe->visit(operations, slice.of_head(head));
    }
  }
}

}  // namespace clearhead
