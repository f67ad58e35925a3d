#include "view/patch_choice.h"

#include <algorithm>

#include "loaded/prepared_input.h"

namespace clearhead::viewer {
namespace {

/// The two likeliest tokens or labels: for each token in a tagger, and else where patching
/// measures.
std::vector<std::vector<Candidate>> favourites(const Model& model, const Input& text) {
  const LoadedModel& engine = loaded(model);
  if (engine.spec().head.labels.empty())
    return {model.predict(text, {.top = 2}).predictions.front().candidates};
  if (engine.spec().head.kind == HeadKind::labels)
    (void)PreparedInput(engine, text, {}).pooled_from();
  return engine.likeliest(model.run(text).logits, 2);
}

PatchChoice choose_outputs(const Model& model, const PatchCase& given, const Input& corrupt) {
  const LoadedModel& engine = loaded(model);
  const auto own = favourites(model, given.clean);
  const auto rivals = favourites(model, corrupt);
  const Prompt prompt = PreparedInput(engine, given.clean, {}).prompt;
  PatchChoice choice{given};
  size_t row = 0;
  if (engine.spec().head.kind == HeadKind::token_labels) {
    // The first token whose label differs; failing that, the first that differs itself.
    const auto best = [](const std::vector<Candidate>& two) { return two[0].id; };
    const size_t shared = std::min(own.size(), rivals.size());
    row = std::ranges::mismatch(own, rivals, {}, best, best).in1 - own.begin();
    const std::vector<int> other = engine.prepare(corrupt, {}).ids;
    if (row == shared) row = std::ranges::mismatch(prompt.ids, other).in1 - prompt.ids.begin();
    row = std::min(row, shared - 1);
    choice.position = static_cast<int>(row);
  }

  const auto id_of = [&](const Input& input, const char* role) {
    return engine.output_id(input, role, prompt, prompt.size() - 1);
  };
  const std::vector<std::string>& labels = engine.spec().head.labels;
  const auto name = [&](int id) { return labels.empty() ? engine.label(id) : labels[id]; };
  const int answer = given.answer ? id_of(*given.answer, "answer") : own[row][0].id;
  choice.experiment.answer = given.answer.value_or(Input{answer});
  choice.answer = name(answer);
  if (given.foil) choice.foil = name(id_of(*given.foil, "foil"));
  for (const Candidate& rival : rivals[row]) {
    if (choice.foil || rival.id == answer) continue;
    choice.experiment.foil = Input{rival.id};
    choice.foil = name(rival.id);
  }
  choice.same_answer = !given.answer && !given.foil && rivals[row][0].id == answer;
  return choice;
}

/// As words of the context, so there are none for ids.
std::vector<AnswerSpan> favourite_answers(const Model& model, const Input& text) {
  if (text.second() == nullptr) return {};
  return model.answer(*text.text(), {.context = *text.second(), .top = 2}).answers;
}

PatchChoice choose_spans(const Model& model, const PatchCase& given, const Input& corrupt) {
  const LoadedModel& engine = loaded(model);
  const auto name = [&](const Input& input, const char* role) {
    return input.text() != nullptr
               ? *input.text()
               : engine.spec().head.labels[engine.output_id(input, role, {}, 0)];
  };
  const std::vector<AnswerSpan> own = favourite_answers(model, given.clean);
  const std::vector<AnswerSpan> rivals = favourite_answers(model, corrupt);
  PatchChoice choice{given};
  const Input answer = given.answer.value_or(own.empty() ? "start" : own[0].text);
  choice.experiment.answer = answer;
  choice.answer = name(answer, "answer");
  if (given.foil) choice.foil = name(*given.foil, "foil");
  for (const AnswerSpan& rival : rivals) {
    if (choice.foil || rival.text == choice.answer) continue;
    choice.experiment.foil = rival.text;
    choice.foil = rival.text;
  }
  choice.same_answer =
      !given.answer && !given.foil && !rivals.empty() && rivals[0].text == choice.answer;
  return choice;
}

}  // namespace

PatchChoice choose_patch(const Model& model, const PatchCase& given) {
  const Input corrupt = given.corrupt.value_or(given.clean);
  return loaded(model).spec().head.kind == HeadKind::span ? choose_spans(model, given, corrupt)
                                                          : choose_outputs(model, given, corrupt);
}

}  // namespace clearhead::viewer
