// The views that run texts of their own, and the logit lens. Each takes the page's question.
#pragma once

#include "view/pattern_run.h"

namespace clearhead::viewer {

/// The built-in example of similarity attention: its words, vectors and similarities.
void write_blend_example(Answer& out);
void write_blend(Answer& out, const Json& question);
/// One word's cosines across sentences, layer by layer.
void write_corkboard(Answer& out, const Model& model, const Json& question);

/// The sinusoid and rotary patterns, and those that this model has learned.
void write_position_patterns(Answer& out, const Model* model);
/// Two texts of the same words, with positions on and off, and a decoder's mask too.
void write_word_order(Answer& out, const Model& model, const Json& question);

inline constexpr int kLensPage = 32;
/// The guesses for one page of positions.
void write_lens(Answer& out, const Model& model, const PatternRun& pattern_run, int page);

/// The sites that the page offers.
std::vector<std::string> patch_sites(const Spec& spec);
void write_attribution(Answer& out, const Model& model, const PatternRun& pattern_run,
                       const Json& question);
void write_patch(Answer& out, const Model& model, const Json& question, const Edits& edits);

}  // namespace clearhead::viewer
