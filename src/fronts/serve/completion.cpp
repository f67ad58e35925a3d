// The answers of /v1/completions and /v1/chat/completions, whole or as events.
#include <deque>

#include "serve/completion_request.h"
#include "serve/inspection.h"
#include "serve/logprob_writer.h"

namespace clearhead::serve {
namespace {

/// One text that is being written.
struct Choice {
  Choice(const LoadedModel& model, const CompletionRequest& request,
         const InspectionRequest& wanted, size_t index, Allowance& allowance)
      : index(index),
        input(request.inputs[index / request.choices]),
        source(model.spec().encoder ? std::span(input.prompt.ids) : std::span<const int>()),
        start(source.empty() ? 0 : model.decoder_start()),
        prompt(source.empty() ? std::span(input.prompt.ids) : std::span(&start, 1)),
        opens_text(request.is_chat || !source.empty()),
        inspection(model, wanted, extent(), allowance),
        task(model, job(model, index % request.choices), source,
             {request.top_logprobs, request.echo && request.top_logprobs}),
        logprobs(model.require_tokenizer().target(), input.prompt, request.echo, opens_text,
                 input.settings.show_special) {}

  [[nodiscard]] Extent extent() const {
    const Lengths first{static_cast<int>(prompt.size()), static_cast<int>(source.size())};
    return {first, {first.tokens + std::max(input.settings.max_tokens - 1, 0), first.source}};
  }

  [[nodiscard]] GenerationJob job(const LoadedModel& model, size_t rank) const {
    GenerationJob made{.prompt = prompt,
                       .settings = input.settings,
                       .tokenizer = &model.require_tokenizer().target(),
                       .opens_text = opens_text,
                       .probes = inspection.probes(),
                       .drafting = &model.drafting};
    made.settings.sampling.seed += rank;
    return made;
  }

  const size_t index;
  const CompletionRequest::Item& input;
  const std::span<const int> source;
  const int start;
  const std::span<const int> prompt;
  const bool opens_text;
  Inspection inspection;
  DecodeTask task;
  LogprobWriter logprobs;

  bool begun = false;
  Report unsent;
};

class Completion final : public Call {
 public:
  Completion(Engine& engine, CompletionRequest request, const Json& body, Allowance& allowance)
      : engine_(engine),
        request_(std::move(request)),
        id_(fresh_id(request_.is_chat ? "chatcmpl" : "cmpl")) {
    const InspectionRequest wanted(engine.model.spec(), body, allowance);
    for (size_t i = 0; i < request_.inputs.size() * request_.choices; ++i)
      choices_.emplace_back(engine.model, request_, wanted, i, allowance);
  }

  [[nodiscard]] std::vector<Task*> tasks() override {
    std::vector<Task*> all;
    for (Choice& choice : choices_) all.push_back(&choice.task);
    return all;
  }

  [[nodiscard]] bool is_stream() const override { return request_.stream; }

  void take(Report&& report, const Output& output) override {
    Choice& choice = choices_[report.task];
    Report& unsent = choice.unsent;
    const bool begins = !std::exchange(choice.begun, true);
    if (begins) {
      const std::chrono::duration<double> waited = choice.task.first_token_time() - arrived_;
      engine_.metrics.count_first_token(waited.count());
      if (request_.echo) unsent.text = choice.input.prompt.text;
      if (choice.index % request_.choices == 0) cached_tokens_ += report.reused;
    }
    unsent.text += report.text;
    std::ranges::move(report.tokens, std::back_inserter(unsent.tokens));
    if (!request_.stream) return;
    if (begins || !unsent.text.empty() || !unsent.tokens.empty())
      send_choice(output, choice, {.opens = begins});
    if (report.last) send_choice(output, choice, {.closes = true});
  }

  void finish(const Output& output) override {
    if (request_.stream) {
      if (request_.stream_usage) send_event(output, true, [](JsonWriter& /*json*/) {});
      output("data: [DONE]\n\n");
    } else {
      write_object(output, true, [&](JsonWriter& json) {
        for (Choice& choice : choices_) write_choice(json, choice, {.opens = true, .closes = true});
      });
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

  [[nodiscard]] size_t prompt_tokens() const {
    size_t count = 0;
    for (const CompletionRequest::Item& input : request_.inputs) count += input.prompt.ids.size();
    return count;
  }

  [[nodiscard]] size_t generated_tokens() const {
    size_t count = 0;
    for (const Choice& choice : choices_) count += choice.task.result().ids.size();
    return count;
  }

  [[nodiscard]] int sum_of(int Generation::*count) const {
    int sum = 0;
    for (const Choice& choice : choices_) sum += choice.task.result().*count;
    return sum;
  }

  void send_choice(const Output& output, Choice& choice, Ends ends) {
    send_event(output, false, [&](JsonWriter& json) { write_choice(json, choice, ends); });
  }

  /// In one write, unless what was kept makes it large.
  void send_event(const Output& output, bool with_usage, WriteChoices choices) {
    std::string prefix = "data: ";
    write_object(
        [&](std::string_view piece) {
          output(std::exchange(prefix, {}).append(piece).append(piece.ends_with('\n') ? "\n" : ""));
        },
        with_usage, choices);
  }

  void write_object(const Output& output, bool with_usage, WriteChoices choices) const {
    JsonWriter json(output);
    json.field("id", id_);
    json.field("object", !request_.is_chat ? "text_completion"
                         : request_.stream ? "chat.completion.chunk"
                                           : "chat.completion");
    json.field("created", created_);
    json.field("model", engine_.settings.name);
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
    json.finish();
  }

  void write_choice(JsonWriter& json, Choice& choice, Ends ends) const {
    const Report piece = std::exchange(choice.unsent, {});
    const bool only_closes = ends.closes && !ends.opens;
    json.open('{');
    json.field("index", choice.index);
    if (request_.is_chat) {
      json.key(request_.stream ? "delta" : "message").open('{');
      if (ends.opens) json.field("role", "assistant");
      if (!only_closes) json.field("content", piece.text);
      json.close('}');
    } else {
      json.field("text", piece.text);
    }
    json.key("logprobs");
    if (!request_.top_logprobs || only_closes) {
      json.null();
    } else if (request_.is_chat) {
      choice.logprobs.write_for_chat(json, piece.tokens);
    } else {
      choice.logprobs.write_for_text(json, piece.tokens);
    }
    json.key("finish_reason");
    ends.closes ? write_ending(json, choice) : json.null();
    json.close('}');
  }

  void write_ending(JsonWriter& json, const Choice& choice) const {
    const Generation& result = choice.task.result();
    json.value(result.finish_reason == FinishReason::stop ? "stop" : "length");
    // The model never reads the last token that it wrote.
    const std::span<const int> tokens = choice.task.tokens();
    choice.inspection.write(json, engine_.model,
                            tokens.first(tokens.size() - (result.ids.empty() ? 0 : 1)),
                            choice.source);
  }

  Engine& engine_;
  const CompletionRequest request_;
  const std::string id_;
  const int64_t created_ = unix_time();
  const std::chrono::steady_clock::time_point arrived_ = std::chrono::steady_clock::now();
  std::deque<Choice> choices_;
  size_t cached_tokens_ = 0;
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
