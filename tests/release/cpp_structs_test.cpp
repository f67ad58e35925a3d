// Every field of every released struct: its name, type, place and default.
#include <gtest/gtest.h>

#include <type_traits>

#include "clearhead/clearhead.hpp"

namespace released_structs {

using namespace clearhead;

using Text = std::string;
template <typename T>
using Maybe = std::optional<T>;
template <typename T>
using List = std::vector<T>;
template <typename T>
using Named = std::map<Text, T>;
using U64 = std::uint64_t;
using OnProgress = std::function<void(const Progress&)>;

template <typename T>
bool same_default(const T& now, const T& then) {
  if constexpr (std::is_scalar_v<T> || std::is_same_v<T, Text>) {
    return now == then;
  } else if constexpr (requires { now.size(); }) {
    return now.size() == then.size();
  } else if constexpr (std::is_constructible_v<bool, T>) {
    return static_cast<bool>(now) == static_cast<bool>(then);
  } else {
    return true;  // A struct, which has a test of its own.
  }
}

std::ptrdiff_t offset(const void* whole, const void* field) {
  return static_cast<const char*>(field) - static_cast<const char*>(whole);
}

void expect_unchanged(const char* field, bool has_place, bool has_default) {
  EXPECT_TRUE(has_place) << field << " has moved, which breaks positional initialisation";
  EXPECT_TRUE(has_default) << field << " has another default";
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RELEASED_PARENS ()
#define RELEASED_SCAN4(...) __VA_ARGS__
#define RELEASED_SCAN3(...) RELEASED_SCAN4(RELEASED_SCAN4(RELEASED_SCAN4(__VA_ARGS__)))
#define RELEASED_SCAN2(...) RELEASED_SCAN3(RELEASED_SCAN3(RELEASED_SCAN3(__VA_ARGS__)))
#define RELEASED_SCAN1(...) RELEASED_SCAN2(RELEASED_SCAN2(RELEASED_SCAN2(__VA_ARGS__)))
#define RELEASED_AGAIN() RELEASED_STEP
#define RELEASED_STEP(f, field, ...) f field __VA_OPT__(RELEASED_AGAIN RELEASED_PARENS(f, __VA_ARGS__))
#define RELEASED_EACH(f, ...) RELEASED_SCAN1(RELEASED_STEP(f, __VA_ARGS__))

#define RELEASED_MEMBER(name, value) decltype(value) name = value;
#define RELEASED_POSITIONAL(name, value) then.name,
#define RELEASED_DESIGNATED(name, value) .name = then.name,
#define RELEASED_CHECK(name, value)                                                       \
  static_assert(std::is_same_v<decltype(now.name), decltype(then.name)>,                  \
                #name " has another type");                                               \
  expect_unchanged(#name, offset(&now, &now.name) == offset(&then, &then.name),           \
                   same_default(now.name, then.name));

// Takes (field, default) pairs, from which it builds the struct as it was released. Offsets are
// compared since a field put between two of its own type would compile, and shift their values.
#define RELEASED(Struct, ...)                                                             \
  TEST(ReleasedStruct, Struct) {                                                          \
    const struct { RELEASED_EACH(RELEASED_MEMBER, __VA_ARGS__) } then{};                  \
    const clearhead::Struct now{};                                                        \
    (void)clearhead::Struct{RELEASED_EACH(RELEASED_POSITIONAL, __VA_ARGS__)};             \
    (void)clearhead::Struct{RELEASED_EACH(RELEASED_DESIGNATED, __VA_ARGS__)};             \
    RELEASED_EACH(RELEASED_CHECK, __VA_ARGS__)                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

RELEASED(AttendOptions, (token, Text()), (position, Maybe<int>()), (to, Text()),
         (layers, List<int>()), (heads, List<int>()), (weights, true), (truncate, false),
         (kind, Maybe<AttentionKind>()), (target, Maybe<Input>()), (edits, Edits()));
RELEASED(HeadLink, (layer, 0), (head, 0), (weight, 0.0F), (query, 0), (key, 0));
RELEASED(Focus, (positions, List<int>()), (by_layer, Array()), (heads, List<HeadLink>()));
RELEASED(Attention, (kind, AttentionKind::decoder), (ids, List<int>()), (tokens, List<Text>()),
         (key_ids, List<int>()), (key_tokens, List<Text>()), (layers, List<int>()),
         (heads, List<int>()), (weights, Array()), (mean, Array()), (sinks, List<int>()),
         (targets, List<int>()), (focus, List<Focus>()), (dropped, 0));
RELEASED(AttentionOptions, (causal, false), (scale, Maybe<float>()), (bias, Array()),
         (weights, false), (heartbeat, std::function<void()>()));
RELEASED(AttentionResult, (output, Array()), (weights, Array()));
RELEASED(BlendOptions, (vectors, Text()), (similarity, Text()), (text, TextOptions()));
RELEASED(Blend, (words, List<Text>()), (known, List<bool>()), (weights, Array()), (inputs, Array()),
         (vectors, Array()), (vector_source, Text()), (similarity_source, Text()));
RELEASED(Message, (role, Text()), (content, Text()));
RELEASED(ChatOptions, (messages, List<Message>()), (variables, Text()));
RELEASED(ClassifyOptions, (pairs, List<Text>()), (query, Maybe<Text>()), (truncate, false),
         (on_progress, OnProgress()), (edits, Edits()));
RELEASED(Label, (label, Text()), (score, 0.0F), (logit, 0.0F));
RELEASED(Classifications, (results, List<List<Label>>()), (cut, 0), (limit, 0));

RELEASED(EmbedOptions, (tokens, false), (normalize, false), (prompt_name, Text()),
         (prompt, Maybe<Text>()), (layer, Maybe<Layer>()), (truncate, false),
         (on_progress, OnProgress()), (edits, Edits()));
RELEASED(Embeddings, (vectors, Array()), (tokens, List<List<Text>>()), (cut, 0), (limit, 0));
RELEASED(CompareOptions, (word, Text()), (embed, EmbedOptions()));
RELEASED(Comparison, (similarity, Array()), (by_layer, Array()), (positions, List<List<int>>()),
         (cut, 0), (limit, 0));
RELEASED(SearchOptions, (top, 10), (embed, EmbedOptions()));
RELEASED(Match, (row, U64(0)), (score, 0.0F));
RELEASED(Matches, (matches, List<Match>()), (cut, 0), (limit, 0));

RELEASED(GenerateOptions, (max_tokens, Maybe<int>()), (temperature, Maybe<double>()),
         (top_k, Maybe<int>()), (top_p, Maybe<double>()), (min_p, Maybe<double>()),
         (seed, Maybe<U64>()), (stop, List<Text>()), (repetition_penalty, Maybe<double>()),
         (ignore_eos, false), (truncate, false), (on_text, std::function<bool(std::string_view)>()),
         (beams, Maybe<int>()), (min_tokens, Maybe<int>()), (length_penalty, Maybe<double>()),
         (no_repeat_ngram, Maybe<int>()), (edits, Edits()), (keep, List<Hook>()), (slide, false));
RELEASED(Generation, (text, Text()), (ids, List<int>()), (logprobs, List<float>()),
         (finish_reason, FinishReason::length), (seed, Maybe<U64>()), (prompt_tokens, 0),
         (dropped, 0), (cached_tokens, 0), (kept, Named<Array>()));
RELEASED(GradientOptions, (keep, List<Hook>()), (answer, Maybe<Input>()), (foil, Maybe<Input>()),
         (measure, Measure::logit), (position, Maybe<int>()), (logit_gradients, Maybe<Array>()),
         (target, Maybe<Input>()), (truncate, false), (edits, Edits()));
RELEASED(Gradients, (ids, List<int>()), (tokens, List<Text>()), (answer, Maybe<Candidate>()),
         (metric, 0.0F), (kept, Named<Array>()), (gradients, Named<Array>()), (dropped, 0));
RELEASED(AttributeOptions, (method, AttributionMethod::integrated_gradients),
         (answer, Maybe<Input>()), (foil, Maybe<Input>()), (measure, Maybe<Measure>()),
         (position, Maybe<int>()), (steps, 64), (baseline, Maybe<Input>()),
         (target, Maybe<Input>()), (truncate, false), (edits, Edits()),
         (on_progress, OnProgress()));
RELEASED(Attribution, (ids, List<int>()), (tokens, List<Text>()), (scores, List<float>()),
         (source_ids, List<int>()), (source_tokens, List<Text>()), (source_scores, List<float>()),
         (answer, Maybe<Candidate>()), (measure, Measure::logit), (metric, 0.0F),
         (baseline_metric, Maybe<float>()), (dropped, 0));
RELEASED(Where, (heads, List<int>()), (positions, List<int>()));
RELEASED(HookInfo, (name, Text()), (layer, -1), (heads, List<int>()), (positions, List<int>()));

RELEASED(Candidate, (id, 0), (token, Text()), (prob, 0.0F));
RELEASED(PatchOptions, (site, Text("head")), (by, Maybe<PatchAxis>()), (ablate, Maybe<Ablation>()),
         (position, Maybe<int>()), (edits, Edits()), (on_progress, OnProgress()),
         (estimate, false));
RELEASED(Patching, (hook, Text()), (by, PatchAxis::head), (clean, List<float>()),
         (corrupt, List<float>()), (effects, Array()), (recovered, Array()),
         (tokens, List<List<Text>>()));
RELEASED(LensOptions, (top, 5), (positions, List<int>()), (answer, Maybe<Input>()),
         (foil, Maybe<Input>()), (target, Maybe<Input>()), (truncate, false), (edits, Edits()),
         (on_progress, OnProgress()));
RELEASED(DirectShares, (embedding, 0.0F), (heads, Array()), (cross_heads, Array()), (mlps, Array()),
         (biases, 0.0F));
RELEASED(Lens, (ids, List<int>()), (tokens, List<Text>()), (positions, List<int>()),
         (guesses, List<List<List<Candidate>>>()), (metric, Array()),
         (direct, Maybe<DirectShares>()), (dropped, 0));
RELEASED(HeadsOptions, (text, Maybe<Input>()), (length, Maybe<int>()), (seed, U64(0)),
         (kind, Maybe<AttentionKind>()), (edits, Edits()));
RELEASED(HeadScores, (ids, List<int>()), (previous_token, Array()), (duplicate_token, Array()),
         (induction, Array()));
RELEASED(Config, (family, Text()), (kind, Text()), (output, Text()), (layers, 0), (heads, 0),
         (kv_heads, 0), (head_dim, 0), (width, 0), (mlp_width, 0), (vocab, 0), (context, 0),
         (parameters, U64(0)), (encoder_layers, 0), (encoder_heads, 0), (labels, List<Text>()));
RELEASED(Info, (origin, Origin()), (config, Config()));
RELEASED(Runtime, (dtype, Text()), (kernels, Text()), (threads, 0));
RELEASED(RunOptions, (keep, List<Hook>()), (logits, Logits::all), (truncate, false),
         (target, Maybe<Input>()), (targets, List<Input>()), (edits, Edits()),
         (edits_each, List<Edits>()), (save, Text()));
RELEASED(Run, (ids, List<int>()), (tokens, List<Text>()), (logits, Array()), (kept, Named<Array>()),
         (dropped, 0), (source_ids, List<int>()), (source_tokens, List<Text>()),
         (parts, Named<Where>()), (origin, Origin()), (dtype, Text()));
RELEASED(PredictOptions, (top, 10), (truncate, false), (target, Maybe<Input>()),
         (positions, List<int>()), (edits, Edits()));
RELEASED(Prediction, (position, 0), (candidates, List<Candidate>()));
RELEASED(Predictions, (predictions, List<Prediction>()), (dropped, 0));
RELEASED(ScoreOptions, (window, Maybe<int>()), (stride, Maybe<int>()), (on_progress, OnProgress()),
         (target, Maybe<Input>()), (truncate, false), (edits, Edits()));
RELEASED(Score, (ids, List<int>()), (tokens, List<Text>()), (logprobs, List<float>()), (loss, 0.0),
         (perplexity, 0.0), (dropped, 0));
RELEASED(Progress, (task, Text()), (done, U64(0)), (total, U64(0)));
RELEASED(LoadOptions, (dtype, Text("f32")), (device, Text("cpu")), (threads, 0), (offline, false),
         (bos, false), (on_progress, OnProgress()), (heartbeat, std::function<void()>()));
RELEASED(TextOptions, (encoding, Text()), (raw, false));
RELEASED(Token, (id, 0), (text, Text()), (piece, Text()), (begin, std::size_t(0)),
         (end, std::size_t(0)));
RELEASED(TokenizeOptions, (special, true));
RELEASED(Origin, (model, Text()), (revision, Text()), (folder, Text()));
RELEASED(TrainStep, (step, 0), (steps, 0), (loss, 0.0), (learning_rate, 0.0), (gradient_norm, 0.0),
         (tokens, 0));
RELEASED(Evaluation, (step, 0), (train_loss, Maybe<double>()), (val_loss, Maybe<double>()),
         (val_tokens, U64(0)), (sample, Text()));
RELEASED(TrainOptions, (model, Maybe<Text>()), (preset, Maybe<Text>()), (family, Maybe<Text>()),
         (tokenizer, Maybe<Text>()), (layers, Maybe<int>()), (heads, Maybe<int>()),
         (kv_heads, Maybe<int>()), (width, Maybe<int>()), (mlp_width, Maybe<int>()),
         (norm, Maybe<Text>()), (positions, Maybe<Text>()), (mask, Maybe<bool>()),
         (residuals, Maybe<bool>()), (bias, Maybe<bool>()), (context, Maybe<int>()),
         (steps, Maybe<int>()), (batch, Maybe<int>()), (accumulate, Maybe<int>()),
         (learning_rate, Maybe<double>()), (final_learning_rate, Maybe<double>()),
         (warmup, Maybe<int>()), (beta1, Maybe<double>()), (beta2, Maybe<double>()),
         (weight_decay, Maybe<double>()), (clip, Maybe<double>()), (dropout, Maybe<double>()),
         (held_out, Maybe<double>()), (seed, Maybe<U64>()), (column, Maybe<Text>()),
         (target_column, Maybe<Text>()), (text, TextOptions()), (eval_every, Maybe<int>()),
         (save_every, Maybe<int>()), (resume, false), (overwrite, false), (load, LoadOptions()),
         (on_step, std::function<void(const TrainStep&)>()),
         (on_evaluation, std::function<void(const Evaluation&)>()), (on_progress, OnProgress()));
RELEASED(ViewOptions, (token, Text()), (position, Maybe<int>()), (to, Text()),
         (kind, Maybe<AttentionKind>()), (layers, List<int>()), (heads, List<int>()),
         (target, Maybe<Input>()), (truncate, false), (edits, Edits()), (word, Text()),
         (sentences, List<Text>()), (corrupt, Maybe<Input>()), (answer, Maybe<Input>()),
         (foil, Maybe<Input>()), (attention_only, false), (max_mb, 25.0));

// These two have a field with no default.
TEST(ReleasedStruct, Edit) {
  const Edit::Callback nothing = [](Array&, const HookInfo&) {};
  const Array one = Array::scalar(1);
  for (const Edit& edit :
       {Edit{"x", Edit::Kind::add, one, nothing},
        Edit{.hook = "x", .kind = Edit::Kind::add, .value = one, .callback = nothing}}) {
    EXPECT_TRUE(edit.hook.name == "x" && edit.kind == Edit::Kind::add && edit.value.size() == 1 &&
                edit.callback);
  }
  EXPECT_EQ(Edit{"x"}.kind, Edit::Kind::replace);
  static_assert(std::is_same_v<Edits, List<Edit>>);
  static_assert(std::is_same_v<ProgressCallback, OnProgress>);
}

TEST(ReleasedStruct, PatchCase) {
  const auto text = [](const Maybe<Input>& input) { return input ? *input->text() : "-"; };
  const auto spell = [&](const PatchCase& c) {
    return *c.clean.text() + text(c.corrupt) + text(c.answer) + text(c.foil) + text(c.target);
  };
  EXPECT_EQ(spell({"a", "b", "c", "d", "e"}), "abcde");
  EXPECT_EQ(spell({.clean = "a", .corrupt = "b", .answer = "c", .foil = "d", .target = "e"}),
            "abcde");
  EXPECT_EQ(spell({"a"}), "a----");
}

}  // namespace released_structs
