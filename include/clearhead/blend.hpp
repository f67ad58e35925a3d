// Similarity attention: the idea of attention with no learned matrices. Each word becomes the mean
// of the sentence's words, weighted by how similar it is to each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

/// With neither file, a built-in example knows "bank", "river" and "money".
struct BlendOptions {
  std::string vectors = {};     ///< A GloVe or word2vec text file.
  std::string similarity = {};  ///< A square CSV table. Without it, the cosine floored at 0.
  TextOptions text = {};        ///< How to read those files.
};

struct Blend {
  std::vector<std::string> words;
  std::vector<bool> known;  ///< A word with no vector attends only to itself, and stays zero.
  Array weights;            ///< [word, word]; each row sums to 1.
  Array inputs;             ///< [word, width], as looked up.
  Array vectors;            ///< [word, width], after blending.
  std::string vector_source;
  std::string similarity_source;
};

Blend blend(std::string_view text, const BlendOptions& options = {});
/// The same on [word, width] vectors, with [word, word] similarities or else their cosines. The
/// result has no words.
Blend blend(const Array& vectors, const Array& similarity = {});

}  // namespace clearhead
