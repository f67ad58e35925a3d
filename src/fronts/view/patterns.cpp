#include "view/patterns.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead::viewer {
namespace {

std::vector<int> or_all(std::vector<int> chosen, size_t count) {
  if (!chosen.empty()) return chosen;
  chosen.resize(count);
  std::iota(chosen.begin(), chosen.end(), 0);
  return chosen;
}

}  // namespace

std::map<AttentionKind, Patterns> Patterns::of(const Run& run, std::optional<AttentionKind> own) {
  std::map<AttentionKind, Patterns> found;
  for (const auto& [name, weights] : run.kept) {
    const std::vector<std::string_view> parts = split(name, '.');
    if (parts.size() != 4 || parts[3] != "hook_pattern") continue;
    AttentionKind kind = parts[0] == "encoder" ? AttentionKind::encoder : AttentionKind::decoder;
    if (parts[2] == "cross_attn") kind = AttentionKind::cross;
    if (parts[0] == "blocks") kind = own.value_or(kind);

    Patterns& patterns = found[kind];
    const bool reads_source = !run.source_tokens.empty() && kind != AttentionKind::decoder;
    patterns.keys_ = reads_source ? run.source_tokens : run.tokens;
    patterns.queries_ = kind == AttentionKind::cross ? run.tokens : patterns.keys_;
    patterns.causal_ = kind == AttentionKind::decoder;
    patterns.add(static_cast<int>(parse_integer(parts[1]).value_or(0)), weights,
                 run.parts.contains(name) ? run.parts.at(name) : Where{}, name);
  }
  if (own || !run.source_tokens.empty() || found.empty()) return found;

  Patterns& only = found.begin()->second;
  only.for_each_head(
      [&](int layer, int head) { only.causal_ = only.causal_ && only.is_triangle(layer, head); });
  return {{only.causal_ ? AttentionKind::decoder : AttentionKind::encoder, only}};
}

void Patterns::add(int layer, const Array& weights, const Where& where, const std::string& name) {
  const std::vector<size_t>& shape = weights.shape();
  const std::vector<int> heads = or_all(where.heads, shape.empty() ? 0 : shape[0]);
  const std::vector<int> positions = or_all(where.positions, queries_.size());
  const auto exists = [&](int position) { return position >= 0 && position < queries(); };
  if (weights.size() == 0 || shape != std::vector{heads.size(), positions.size(), keys_.size()} ||
      !std::ranges::all_of(positions, exists)) {
    fail(ErrorKind::invalid_argument, "{} does not fit the run's tokens", quote(name));
  }
  Layer& added = layers_[layer] = {weights, heads, std::vector<int>(queries_.size(), -1)};
  for (size_t rank = 0; rank < positions.size(); ++rank)
    added.rank_of_query[positions[rank]] = static_cast<int>(rank);
}

std::span<const float> Patterns::row(int layer, int head, int query) const {
  const auto found = layers_.find(layer);
  if (found == layers_.end()) return {};
  const Layer& kept = found->second;
  const size_t rank = std::ranges::find(kept.heads, head) - kept.heads.begin();
  if (rank == kept.heads.size() || kept.rank_of_query[query] < 0) return {};
  return row_of(kept.weights, rank * kept.weights.shape()[1] + kept.rank_of_query[query]);
}

bool Patterns::is_triangle(int layer, int head) const {
  if (queries_.size() != keys_.size()) return false;
  for (int query = 0; query < queries(); ++query) {
    const std::span<const float> weights = row(layer, head, query);
    if (weights.empty()) continue;
    if (std::ranges::any_of(weights.subspan(query + 1), [](float w) { return w != 0; }))
      return false;
  }
  return true;
}

std::vector<int> Patterns::heads() const {
  std::set<int> all;
  for_each_head([&](int /*layer*/, int head) { all.insert(head); });
  return {all.begin(), all.end()};
}

void Patterns::for_each_head(const std::function<void(int, int)>& visit) const {
  for (const auto& [layer, kept] : layers_) {
    for (const int head : kept.heads) visit(layer, head);
  }
}

double Patterns::count() const {
  const double each = queries() * (causal_ ? (queries() + 1) / 2.0 : keys_.size());
  double total = 0;
  for_each_head([&](int /*layer*/, int /*head*/) { total += each; });
  return total;
}

void Patterns::describe(Answer& out) const {
  out.field("queries", queries_);
  out.field("keys", keys_);
  out.field("causal", causal_);
  out.key("layers").list(layers_, [&](const auto& entry) { out.value(entry.first); });
  out.field("heads", heads());
}

void Patterns::write_head(Answer& out, int layer, int head) const {
  const bool triangle = causal_ && is_triangle(layer, head);
  std::vector<float> weights;
  for (int query = 0; query < queries(); ++query) {
    const size_t count = triangle ? query + 1 : keys_.size();
    const std::span<const float> kept = row(layer, head, query);
    if (kept.empty()) {
      weights.insert(weights.end(), count, NAN);
    } else {
      weights.insert(weights.end(), kept.data(), kept.data() + count);
    }
  }
  out.field("triangle", triangle);
  out.numbers("weights", weights);
}

void Patterns::write_overview(Answer& out) const {
  const size_t rows = std::min<size_t>(queries_.size(), kThumbnailCells);
  const size_t cols = std::min<size_t>(keys_.size(), kThumbnailCells);
  const std::vector<int> all_heads = heads();
  std::vector<float> cells(layers_.size() * all_heads.size() * rows * cols, NAN);
  std::vector<float> largest(keys_.size());
  float* cell = cells.data();
  for (const auto& entry : layers_) {
    for (const int head : all_heads) {
      for (size_t band = 0; band < rows; ++band, cell += cols) {
        std::ranges::fill(largest, -1.0F);
        for (size_t query = band * queries() / rows; query < (band + 1) * queries() / rows;
             ++query) {
          const std::span<const float> weights = row(entry.first, head, static_cast<int>(query));
          const size_t seen = causal_ ? std::min(query + 1, weights.size()) : weights.size();
          for (size_t key = 0; key < seen; ++key)
            largest[key] = std::max(largest[key], weights[key]);
        }
        for (size_t col = 0; col < cols; ++col) {
          const float most = *std::max_element(largest.data() + col * largest.size() / cols,
                                               largest.data() + (col + 1) * largest.size() / cols);
          if (most >= 0) cell[col] = most;
        }
      }
    }
  }
  out.field("rows", rows);
  out.field("cols", cols);
  out.numbers("cells", cells);
}

void Patterns::write_rows(Answer& out, int query) const {
  const std::vector<int> all_heads = heads();
  std::vector<float> weights(layers_.size() * all_heads.size() * keys_.size(), NAN);
  float* to = weights.data();
  for (const auto& entry : layers_) {
    for (const int head : all_heads) {
      std::ranges::copy(row(entry.first, head, query), to);
      to += keys_.size();
    }
  }
  out.numbers("weights", weights);
}

}  // namespace clearhead::viewer
