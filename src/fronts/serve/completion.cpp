// The answers of /v1/completions and /v1/chat/completions, whole or as events.
#include "serve/generation_call.h"

namespace clearhead::serve {
namespace {

class Completion final : public GenerationCall {
 public:
  Completion(Engine& engine, CompletionRequest request, const Json& body, Allowance& allowance)
      : GenerationCall(engine, std::move(request), body, allowance),
        id_(fresh_id(request_.is_chat ? "chatcmpl" : "cmpl")) {}

  void take(Report&& report, const Output& output) override {
    const bool begins = !choices_[report.task].begun;
    const bool ends = report.last;
    Choice& choice = receive(std::move(report));
    if (!request_.stream) return;
    if (begins || !choice.unsent.empty() || !choice.unsent_tokens.empty())
      send_choice(output, choice, {.opens = begins});
    if (ends) send_choice(output, choice, {.closes = true});
  }

  void finish(const Output& output) override {
    if (request_.stream) {
      if (request_.stream_usage) send_chunk(output, true, [](JsonWriter& /*json*/) {});
      output("data: [DONE]\n\n");
    } else {
      JsonWriter whole(output);
      write_fields(whole, true, [&](JsonWriter& json) {
        for (Choice& choice : choices_) write_choice(json, choice, {.opens = true, .closes = true});
      });
      whole.finish();
    }
    engine_.metrics.count_tokens(prompt_tokens(), generated_tokens());
  }

 private:
  /// Which ends of its choice a piece holds.
  struct Ends {
    bool opens = false;
    bool closes = false;
  };
  using WriteChoices = FunctionRef<void(JsonWriter&)>;

  [[nodiscard]] int sum_of(int Generation::*count) const {
    int sum = 0;
    for (const Choice& choice : choices_) sum += choice.task.result().*count;
    return sum;
  }

  void send_choice(const Output& output, Choice& choice, Ends ends) {
    send_chunk(output, false, [&](JsonWriter& json) { write_choice(json, choice, ends); });
  }

  void send_chunk(const Output& output, bool with_usage, WriteChoices choices) const {
    send_event(output, "", [&](JsonWriter& json) { write_fields(json, with_usage, choices); });
  }

  void write_fields(JsonWriter& json, bool with_usage, WriteChoices choices) const {
    json.field("id", id_);
    json.field("object", !request_.is_chat ? "text_completion"
                         : request_.stream ? "chat.completion.chunk"
                                           : "chat.completion");
    json.field("created", created_);
    json.field("model", engine_.name);
    json.key("choices").open('[');
    choices(json);
    json.close(']');
    if (with_usage) {
      json.key("usage").open('{');
      json.field("prompt_tokens", prompt_tokens());
      json.field("completion_tokens", generated_tokens());
      json.field("total_tokens", prompt_tokens() + generated_tokens());
      json.key("prompt_tokens_details").open('{');
      json.field("cached_tokens", cached_tokens_);
      json.close('}');
      json.field("drafted", sum_of(&Generation::drafted));
      json.field("accepted", sum_of(&Generation::accepted));
      json.close('}');
    } else if (request_.stream_usage) {
      json.key("usage").null();
    }
  }

  void write_message(JsonWriter& json, Choice& choice, const ReplyParts& piece) const {
    if (!piece.reasoning.empty()) json.field("reasoning_content", piece.reasoning);
    json.key("content");
    piece.content.empty() && !piece.calls.empty() ? json.null() : json.value(piece.content);
    if (piece.calls.empty()) return;
    json.key("tool_calls").objects(piece.calls, [&](const ToolCall& call) {
      if (request_.stream) json.field("index", choice.calls_sent);
      ++choice.calls_sent;
      json.field("id", fresh_id("call"));
      json.field("type", "function");
      json.key("function").open('{');
      json.field("name", call.name);
      json.field("arguments", call.arguments);
      json.close('}');
    });
  }

  void write_choice(JsonWriter& json, Choice& choice, Ends ends) const {
    const ReplyParts piece = std::exchange(choice.unsent, {});
    const std::vector<ScoredToken> tokens = std::exchange(choice.unsent_tokens, {});
    const bool only_closes = ends.closes && !ends.opens;
    json.open('{');
    json.field("index", choice.index);
    if (request_.is_chat) {
      json.key(request_.stream ? "delta" : "message").open('{');
      if (ends.opens) json.field("role", "assistant");
      if (!only_closes) write_message(json, choice, piece);
      json.close('}');
    } else {
      json.field("text", piece.content);
    }
    json.key("logprobs");
    if (!request_.top_logprobs || only_closes) {
      json.null();
    } else if (request_.is_chat) {
      choice.logprobs.write_for_chat(json, tokens);
    } else {
      choice.logprobs.write_for_text(json, tokens);
    }
    json.key("finish_reason");
    ends.closes ? write_ending(json, choice) : json.null();
    json.close('}');
  }

  void write_ending(JsonWriter& json, const Choice& choice) const {
    const Generation& result = choice.task.result();
    json.value(result.finish_reason == FinishReason::length ? "length"
               : choice.calls_sent > 0                      ? "tool_calls"
                                                            : "stop");
    // The model never reads the last token that it wrote.
    const std::span<const int> tokens = choice.task.tokens();
    choice.inspection.write(json, engine_.model,
                            tokens.first(tokens.size() - (result.ids.empty() ? 0 : 1)),
                            choice.source);
  }

  const std::string id_;
};

}  // namespace

std::unique_ptr<Call> read_completion(Engine& engine, const Json& body, Allowance& allowance) {
  return std::make_unique<Completion>(engine, read_text_request(engine, body, allowance), body,
                                      allowance);
}

std::unique_ptr<Call> read_chat(Engine& engine, const Json& body, Allowance& allowance) {
  return std::make_unique<Completion>(engine, read_chat_request(engine, body, allowance), body,
                                      allowance);
}

}  // namespace clearhead::serve
