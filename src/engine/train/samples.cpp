#include "train/samples.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "generate/generator.h"
#include "generate/logprobs.h"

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

}  // namespace

std::string write_sample(const Transformer& model, const Example& example, const Framing& framing) {
  if (!example.source.empty()) return translate(model, example, framing);
  const TextPipeline& tokenizer = framing.tokenizer->pipeline;
  const bool writes = model.spec().head.kind == HeadKind::next_token;
  return replace_invalid_utf8(writes ? continue_text(model, example, tokenizer)
                                     : fill_masks(model, example, tokenizer));
}

}  // namespace clearhead
