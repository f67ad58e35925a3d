#include "inspect/blend.h"

#include <cctype>

#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

/// The mean of the table's rows for the word's tokens, as it is written inside a sentence.
std::vector<float> word_vector(const LoadedModel& impl, const std::string& word) {
  const TextPipeline& tokenizer = impl.require_tokenizer().pipeline();
  std::vector<int> ids = ids_of(tokenizer.encode(" " + word));
  std::string name = word;  // " Paris" is one token where " paris" is two.
  name[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[0])));
  if (const Encoding other = tokenizer.encode(" " + name); other.size() < ids.size())
    ids = ids_of(other);
  if (ids.empty()) return {};
  const Transformer& model = impl.transformer;
  model.check_ids(ids);
  const std::vector<float> rows = rows_to_host(model.backend(), model.weights().stack.tokens, ids);

  std::vector<float> mean(model.spec().token_width());
  for (size_t i = 0; i < rows.size(); ++i)
    mean[i % mean.size()] += rows[i] / static_cast<float>(ids.size());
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
