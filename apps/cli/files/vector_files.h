// Stored vectors: FILE.npy, with FILE.meta.json to say what made them and FILE.rows.jsonl for ids.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/clearhead.hpp"
#include "cli/files/texts.h"
#include "formats/file.h"
#include "formats/npy.h"

namespace clearhead::cli {

/// Nothing on disk changes until `commit`.
class VectorFiles {
 public:
  VectorFiles(const std::string& path, size_t width, bool with_rows);
  /// Throws if one of the files would replace `input`.
  static void protect(const std::string& path, const std::string& input);

  void append(const Chunk& chunk, const Embeddings& embeddings);
  void commit(const Model& model, const EmbedOptions& options);
  [[nodiscard]] uint64_t rows() const { return vectors_.rows(); }

 private:
  std::string path_;
  NpyWriter vectors_;
  AtomicFile meta_;
  bool stale_rows_;  // An earlier run's ids, which must not label these vectors.
  std::optional<AtomicFile> rows_;
};

/// Throws or warns if the vectors were made in another way than a query with these options is.
void check_stored(const std::string& path, const Model& model, const EmbedOptions& options);
/// The model that made the vectors, if that was noted.
std::optional<std::string> stored_model(const std::string& path);
/// The ids of these rows, of those that have one.
std::map<uint64_t, std::string> stored_ids(const std::string& path,
                                           const std::vector<Match>& matches);

}  // namespace clearhead::cli
