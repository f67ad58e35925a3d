#include "inspect/blend.h"

#include <cctype>

#include "api/impl.h"

namespace clearhead {
namespace {

/// The mean of the table's rows for the word's tokens, as it is written inside a sentence.
std::vector<float> word_vector(const Model::Impl& impl, const std::string& word) {
  const TextPipeline& tokenizer = impl.require_tokenizer().pipeline();
  std::vector<int> ids = ids_of(tokenizer.encode(" " + word));
  std::string name = word;  // " Paris" is one token where " paris" is two.
  name[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[0])));
  if (const Encoding other = tokenizer.encode(" " + name); other.size() < ids.size())
    ids = ids_of(other);
  if (ids.empty()) return {};
  const Transformer& model = impl.transformer;
  model.check_ids(ids);
  Context context(model.backend());
  const Tensor rows = context.arena.tensor(static_cast<int>(ids.size()), model.spec().width);
  model.backend().lookup(model.weights().stack.tokens, ids, rows);

  std::vector<float> mean(rows.cols);
  std::vector<float> row(rows.cols);
  for (int i = 0; i < rows.rows; ++i) {
    model.backend().copy(rows.slice_rows(i, 1), Tensor::dense(row.data(), 1, rows.cols));
    for (int d = 0; d < rows.cols; ++d) mean[d] += row[d] / static_cast<float>(rows.rows);
  }
  return mean;
}

}  // namespace

Blend blend(std::string_view text, const BlendOptions& options) {
  return blend_words(text, options, nullptr);
}

Blend Model::blend(std::string_view text, const BlendOptions& options) const {
  const auto look_up = [this](const std::set<std::string>& words) {
    WordVectors vectors;
    for (const std::string& word : words) {
      std::vector<float> vector = word_vector(*impl_, word);
      if (!vector.empty()) vectors[word] = std::move(vector);
    }
    return vectors;
  };
  const VectorSource table{"the embedding table of " + origin().model, look_up};
  return blend_words(text, options, &table);
}

}  // namespace clearhead
