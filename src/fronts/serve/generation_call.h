#pragma once

#include <deque>

#include "serve/completion_request.h"
#include "serve/inspection.h"
#include "serve/logprob_writer.h"

namespace clearhead::serve {

/// One text that is being written.
struct Choice {
  Choice(const LoadedModel& model, const CompletionRequest& request,
         const InspectionRequest& wanted, size_t index, Allowance& allowance);

  const size_t index;
  const CompletionRequest::Item& input;
  const std::span<const int> source;
  const int start;
  const std::span<const int> prompt;
  const bool opens_text;
  Inspection inspection;
  DecodeTask task;
  LogprobWriter logprobs;
  ReplyParser parser;

  bool begun = false;
  ReplyParts unsent;
  std::vector<ScoredToken> unsent_tokens;
  size_t calls_sent = 0;

 private:
  [[nodiscard]] Extent extent() const;
  [[nodiscard]] GenerationJob job(const LoadedModel& model, size_t rank) const;
};

/// A request that writes text.
class GenerationCall : public Call {
 public:
  [[nodiscard]] std::vector<Task*> tasks() final;
  [[nodiscard]] bool is_stream() const final { return request_.stream; }

 protected:
  GenerationCall(Engine& engine, CompletionRequest request, const Json& body, Allowance& allowance);

  /// Adds the report to what its choice has not sent.
  Choice& receive(Report&& report);
  /// Writes one object as a server-sent event. `head` comes before its "data:" line.
  static void send_event(const Output& output, std::string head,
                         FunctionRef<void(JsonWriter&)> write);
  [[nodiscard]] size_t prompt_tokens() const;
  [[nodiscard]] size_t generated_tokens() const;

  Engine& engine_;
  const CompletionRequest request_;
  const int64_t created_ = unix_time();
  std::deque<Choice> choices_;
  size_t cached_tokens_ = 0;

 private:
  const std::chrono::steady_clock::time_point arrived_ = std::chrono::steady_clock::now();
};

}  // namespace clearhead::serve
