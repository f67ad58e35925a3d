#include "train/row_examples.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"

namespace clearhead {

RowExamples::RowExamples(std::vector<Example> rows, bool by_label, const std::string& path,
                         const TrainOptions& settings, int vocab)
    : key_(RandomKey(*settings.seed).named("examples")) {
  if (rows.empty())
    fail(ErrorKind::invalid_argument, "{} has no rows, so there is nothing to learn", path);
  const auto group_of = [&](const Example& row) { return by_label ? row.targets[0] : 0; };
  std::map<int, int> to_train;
  Checksum checksum;
  for (const Example& row : rows) {
    ++to_train[group_of(row)];
    longest_ = std::max(longest_, static_cast<int>(row.ids.size()));
    for (const std::vector<int>* numbers : {&row.ids, &row.rows, &row.targets}) {
      checksum.add(numbers->size());
      for (const int number : *numbers) checksum.add(number);
    }
    const int largest = std::max(std::ranges::max(row.ids), by_label ? 0 : row.targets.back());
    require_in_vocabulary(path, largest, vocab);
  }
  fingerprint_ = fmt::format("{} rows, checksum {:016x}", rows.size(), checksum.value);

  for (auto& [group, count] : to_train) {
    const auto held = static_cast<int>(std::lround(count * *settings.held_out));
    count = std::max(count - std::max(held, *settings.held_out > 0 ? 1 : 0), 1);
  }
  for (Example& row : rows)
    (to_train[group_of(row)]-- > 0 ? training_ : held_out_).push_back(std::move(row));
}

Example RowExamples::training(uint64_t number) const {
  const uint64_t count = training_.size();
  Example example = training_[shuffled(number % count, count, key_[number / count])];
  example.noise = key_.named("dropout")[number];
  return example;
}

void note_row_read(const std::string& path, const TrainOptions& settings, size_t rows) {
  if (rows % 64 != 0) return;
  if (settings.load.heartbeat) settings.load.heartbeat();
  if (settings.on_progress) settings.on_progress({"reading " + path, rows});
}

}  // namespace clearhead
