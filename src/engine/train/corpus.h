#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/file.h"
#include "train/model_files.h"

namespace clearhead {

/// FNV-1a.
struct Checksum {
  uint64_t value = 0xCBF29CE484222325;

  void add(uint64_t more) { value = (value ^ more) * 0x100000001B3; }
};

/// A user's file as token ids. They wait on disk, so the file may be larger than memory.
class Corpus {
 public:
  /// With no tokenizer, each character is a token. `folder` takes the temporary files.
  Corpus(const std::string& path, const TrainOptions& settings, TrainingObjective objective,
         const TokenizerFiles* tokenizer, const std::string& folder);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// A hash that tells this text from another.
  [[nodiscard]] std::string fingerprint() const;
  /// If there was no tokenizer: in order, as their ids are, which follow the special tokens'.
  [[nodiscard]] std::vector<char32_t> characters() const;
  [[nodiscard]] int largest_id() const { return largest_id_; }

  [[nodiscard]] uint64_t tokens() const { return token_count_; }
  [[nodiscard]] std::vector<int> read(uint64_t first, size_t count) const;

  [[nodiscard]] uint64_t pairs() const { return pair_count_; }
  /// Without special tokens.
  [[nodiscard]] std::pair<std::vector<int>, std::vector<int>> read_pair(uint64_t index) const;
  struct Longest {
    size_t tokens = 0;
    uint64_t line = 0;
  };
  [[nodiscard]] Longest longest_source() const { return longest_source_; }
  [[nodiscard]] Longest longest_target() const { return longest_target_; }

 private:
  void read_running_text();
  void read_documents();
  void read_pairs();
  void append_pair(std::string_view source, std::string_view target, uint64_t line);
  /// Returns how many tokens it made. `line` is for messages, and 0 if it is not known.
  size_t append(std::string_view text, uint64_t line, bool is_target = false);
  void flush();

  std::string path_;
  const TrainOptions& settings_;
  const TokenizerFiles* tokenizer_;
  File ids_;
  File ends_;  // Of each source and target, after a zero.
  std::vector<int> unwritten_ids_;
  std::vector<uint64_t> unwritten_ends_ = {0};
  uint64_t token_count_ = 0;
  uint64_t pair_count_ = 0;
  uint64_t bytes_ = 0;
  Checksum hash_;
  int largest_id_ = 0;
  Longest longest_source_;
  Longest longest_target_;
  // Characters are stored as code points, since their ids are known only at the end.
  std::vector<int> character_ids_;
};

}  // namespace clearhead
