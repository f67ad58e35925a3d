// The files that similarity attention reads. Words are compared as `bare_word` makes them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "clearhead/options.hpp"

namespace clearhead {

using WordVectors = std::map<std::string, std::vector<float>>;
/// By the word that looks, then the word that it looks at.
using SimilarityTable = std::map<std::pair<std::string, std::string>, double>;

/// Streams a GloVe or word2vec text file, keeping only the `wanted` words.
WordVectors read_word_vectors(const std::string& path, const TextOptions& options,
                              const std::set<std::string>& wanted);

/// Reads a square table with words as its header and first column. An empty cell takes the value
/// across the diagonal, so one triangle is enough.
SimilarityTable read_similarity_table(const std::string& path, const TextOptions& options);

}  // namespace clearhead
