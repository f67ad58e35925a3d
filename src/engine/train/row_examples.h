#pragma once

#include <string>
#include <vector>

#include "train/examples.h"

namespace clearhead {

/// One example for each row of a table: a conversation, or a text with its label.
class RowExamples final : public Examples {
 public:
  /// The last rows of each group are held out, so a table that is sorted by label is split fairly.
  /// A group is a classifier's label; conversations are all in one.
  RowExamples(std::vector<Example> rows, bool by_label, const std::string& path,
              const TrainOptions& settings, int vocab);

  [[nodiscard]] Example training(uint64_t number) const override;
  [[nodiscard]] uint64_t per_epoch() const override { return training_.size(); }
  [[nodiscard]] uint64_t held_out_count() const override { return held_out_.size(); }
  [[nodiscard]] Example held_out(uint64_t number) const override { return held_out_[number]; }
  [[nodiscard]] int longest() const override { return longest_; }

  /// A hash that tells these rows from others.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

 private:
  RandomKey key_;
  std::vector<Example> training_;
  std::vector<Example> held_out_;
  int longest_ = 0;
  std::string fingerprint_;
};

/// Call it after each row that is read.
void note_row_read(const std::string& path, const TrainOptions& settings, size_t rows);

}  // namespace clearhead
