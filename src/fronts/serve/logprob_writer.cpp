#include "serve/logprob_writer.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"

namespace clearhead::serve {
namespace {

/// A character that several tokens share is counted for the first.
size_t begun_characters(std::string_view bytes) {
  return bytes.size() - std::ranges::count_if(bytes, is_continuation_byte);
}

}  // namespace

LogprobWriter::LogprobWriter(const TextPipeline& tokenizer, const Prompt& prompt, bool echo,
                             bool opens_text, bool show_special)
    : tokenizer_(tokenizer),
      prompt_(prompt),
      echoed_(echo ? 0 : prompt.tokens.size()),
      bytes_(opens_text ? prompt.text.size() : 0),
      at_start_(opens_text),
      show_special_(show_special),
      cleaner_(tokenizer.cleaner()) {}

size_t LogprobWriter::next_offset(int id) {
  const bool in_prompt = echoed_ < prompt_.tokens.size();
  const size_t begin = in_prompt ? prompt_.tokens[echoed_++].bytes.begin : prompt_.text.size();
  const size_t reached = std::clamp(begin, bytes_, prompt_.text.size());
  offset_ += begun_characters(std::string_view(prompt_.text).substr(bytes_, reached - bytes_));
  bytes_ = reached;
  const size_t offset = offset_ + cleaner_.held();
  if (in_prompt || (tokenizer_.is_special(id) && !show_special_)) return offset;
  const std::string bytes = tokenizer_.bytes(id, std::exchange(at_start_, false));
  offset_ += begun_characters(cleaner_.push(bytes));
  // The token may have cost the text a space, its own or one before it.
  const size_t end = offset_ + cleaner_.held();
  return std::min(offset, end - std::min(end, begun_characters(trim(bytes))));
}

void LogprobWriter::write_rivals(JsonWriter& json, const ScoredToken& token) const {
  if (std::isnan(token.logprob)) return json.null();
  // Two tokens may read alike. Neither may hide the other, and the chosen one keeps its name.
  const std::string chosen = tokenizer_.label(token.id);
  std::set<std::string> taken = {chosen};
  json.open('{');
  for (const auto& [id, logprob] : token.best) {
    const std::string label = tokenizer_.label(id);
    const bool free = id == token.id || taken.insert(label).second;
    json.field(free ? label : fmt::format("token_id:{}", id), logprob);
  }
  if (std::ranges::count(token.best, token.id, &std::pair<int, float>::first) == 0)
    json.field(chosen, token.logprob);
  json.close('}');
}

void LogprobWriter::write_for_text(JsonWriter& json, std::span<const ScoredToken> tokens) {
  json.open('{');
  json.key("tokens").list(tokens,
                          [&](const auto& token) { json.value(tokenizer_.label(token.id)); });
  json.key("token_logprobs").list(tokens, [&](const auto& token) { json.value(token.logprob); });
  json.key("top_logprobs").list(tokens, [&](const auto& token) { write_rivals(json, token); });
  json.key("text_offset").list(tokens, [&](const auto& token) {
    json.value(next_offset(token.id));
  });
  json.close('}');
}

void LogprobWriter::describe(JsonWriter& json, int id, float logprob) const {
  const std::string bytes = tokenizer_.bytes(id, at_start_);
  json.field("token", escape_invalid_utf8(bytes));
  json.field("logprob", logprob);
  json.key("bytes").list(bytes, [&](char byte) { json.value(static_cast<unsigned char>(byte)); });
}

void LogprobWriter::write_for_chat(JsonWriter& json, std::span<const ScoredToken> tokens) {
  json.open('{');
  json.key("content").open('[');
  for (const ScoredToken& token : tokens) {
    if (tokenizer_.is_special(token.id) && !show_special_) continue;  // As in the message.
    json.open('{');
    describe(json, token.id, token.logprob);
    json.key("top_logprobs").objects(token.best, [&](const auto& rival) {
      describe(json, rival.first, rival.second);
    });
    json.close('}');
    at_start_ = false;
  }
  json.close(']');
  json.key("refusal").null();
  json.close('}');
}

}  // namespace clearhead::serve
