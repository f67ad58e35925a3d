// The methods that turn texts into vectors: embed and compare.
#include <algorithm>
#include <map>

#include "base/cosine.h"
#include "base/error.h"
#include "base/system.h"
#include "embed/compare_word.h"
#include "embed/embedder_texts.h"
#include "embed/token_vectors.h"
#include "text/words.h"

namespace clearhead {
namespace {

Place place_of(const Spec& spec, const std::optional<Layer>& layer) {
  if (!layer) return std::nullopt;
  const std::optional<int> block = layer->block();
  if (!block) return HookPoint{.site = Site::embed, .side = spec.reader().side};
  check_index(*block, spec.reader().depth(), "layer");
  return HookPoint{*block, Module::none, Site::resid_post, spec.reader().side};
}

Array matrix(size_t rows, int cols) {
  require_memory(sizeof(float) * static_cast<double>(rows) * cols, "the result",
                 "use fewer texts at once");
  return Array({rows, static_cast<size_t>(cols)});
}

Tensor as_tensor(Array& array) {
  return Tensor::dense(array.data(), static_cast<int>(array.shape()[0]),
                       static_cast<int>(array.shape()[1]));
}

/// out[i, j] is the cosine of rows i and j.
void fill_cosines(Tensor rows, float* out) {
  const auto row = [&](int i) { return std::span<const float>(rows.row(i), rows.cols); };
  for (int i = 0; i < rows.rows; ++i) {
    for (int j = 0; j <= i; ++j) {
      out[size_t{1} * i * rows.rows + j] = out[size_t{1} * j * rows.rows + i] =
          static_cast<float>(cosine(row(i), row(j)));
    }
  }
}

/// The word's first occurrence after the prompt.
std::vector<int> first_occurrence(const Prompt& prompt, int lead_tokens, const std::string& word) {
  const std::vector<std::vector<int>> found = find_word(prompt.text, prompt.tokens, word);
  const auto first =
      std::ranges::find_if(found, [&](const auto& own) { return own.back() + 1 >= lead_tokens; });
  return first == found.end() ? found.front() : *first;
}

/// The first two texts whose tokens are the same up to the word's last, but not after it.
std::optional<std::pair<size_t, size_t>> find_same_prefix(
    const std::vector<Prompt>& prompts, const std::vector<std::vector<int>>& positions) {
  std::map<std::vector<int>, size_t> first_with_prefix;
  for (size_t i = 0; i < prompts.size(); ++i) {
    const std::vector<int>& ids = prompts[i].ids;
    const std::vector<int> prefix(ids.begin(), ids.begin() + positions[i].back() + 1);
    const size_t first = first_with_prefix.try_emplace(prefix, i).first->second;
    if (prompts[first].ids != ids) return std::pair(first, i);
  }
  return std::nullopt;
}

}  // namespace

WordComparison compare_word(const Model& model, const std::vector<Input>& inputs,
                            const CompareOptions& options) {
  const LoadedModel& impl = loaded(model);
  (void)impl.require_tokenizer();
  const Spec& spec = impl.spec();
  const size_t count = inputs.size();
  const EmbedderTexts texts(impl, inputs, options.embed);
  Comparison result{.cut = texts.cut, .limit = texts.limit};
  for (size_t i = 0; i < count; ++i) {
    blame_input(i, count, [&] {
      result.positions.push_back(
          first_occurrence(texts.prompts[i], texts.lead_tokens, options.word));
    });
  }

  std::vector<Place> places = {place_of(spec, Layer::embed())};
  for (int layer = 0; layer < spec.reader().depth(); ++layer)
    places.push_back(place_of(spec, layer));
  const size_t layers = places.size();
  places.push_back(place_of(spec, options.embed.layer));
  require_memory(
      sizeof(float) * static_cast<double>(places.size() * count) * static_cast<double>(count),
      "the result", "compare fewer texts");

  // A word of several tokens is their sum, which points the same way as their mean.
  Array sums = matrix(places.size() * count, spec.width);
  Context context(impl.transformer.backend());
  read_token_vectors(impl.transformer, context, texts.batch, places,
                     [&](size_t text, size_t place, Tensor rows) {
                       float* sum = as_tensor(sums).row(static_cast<int>(place * count + text));
                       for (const int position : result.positions[text]) {
                         for (int i = 0; i < rows.cols; ++i) sum[i] += rows.row(position)[i];
                       }
                     });
  result.by_layer = Array({layers, count, count});
  result.similarity = Array({count, count});
  for (size_t place = 0; place < places.size(); ++place) {
    fill_cosines(
        as_tensor(sums).slice_rows(static_cast<int>(place * count), static_cast<int>(count)),
        place < layers ? result.by_layer.data() + place * count * count : result.similarity.data());
  }
  if (!spec.reader().causal) return {result, std::nullopt};
  return {result, find_same_prefix(texts.prompts, result.positions)};
}

std::string explain_same_prefix(const std::string& word, std::pair<size_t, size_t> texts) {
  return fmt::format(
      "texts {} and {} have the same tokens up to {}, and a decoder's causal mask hides those "
      "after it, so the word has the same vector in both",
      texts.first, texts.second, quote(word));
}

Embeddings Model::embed(const std::vector<Input>& inputs, const EmbedOptions& options) const {
  const Transformer& model = impl_->transformer;
  const Embedder& embedder = impl_->require_embedder();
  const int width = model.spec().width;
  const Place place = place_of(model.spec(), options.layer);
  const EmbedderTexts texts(*impl_, inputs, options);

  Embeddings result{.cut = texts.cut, .limit = texts.limit};
  std::vector<size_t> first_row = {0};
  for (const Prompt& prompt : texts.prompts) {
    first_row.push_back(first_row.back() + (options.tokens ? prompt.ids.size() : 1));
    if (options.tokens) result.tokens.push_back(impl_->labels(prompt.ids));
  }
  result.vectors = matrix(first_row.back(), options.tokens ? width : embedder.pooled_width(width));

  Context context(model.backend());
  read_token_vectors(
      model, context, texts.batch, {&place, 1}, [&](size_t text, size_t /*place*/, Tensor rows) {
        float* out = as_tensor(result.vectors).row(static_cast<int>(first_row[text]));
        if (options.tokens) {
          std::copy(rows.data, rows.row(rows.rows), out);
        } else {
          embedder.pool(rows, inputs[text].text() != nullptr ? texts.lead_tokens : 0, out);
        }
        if (options.on_progress) options.on_progress({"embedding", text + 1, inputs.size()});
      });

  if (!options.tokens && !place) {
    Array pooled = result.vectors;
    result.vectors = matrix(inputs.size(), embedder.final_width(width));
    embedder.finish(context, as_tensor(pooled), as_tensor(result.vectors));
  } else if (!options.tokens && embedder.normalizes()) {
    normalize_rows(as_tensor(result.vectors));
  }
  if (options.normalize) normalize_rows(as_tensor(result.vectors));
  return result;
}

Comparison Model::compare(const std::vector<Input>& inputs, const CompareOptions& options) const {
  if (options.embed.tokens)
    fail(ErrorKind::invalid_argument, "compare takes a vector for each text, not each token");
  if (!options.word.empty()) {
    const WordComparison found = compare_word(*this, inputs, options);
    if (found.same_prefix) {
      impl_->warn(fmt::format("{}; put the word last, or load an encoder such as {}",
                              explain_same_prefix(options.word, *found.same_prefix),
                              kSuggestedEncoder));
    }
    return found.comparison;
  }
  Comparison result{.similarity = matrix(inputs.size(), static_cast<int>(inputs.size()))};
  Embeddings embeddings = embed(inputs, options.embed);
  fill_cosines(as_tensor(embeddings.vectors), result.similarity.data());
  result.cut = embeddings.cut;
  result.limit = embeddings.limit;
  return result;
}

}  // namespace clearhead
