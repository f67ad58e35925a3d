#include "train/samples.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/string_util.h"
#include "base/utf8.h"
#include "generate/generator.h"
#include "generate/logprobs.h"
#include "train/lesson.h"

namespace clearhead {
namespace {

constexpr size_t kSampleBytes = 160;

std::string continue_text(const Transformer& model, const Example& example,
                          const TextPipeline& tokenizer) {
  const auto prompt = std::span(example.ids).first(std::min<size_t>(example.ids.size(), 4));
  size_t bytes = 0;
  const GenerationJob job{
      prompt,
      {.max_tokens = kSampleBytes, .slide = true, .sampling = {.temperature = 0.8}},
      &tokenizer,
      [&](std::string_view text) { return (bytes += text.size()) < kSampleBytes; }};
  KvCache cache = model.make_cache();
  return tokenizer.decode(prompt, true) + generate_tokens(model, job, cache).text;
}

std::string fill_masks(const Transformer& model, const Example& example,
                       const TextPipeline& tokenizer) {
  Context context(model.backend());
  const Sequence sequence{.ids = example.ids};
  const Tensor vectors = model.run_whole(context, {}, {&sequence, 1});
  std::string text;
  Distribution guess;
  for (int row = 0; row < vectors.rows && text.size() < kSampleBytes; ++row) {
    if (std::ranges::count(example.rows, row) == 0) {
      if (!tokenizer.is_special(example.ids[row]))
        text += tokenizer.bytes(example.ids[row], text.empty());
      continue;
    }
    guess.compute(model, context, vectors.slice_rows(row, 1));
    const auto best =
        static_cast<int>(std::ranges::max_element(guess.logits) - guess.logits.begin());
    text += "[" + tokenizer.label(best) + "]";
  }
  return text;
}

std::string translate(const Transformer& model, const Example& example, const Framing& framing) {
  const TokenizerFiles& tokenizer = *framing.tokenizer;
  Context context(model.backend());
  const KvCache source = model.read_source(context, {.ids = example.source});
  GenerationJob job{.prompt = std::span(example.ids).first(1),
                    .settings = {.max_tokens = 2 * static_cast<int>(example.targets.size())},
                    .tokenizer = tokenizer.target ? &*tokenizer.target : &tokenizer.pipeline,
                    .opens_text = true,
                    .source = &source};
  if (framing.end) job.settings.end_tokens = {*framing.end};
  KvCache cache = model.make_cache();
  return fmt::format("{} → {}", tokenizer.pipeline.decode(example.source, true),
                     generate_tokens(model, job, cache).text);
}

std::string write_greedily(const Transformer& model, std::span<const int> prompt, int tokens,
                           const Framing& framing) {
  const GenerationJob job{prompt,
                          {.max_tokens = tokens, .end_tokens = framing.reply_ends},
                          &framing.tokenizer->pipeline};
  KvCache cache = model.make_cache();
  return generate_tokens(model, job, cache).text;
}

/// To the first prompt of a conversation.
std::string reply(const Transformer& model, const Example& example, const Framing& framing) {
  constexpr int kShownTokens = 32;
  const auto prompt = std::span(example.ids).first(example.rows[0] + 1);
  const std::string shown = framing.tokenizer->pipeline.decode(
      prompt.last(std::min<size_t>(prompt.size(), kShownTokens)), true);
  return fmt::format("…{} → {}", replace_all(trim(shown), "\n", " "),
                     write_greedily(model, prompt, kShownTokens, framing));
}

std::string label(const Transformer& model, const Example& example, const TextPipeline& tokenizer) {
  constexpr size_t kShownTokens = 40;
  Context context(model.backend());
  const Sequence sequence{.ids = example.ids, .types = example.types};
  const Tensor vectors = model.run_whole(context, {}, {&sequence, 1});
  Distribution scores;
  scores.compute(
      model, context,
      model.pool(context, vectors.slice_rows(example.rows[0], vectors.rows - example.rows[0])));
  const std::vector<std::string>& labels = model.spec().head.labels;
  const bool is_long = example.ids.size() > kShownTokens;
  return fmt::format(
      "{}{} → {} (it is {})",
      tokenizer.decode(std::span(example.ids).first(is_long ? kShownTokens : example.ids.size()),
                       true),
      is_long ? "…" : "", labels[std::ranges::max_element(scores.logits) - scores.logits.begin()],
      labels[example.targets[0]]);
}

}  // namespace

std::string write_sample(const Transformer& model, const Example& example, const Framing& framing,
                         const TrainOptions& settings) {
  if (!example.source.empty()) return translate(model, example, framing);
  const TextPipeline& tokenizer = framing.tokenizer->pipeline;
  if (settings.label_column) return replace_invalid_utf8(label(model, example, tokenizer));
  if (settings.messages_column) return replace_invalid_utf8(reply(model, example, framing));
  const auto size = static_cast<int>(kLessonPrompt.size());
  if (settings.lesson && model.spec().context > size) {
    const std::vector<int> prompt = ids_of(tokenizer.encode(kLessonPrompt));
    return fmt::format("{} → {}", kLessonPrompt, write_greedily(model, prompt, 28, framing));
  }
  const bool writes = model.spec().head.kind == HeadKind::next_token;
  return replace_invalid_utf8(writes ? continue_text(model, example, tokenizer)
                                     : fill_masks(model, example, tokenizer));
}

}  // namespace clearhead
