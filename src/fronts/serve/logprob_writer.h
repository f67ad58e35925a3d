#pragma once

#include <span>

#include "formats/json_writer.h"
#include "generate/task.h"
#include "loaded/loaded_model.h"

namespace clearhead::serve {

/// Words one choice's log-probabilities, in either route's form. Its tokens may come a few at a
/// time.
class LogprobWriter {
 public:
  /// With `echo`, the first tokens are the prompt's. With `opens_text`, the new ones stand alone.
  LogprobWriter(const TextPipeline& tokenizer, const Prompt& prompt, bool echo, bool opens_text,
                bool show_special);

  void write_for_text(JsonWriter& json, std::span<const ScoredToken> tokens);
  void write_for_chat(JsonWriter& json, std::span<const ScoredToken> tokens);

 private:
  /// In characters, from the start of the prompt.
  size_t next_offset(int id);
  void write_rivals(JsonWriter& json, const ScoredToken& token) const;
  void describe(JsonWriter& json, int id, float logprob) const;

  const TextPipeline& tokenizer_;
  const Prompt& prompt_;
  size_t echoed_;  // The prompt's tokens, and then its bytes, that have been passed.
  size_t bytes_ = 0;
  size_t offset_ = 0;
  bool at_start_;
  bool show_special_;
  SpaceCleaner cleaner_;
};

}  // namespace clearhead::serve
