#include <algorithm>
#include <cmath>

#include "base/cosine.h"
#include "base/error.h"
#include "embed/stored_vectors.h"
#include "formats/npy.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

/// Keeps the best rows as they stream past.
class Searcher {
 public:
  Searcher(const Model& model, const LoadedModel& impl, const Input& query, SearchOptions options,
           std::string source)
      : source_(std::move(source)), top_(options.top), model_name_(model.origin().model) {
    if (options.top < 1)
      fail(ErrorKind::invalid_argument, "top is {}, but must be 1 or more", options.top);
    if (options.embed.tokens)
      fail(ErrorKind::invalid_argument, "a query is one vector, not one for each token");
    const bool has_prompt = options.embed.prompt || !options.embed.prompt_name.empty();
    if (!has_prompt && impl.embedder.require().recipe().prompts.contains("query"))
      options.embed.prompt_name = "query";
    options.embed.on_progress = {};
    query_ = model.embed(std::vector<Input>(1, query), options.embed);
  }

  void require_width(size_t width) const {
    if (width == query_.vectors.size()) return;
    fail(
        ErrorKind::invalid_argument,
        "{} holds vectors of width {}, but those of {} have width {}; use the model that made them",
        source_, width, model_name_, query_.vectors.size());
  }

  void add(uint64_t first_row, std::span<const float> rows) {
    const size_t width = query_.vectors.size();
    for (size_t row = 0; row < rows.size() / width; ++row) {
      const double score = cosine({query_.vectors.data(), width}, rows.subspan(row * width, width));
      if (!std::isfinite(score))
        fail(ErrorKind::bad_file, "row {} of {} is not finite", first_row + row, source_);
      best_.push_back({first_row + row, static_cast<float>(score)});
      if (best_.size() > 2 * top_ + 1024) prune();
    }
  }

  Matches finish() {
    prune();
    return {best_, query_.cut, query_.limit};
  }

 private:
  void prune() {
    std::ranges::stable_sort(best_, std::greater(), &Match::score);
    best_.resize(std::min(best_.size(), top_));
  }

  std::string source_;
  size_t top_;
  std::string model_name_;
  Embeddings query_;
  std::vector<Match> best_;
};

}  // namespace

Matches Model::search(const Input& query, const Array& vectors,
                      const SearchOptions& options) const {
  if (vectors.shape().size() != 2)
    fail(ErrorKind::invalid_argument, "the vectors must have two axes, not {}",
         vectors.shape().size());
  Searcher searcher(*this, *impl_, query, options, "the array");
  searcher.require_width(vectors.shape()[1]);
  searcher.add(0, {vectors.data(), vectors.size()});
  return searcher.finish();
}

Matches Model::search(const Input& query, const std::string& npy_path,
                      const SearchOptions& options) const {
  constexpr uint64_t kRowsAtOnce = 1024;
  check_stored_vectors(VectorPaths(npy_path), *this, options.embed);
  const StoredTensor stored = open_npy(npy_path);
  const uint64_t rows = stored.shape[0];
  const uint64_t width = stored.shape[1];
  Searcher searcher(*this, *impl_, query, options, npy_path);
  searcher.require_width(width);
  std::vector<float> chunk;
  for (uint64_t first = 0; first < rows; first += kRowsAtOnce) {
    chunk.resize(std::min(kRowsAtOnce, rows - first) * width);
    stored.read(first * width, chunk.size(), chunk.data());
    searcher.add(first, chunk);
    if (options.embed.on_progress)
      options.embed.on_progress({"searching", first + chunk.size() / width, rows});
  }
  return searcher.finish();
}

}  // namespace clearhead
