#include "cli/generation.h"

#include <fmt/core.h>

namespace clearhead::cli {

void declare_generation(Flags& flags, GenerateOptions& options, int usual_tokens) {
  flags.add("-n,--max-tokens", "N", options.max_tokens,
            fmt::format("New tokens at most (default: the model's, or {})", usual_tokens));
  flags.add("--min-tokens", "N", options.min_tokens, "New tokens before the text may end");
  flags.add("--temperature", "T", options.temperature, "0 is greedy; higher is more varied");
  flags.add("--top-k", "K", options.top_k, "Sample from the K likeliest (default 50; 0 is all)");
  flags.add("--top-p", "P", options.top_p, "Sample from the fewest whose chances sum to P");
  flags.add("--min-p", "P", options.min_p, "Skip tokens under P times the likeliest's chance");
  flags.add("--seed", "N", options.seed, "The same seed gives the same sample");
  flags.add("--beams", "N", options.beams, "Search N continuations at once, and keep the best");
  flags.add("--length-penalty", "P", options.length_penalty, "Higher favours longer beams");
  flags.add("--repetition-penalty", "R", options.repetition_penalty, "Above 1 discourages repeats");
  flags.add("--no-repeat-ngram", "N", options.no_repeat_ngram, "No run of N tokens comes twice");
  flags.add("--stop", "TEXT", options.stop, "End before this text; may be repeated");
  flags.add("--ignore-eos", options.ignore_eos, "Go on past the end-of-text token");
}

void check_generation(const GenerateOptions& options) {
  require_at_least("-n", options.max_tokens, 0);
  require_at_least("--min-tokens", options.min_tokens, 0);
  require_at_least("--temperature", options.temperature, 0);
  require_at_least("--top-k", options.top_k, 0);
  require_at_least("--top-p", options.top_p, 0);
  require_at_least("--min-p", options.min_p, 0);
  require_at_least("--beams", options.beams, 1);
  require_at_least("--repetition-penalty", options.repetition_penalty, 0.001);
  require_at_least("--no-repeat-ngram", options.no_repeat_ngram, 0);
  if (options.top_p.value_or(0) > 1 || options.min_p.value_or(0) > 1)
    throw UsageError("--top-p and --min-p must be at most 1");
}

void write_generation(JsonWriter json, const Generation& result) {
  json.field("text", result.text);
  json.field("ids", result.ids);
  json.field("logprobs", result.logprobs);
  json.field("finish_reason", result.finish_reason == FinishReason::stop ? "stop" : "length");
  json.field("seed", result.seed);
  json.field("prompt_tokens", result.prompt_tokens);
  json.field("cached_tokens", result.cached_tokens);
  json.finish();
}

}  // namespace clearhead::cli
