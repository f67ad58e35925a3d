#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "families/recipe.h"
#include "model/transformer.h"

namespace clearhead {

/// Turns a text's token vectors into its sentence vector, by a Recipe.
class Embedder {
 public:
  /// `backend` must outlive it.
  Embedder(Recipe recipe, const Backend& backend);

  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  /// True once.
  [[nodiscard]] bool is_first_use() const { return !used_->exchange(true); }
  [[nodiscard]] bool normalizes() const { return !steps_.empty() && !steps_.back().weights.matrix; }
  [[nodiscard]] int pooled_width(int width) const {
    return width * static_cast<int>(recipe_.pooling.size());
  }
  [[nodiscard]] int final_width(int width) const;

  /// From rows on the host, of which the first `prompt_tokens` are the prompt's.
  void pool(Tensor tokens, int prompt_tokens, float* out) const;
  /// Takes pooled rows on the host through the recipe's steps, into `out`.
  void finish(Context& context, Tensor pooled, Tensor out) const;

 private:
  struct Step {
    LinearWeights weights;
    Activation activation;
  };

  Recipe recipe_;
  const Backend* backend_;
  Arena storage_;
  std::vector<Step> steps_;
  std::unique_ptr<std::atomic<bool>> used_ = std::make_unique<std::atomic<bool>>();
};

/// Scales each row, on the host, to length 1. Zeros stay zeros.
void normalize_rows(Tensor rows);

}  // namespace clearhead
