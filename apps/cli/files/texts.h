// The input of commands that take many texts.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/clearhead.hpp"
#include "cli/flags.h"
#include "formats/record_reader.h"

namespace clearhead::cli {

/// Some neighbouring records: few enough to hold, and enough to fill a batch.
struct Chunk {
  uint64_t first_row = 0;
  std::vector<Input> inputs;
  std::vector<std::string> ids;    ///< If there is an --id-column.
  std::vector<std::string> pairs;  ///< If there is a --pair-column.
  std::vector<uint64_t> lines;     ///< If there is a file.

  /// Record i's text for a table, cut to `width`.
  [[nodiscard]] std::string shown(size_t i, int width) const;
};

struct TextsFlags {
  std::vector<std::string> texts;
  std::optional<std::string> file;
  std::vector<std::string> token_ids;
  std::optional<std::string> column;
  std::optional<std::string> id_column;
  std::optional<std::string> pair_column;
  TextOptions reading;

  using Compute = std::function<void(const Model&, const Chunk&)>;

  void declare(Flags& flags, bool with_ids = true);
  [[nodiscard]] bool given() const { return !texts.empty() || file || !token_ids.empty(); }
  /// Reads a file through once, so that a fault near its end costs no work. Call it before loading
  /// a model.
  void check();
  /// Calls `compute` and then `report` on each chunk, and shows progress. If `compute` throws, it
  /// is tried on the records one by one, to name the one at fault. A file is first tried with
  /// a model that stops before its first layer, so that a record that it refuses costs no work.
  void for_each_chunk(const std::string& task, const Model& model, const Compute& compute,
                      const std::function<void(const Chunk&)>& report) const;
  /// All records as one chunk.
  [[nodiscard]] Chunk read_all() const;
  void stream(const std::function<void(const Chunk&)>& take) const;

 private:
  void blame(const Chunk& chunk, const std::function<void(const Chunk&)>& compute) const;
  void try_every_record(const Model& model, const Compute& compute) const;
  [[nodiscard]] std::vector<Column> columns() const;

  uint64_t total_ = 0;         // 0 if unknown.
  std::optional<Chunk> only_;  // A lone record may be huge, so it is read only once.
};

void warn_if_texts_cut(uint64_t count, int limit);

}  // namespace clearhead::cli
