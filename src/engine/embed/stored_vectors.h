// Stored vectors: FILE.npy, with FILE.meta.json to say what made them and FILE.rows.jsonl for ids.
#pragma once

#include <string>
#include <vector>

#include "clearhead/model.hpp"
#include "formats/json.h"

namespace clearhead {

inline constexpr int kVectorFormat = 1;

struct VectorPaths {
  explicit VectorPaths(std::string npy_path);

  [[nodiscard]] std::vector<std::string> all() const { return {vectors, meta, rows}; }

  std::string vectors;
  std::string meta;
  std::string rows;
};

/// An empty object if there is no such file, as with vectors that another program stored. If a
/// writer was killed as it replaced the files, that work is completed first.
Json read_vector_meta(const VectorPaths& paths);
/// Throws or warns if the vectors were made in another way than a query with these options is.
void check_stored_vectors(const VectorPaths& paths, const Model& model,
                          const EmbedOptions& options);

/// A folder is named in full, so that it is the same from anywhere.
std::string lasting_name(const Origin& origin);
/// "top", "embed" or a block's number.
std::string layer_name(const EmbedOptions& options);
/// The prompt that sentence-transformers' encode_document takes. Empty is the default one.
std::string document_prompt_name(const Model& model);

}  // namespace clearhead
