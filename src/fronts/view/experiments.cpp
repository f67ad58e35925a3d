#include "view/experiments.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "embed/compare_word.h"
#include "view/patch_choice.h"
#include "view/token_trace.h"

namespace clearhead::viewer {
namespace {

constexpr size_t kMostSentences = 8;
constexpr int kSentenceTokens = 256;
constexpr int kPatchTokens = 64;
constexpr size_t kIntegratedTokens = 64;
constexpr int kLensGuesses = 3;

Array read_table(const Json& rows) {
  std::vector<float> values;
  const std::vector<Json> all = rows.items();
  for (const Json& row : all) {
    if (row.size() != all[0].size())
      row.reject("a table's rows must be equally long", ErrorKind::invalid_argument);
    for (const Json& cell : row.items()) values.push_back(static_cast<float>(cell.as_number()));
  }
  if (values.empty()) rows.reject("it must be a table of numbers", ErrorKind::invalid_argument);
  return {{rows.size(), values.size() / rows.size()}, values};
}

}  // namespace

void write_blend_example(Answer& out) {
  const Blend example = blend("river money bank");
  const size_t count = example.words.size();
  Array similarity({count, count});
  for (size_t i = 0; i < similarity.size(); ++i)
    similarity.data()[i] = example.weights.data()[i] / example.weights.at({i / count, i / count});
  out.field("words", example.words);
  out.field("vectors", example.inputs);
  out.field("similarity", similarity);
}

void write_blend(Answer& out, const Json& question) {
  const Blend result = blend(read_table(question["vectors"]), read_table(question["similarity"]));
  out.field("weights", result.weights);
  out.field("vectors", result.vectors);
}

void write_corkboard(Answer& out, const Model& model, const Json& question) {
  const std::string& word = question["word"].as_string();
  if (word.empty()) fail(ErrorKind::invalid_argument, "name a word that the sentences share");
  const std::vector<Json> given = question["sentences"].items();
  if (given.size() < 2 || given.size() > kMostSentences) {
    fail(ErrorKind::invalid_argument, "the corkboard takes 2 to {} sentences, not {}",
         kMostSentences, given.size());
  }
  std::vector<Input> sentences;
  for (const Json& sentence : given) {
    // After a space, a first word is the same token as it is further on.
    const std::string& text = sentence.as_string();
    require_length(loaded(model),
                   sentences.emplace_back(text.starts_with(word) ? " " + text : text),
                   kSentenceTokens, "a sentence");
  }
  const auto [comparison, same_prefix] = compare_word(model, sentences, {.word = word});
  out.field("cosines", comparison.by_layer);
  if (!same_prefix) return;
  out.field("same_prefix", std::vector{same_prefix->first, same_prefix->second});
  out.field("encoder", std::string_view(kSuggestedEncoder));
}

void write_lens(Answer& out, const Model& model, const PatternRun& pattern_run, int page) {
  const Spec& spec = loaded(model).spec();
  // The lens itself says why it cannot read a mean.
  if (!gives_guesses(spec) && spec.head.kind != HeadKind::span &&
      spec.head.pooling != LabelPooling::mean) {
    fail(ErrorKind::unsupported,
         "this model predicts no tokens, so there is nothing to read; try the model "
         "openai-community/gpt2");
  }
  const int tokens = static_cast<int>(pattern_run.run().ids.size());
  const int pages = (tokens + kLensPage - 1) / kLensPage;
  const int first = std::min(page, pages - 1) * kLensPage;
  std::vector<int> positions(std::min(kLensPage, tokens - first));
  std::iota(positions.begin(), positions.end(), first);
  // These are read at places of their own.
  if (spec.head.kind == HeadKind::labels || spec.head.kind == HeadKind::span) positions.clear();
  const ViewRequest& view_request = pattern_run.view_request();
  const Lens lens = model.lens(view_request.text, {.top = kLensGuesses,
                                                   .positions = positions,
                                                   .target = pattern_run.target(),
                                                   .truncate = view_request.truncate,
                                                   .edits = view_request.edits(spec)});
  out.field("positions", lens.positions);
  out.key("guesses").list(lens.guesses, [&](const auto& layer) {
    out.list(layer, [&](const std::vector<Candidate>& guesses) { out.candidates(guesses); });
  });
}

void write_attribution(Answer& out, const Model& model, const PatternRun& pattern_run,
                       const Json& question) {
  const LoadedModel& engine = loaded(model);
  const ViewRequest& view_request = pattern_run.view_request();
  const bool integrates = question["method"].as_string() == "integrated";
  const size_t tokens = pattern_run.run().ids.size() + pattern_run.run().source_ids.size();
  if (integrates && tokens > kIntegratedTokens) {
    fail(ErrorKind::too_large,
         "here integrated gradients take up to {} tokens; choose gradient × input, or use "
         "`clearhead attribute`",
         kIntegratedTokens);
  }
  // A tagger explains the chosen token's label, and an encoder-decoder the token after it.
  const HeadKind head = engine.spec().head.kind;
  const bool is_chosen =
      head == HeadKind::token_labels || (engine.spec().encoder && head == HeadKind::next_token);
  const std::optional<int> position =
      is_chosen ? std::optional(question["query"].as_int()) : std::nullopt;
  const Attribution result = model.attribute(
      view_request.text, {.method = integrates ? AttributionMethod::integrated_gradients
                                               : AttributionMethod::gradient_times_input,
                          .answer = read_input(question["answer"]),
                          .position = position,
                          .target = pattern_run.target(),
                          .truncate = view_request.truncate,
                          .edits = view_request.edits(engine.spec())});
  out.field("answer", result.answer->token);
  out.field("measure", result.measure == Measure::logprob ? "log-probability" : "logit");
  out.field("metric", result.metric);
  out.field("baseline", result.baseline_metric);
  out.field("tokens", result.tokens);
  out.field("scores", result.scores);
  out.field("source_tokens", result.source_tokens);
  out.field("source_scores", result.source_scores);
}

std::vector<std::string> patch_sites(const Spec& spec) {
  if (spec.encoder) return {"cross.head", "encoder.head", "encoder.resid", "encoder.mlp"};
  return {"head", "resid", "mlp"};
}

void write_patch(Answer& out, const Model& model, const Json& question, const Edits& edits) {
  const LoadedModel& engine = loaded(model);
  engine.require_head(HeadNeed::of_logits("give an answer to measure"));
  const auto read = [&](const char* name, std::string_view what) {
    Input input = read_input(question[name]).value_or("");
    const std::string second = question["shared"].string_or("");
    if (!second.empty()) input = Input::pair(question[name].as_string(), second);
    require_length(engine, input, kPatchTokens, what);
    return input;
  };
  const Input clean = read("clean", "the clean text");
  const Input corrupt = read("corrupt", "the corrupt text");
  const PatchChoice choice = choose_patch(
      model, {clean, corrupt, read_input(question["answer"]), read_input(question["foil"])});
  const Patching result = model.patch(
      {choice.experiment},
      {.site = question["site"].as_string(), .position = choice.position, .edits = edits});

  out.field("answer", choice.answer);
  out.field("foil", choice.foil);
  out.field("position", choice.position);
  out.field("same_answer", choice.same_answer);
  out.field("clean", result.clean.front());
  out.field("corrupt", result.corrupt.front());
  out.field("by", result.by == PatchAxis::head ? "head" : "position");
  out.field("edited", !edits.empty());
  out.field("tokens", result.tokens.front());
  out.key("effects").slice(result.effects, 0);
  out.key("recovered").slice(result.recovered, 0);
}

}  // namespace clearhead::viewer
