// The induction lesson. Its text is runs of random letters, each written several times. No letter
// follows from the one before it, and the runs differ in length. So the only way to predict one is
// to find where the last letter came before, and copy what followed it.
#pragma once

#include <string>

#include "clearhead/training.hpp"
#include "train/fresh_weights.h"

namespace clearhead {

const TrainOptions& lesson_settings();
std::string lesson_text();

/// From GPT-2's small weights and tied head, an induction head is very slow to form.
/// So the lesson's model starts larger, and has a head of its own.
inline constexpr Spreads kLessonSpreads{.embeddings = 1, .matrices = 0.06F};

/// A model that has learned the lesson repeats it. Each letter has one successor.
inline constexpr std::string_view kLessonPrompt = "TheQuickSlyFoxTheQ";

}  // namespace clearhead
