#include "train/lesson.h"

#include "base/random.h"

namespace clearhead {

const TrainOptions& lesson_settings() {
  static const TrainOptions kSettings{.layers = 2,
                                      .heads = 2,
                                      .width = 64,
                                      .context = 64,
                                      .steps = 800,
                                      .batch = 32,
                                      .learning_rate = 3e-3,
                                      .final_learning_rate = 1e-3,
                                      .held_out = 0.005,
                                      .snapshots = 41};
  return kSettings;
}

std::string lesson_text() {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  constexpr size_t kBytes = 4'000'000;
  constexpr size_t kShortest = 4;
  constexpr size_t kLongest = 30;
  constexpr size_t kRepeatedBytes = 150;
  std::string text;
  for (uint64_t number = 0; text.size() < kBytes; ++number) {
    const RandomKey key = RandomKey().named("lesson")[number];
    std::string run(kShortest + key.below(kLongest - kShortest + 1), ' ');
    for (size_t i = 0; i < run.size(); ++i) run[i] = kLetters[key[i].below(kLetters.size())];
    for (size_t written = 0; written < kRepeatedBytes; written += run.size()) text += run;
  }
  return text;
}

}  // namespace clearhead
