// Writing stored vectors, and tying them to the texts that they were made from.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/files/texts.h"
#include "embed/stored_vectors.h"
#include "formats/npy.h"

namespace clearhead::cli {

/// Tells one list of texts from another, and from the same texts in another order.
class TextsChecksum {
 public:
  void add(const Chunk& chunk);
  [[nodiscard]] std::string text() const;

 private:
  uint32_t crc_ = 0;
};

/// Nothing on disk changes until `commit`, and then all three files do.
class VectorFiles {
 public:
  explicit VectorFiles(const std::string& path);

  void open(size_t width, bool with_rows);
  void append(const Chunk& chunk, const Embeddings& embeddings);
  void commit(const Model& model, const EmbedOptions& options);
  [[nodiscard]] uint64_t rows() const { return vectors_ ? vectors_->rows() : 0; }

 private:
  VectorPaths paths_;
  OutputClaim claim_;
  std::optional<Replacement> replacement_;
  std::optional<NpyWriter> vectors_;
  std::optional<AtomicFile> rows_;
  TextsChecksum checksum_;
};

/// Throws unless `input`, with that checksum and so many rows, is what the vectors were made from.
void require_same_texts(const std::string& path, const TextsFlags& input,
                        const TextsChecksum& checksum, uint64_t rows);
/// The model that made the vectors, if that was noted.
std::optional<std::string> stored_model(const std::string& path);
/// The ids of these rows, of those that have one.
std::map<uint64_t, std::string> stored_ids(const std::string& path,
                                           const std::vector<Match>& matches);

}  // namespace clearhead::cli
