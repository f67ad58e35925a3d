#include "inspect/blend.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/cosine.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "base/utf8.h"
#include "text/words.h"

namespace clearhead {
namespace {

constexpr size_t kMaxWords = 2048;
constexpr const char* kCosine = "the cosine of the vectors, floored at 0";
constexpr const char* kBuiltIn = "the built-in example";

WordVectors example_vectors() { return {{"river", {0, 5}}, {"money", {8, 0}}, {"bank", {6, 6}}}; }

SimilarityTable example_similarities() {
  return {{{"bank", "river"}, 0.11},
          {{"river", "bank"}, 0.11},
          {{"bank", "money"}, 0.25},
          {{"money", "bank"}, 0.25}};
}

struct Lexicon {
  WordVectors vectors;
  std::optional<SimilarityTable> table;

  [[nodiscard]] double similarity(const std::string& a, const std::string& b) const {
    if (!vectors.contains(a) || !vectors.contains(b)) return 0;
    if (!table) return a == b ? 1 : std::max(0.0, cosine(vectors.at(a), vectors.at(b)));
    const auto found = table->find({a, b});
    if (found != table->end()) return found->second;
    return a == b ? 1 : 0;
  }
};

Lexicon gather(const std::set<std::string>& words, const BlendOptions& options,
               const VectorSource* fallback, Blend& result) {
  Lexicon lexicon;
  result.similarity_source = kCosine;
  if (!options.vectors.empty()) {
    lexicon.vectors = read_word_vectors(options.vectors, options.text, words);
    result.vector_source = options.vectors;
  } else if (fallback != nullptr) {
    lexicon.vectors = fallback->look_up(words);
    result.vector_source = fallback->description;
  } else {
    lexicon = {example_vectors(), example_similarities()};
    result.vector_source = result.similarity_source = kBuiltIn;
  }
  if (!options.similarity.empty()) {
    lexicon.table = read_similarity_table(options.similarity, options.text);
    result.similarity_source = options.similarity;
  }
  return lexicon;
}

/// Fills in the weights and the blended vectors, from the inputs.
void blend_rows(Blend& result, FunctionRef<double(size_t, size_t)> similarity) {
  const size_t count = result.inputs.shape()[0];
  const size_t width = result.inputs.shape()[1];
  std::vector<double> row(count);
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < count; ++j) row[j] = similarity(i, j);
    double total = std::accumulate(row.begin(), row.end(), 0.0);
    if (total == 0) total = row[i] = 1;  // A word that is like nothing stays as it is.
    for (size_t j = 0; j < count; ++j) {
      const auto weight = static_cast<float>(row[j] / total);
      result.weights.data()[i * count + j] = weight;
      for (size_t d = 0; d < width; ++d) {
        result.vectors.data()[i * width + d] += weight * result.inputs.data()[j * width + d];
      }
    }
  }
}

}  // namespace

Blend blend_words(std::string_view text, const BlendOptions& options,
                  const VectorSource* fallback) {
  if (text.size() > 1024 * kMaxWords) {
    fail(ErrorKind::too_large, "the text has {}, but blend takes {} words",
         format_bytes(static_cast<double>(text.size())), kMaxWords);
  }
  require_utf8(text, "the text");
  Blend result;
  std::vector<std::string> words;
  for (const std::string& written : split_words(text)) {
    if (bare_word(written).empty()) continue;
    result.words.push_back(written);
    words.push_back(bare_word(written));
  }
  const size_t count = words.size();
  if (count == 0) fail(ErrorKind::invalid_argument, "the text has no words");
  if (count > kMaxWords) {
    fail(ErrorKind::too_large, "the text has {} words, but blend takes {}", count, kMaxWords);
  }

  const Lexicon lexicon = gather({words.begin(), words.end()}, options, fallback, result);
  const size_t width = lexicon.vectors.empty() ? 0 : lexicon.vectors.begin()->second.size();
  result.weights = Array({count, count});
  result.inputs = Array({count, width});
  result.vectors = Array({count, width});
  for (size_t i = 0; i < count; ++i) {
    result.known.push_back(lexicon.vectors.contains(words[i]));
    if (!result.known[i]) continue;
    std::ranges::copy(lexicon.vectors.at(words[i]), result.inputs.data() + i * width);
  }

  blend_rows(result, [&](size_t i, size_t j) { return lexicon.similarity(words[i], words[j]); });
  return result;
}

Blend blend(const Array& vectors, const Array& similarity) {
  if (vectors.shape().size() != 2 || vectors.size() == 0 || vectors.shape()[0] > kMaxWords) {
    fail(ErrorKind::invalid_argument,
         "the vectors have shape [{}], but must be [word, width], with 1 to {} words",
         fmt::join(vectors.shape(), ", "), kMaxWords);
  }
  const size_t count = vectors.shape()[0];
  const size_t width = vectors.shape()[1];
  const bool given = similarity.data() != nullptr;
  if (given && similarity.shape() != std::vector{count, count}) {
    fail(ErrorKind::invalid_argument, "the similarities have shape [{}], but must be [{}, {}]",
         fmt::join(similarity.shape(), ", "), count, count);
  }
  Blend result{.known = std::vector<bool>(count, true),
               .weights = Array({count, count}),
               .inputs = vectors,
               .vectors = Array({count, width}),
               .vector_source = "an array",
               .similarity_source = given ? "an array" : kCosine};
  const auto row = [&](size_t i) { return std::span(vectors.data() + i * width, width); };
  blend_rows(result, [&](size_t i, size_t j) {
    const double value =
        given ? similarity.data()[i * count + j] : std::max(0.0, cosine(row(i), row(j)));
    if (value >= 0 && std::isfinite(value)) return value;
    fail(ErrorKind::invalid_argument, "similarity [{}, {}] is {}, but must be 0 or more", i, j,
         value);
  });
  return result;
}

}  // namespace clearhead
