// The attention view's numbers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clearhead/model.hpp"
#include "view/answer.h"

namespace clearhead::viewer {

/// The patterns of one kind of attention that a run kept, which may be any part of them.
class Patterns {
 public:
  /// Along each side of a head's picture in the overview.
  static constexpr int kThumbnailCells = 40;

  /// `own` is the kind of a model with one stack. If unset, the weights tell it.
  static std::map<AttentionKind, Patterns> of(const Run& run,
                                              std::optional<AttentionKind> own = {});

  /// Calls `visit(layer, head)` for each head that was kept.
  void for_each_head(const std::function<void(int, int)>& visit) const;
  /// How many weights a page would hold.
  [[nodiscard]] double count() const;
  [[nodiscard]] int queries() const { return static_cast<int>(queries_.size()); }

  /// The tokens, layers and heads.
  void describe(Answer& out) const;
  /// One head's [query, key] weights, or only their lower triangle if the rest is zero.
  void write_head(Answer& out, int layer, int head) const;
  /// A small picture of every head, each cell the largest of the weights that it covers.
  void write_overview(Answer& out) const;
  /// One query's [layer, head, key] weights.
  void write_rows(Answer& out, int query) const;

 private:
  struct Layer {
    Array weights;
    std::vector<int> heads;
    std::vector<int> rank_of_query;  // −1 if it was not kept.
  };

  void add(int layer, const Array& weights, const Where& where, const std::string& name);
  /// Empty if it was not kept.
  [[nodiscard]] std::span<const float> row(int layer, int head, int query) const;
  [[nodiscard]] bool is_triangle(int layer, int head) const;
  /// Those of any layer.
  [[nodiscard]] std::vector<int> heads() const;

  std::vector<std::string> queries_;
  std::vector<std::string> keys_;
  std::map<int, Layer> layers_;
  bool causal_ = false;
};

}  // namespace clearhead::viewer
