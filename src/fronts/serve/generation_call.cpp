#include "serve/generation_call.h"

namespace clearhead::serve {

Choice::Choice(const LoadedModel& model, const CompletionRequest& request,
               const InspectionRequest& wanted, size_t index, Allowance& allowance)
    : index(index),
      input(request.inputs[index / request.choices]),
      source(model.spec().encoder ? std::span(input.prompt.ids) : std::span<const int>()),
      start(source.empty() ? 0 : model.decoder_start()),
      prompt(source.empty() ? std::span(input.prompt.ids) : std::span(&start, 1)),
      opens_text((request.is_chat && !request.continues) || !source.empty()),
      inspection(model, wanted, extent(), allowance),
      task(model, job(model, index % request.choices), source,
           {request.top_logprobs, request.echo && request.top_logprobs}),
      logprobs(model.require_tokenizer().target(), input.prompt, request.echo, opens_text,
               input.settings.show_special),
      parser(request.reply) {}

Extent Choice::extent() const {
  const Lengths first{static_cast<int>(prompt.size()), static_cast<int>(source.size())};
  return {first, {first.tokens + std::max(input.settings.max_tokens - 1, 0), first.source}};
}

GenerationJob Choice::job(const LoadedModel& model, size_t rank) const {
  GenerationJob made{.prompt = prompt,
                     .settings = input.settings,
                     .tokenizer = &model.require_tokenizer().target(),
                     .opens_text = opens_text,
                     .probes = inspection.probes(),
                     .drafting = &model.drafting};
  made.settings.sampling.seed += rank;
  return made;
}

GenerationCall::GenerationCall(Engine& engine, CompletionRequest request, const Json& body,
                               Allowance& allowance)
    : engine_(engine), request_(std::move(request)) {
  const InspectionRequest wanted(engine.model.spec(), body, allowance);
  for (size_t i = 0; i < request_.inputs.size() * request_.choices; ++i)
    choices_.emplace_back(engine.model, request_, wanted, i, allowance);
}

std::vector<Task*> GenerationCall::tasks() {
  std::vector<Task*> all;
  for (Choice& choice : choices_) all.push_back(&choice.task);
  return all;
}

Choice& GenerationCall::receive(Report&& report) {
  Choice& choice = choices_[report.task];
  if (!std::exchange(choice.begun, true)) {
    const std::chrono::duration<double> waited = choice.task.first_token_time() - arrived_;
    engine_.metrics.count_first_token(waited.count());
    if (request_.echo) choice.unsent.content = choice.input.prompt.text;
    if (choice.index % request_.choices == 0) cached_tokens_ += report.reused;
  }
  choice.parser.push(report.text, report.last, choice.unsent);
  std::ranges::move(report.tokens, std::back_inserter(choice.unsent_tokens));
  return choice;
}

// In one write, unless what was kept makes it large.
void GenerationCall::send_event(const Output& output, std::string head,
                                FunctionRef<void(JsonWriter&)> write) {
  head += "data: ";
  JsonWriter json([&](std::string_view piece) {
    output(std::exchange(head, {}).append(piece).append(piece.ends_with('\n') ? "\n" : ""));
  });
  write(json);
  json.finish();
}

size_t GenerationCall::prompt_tokens() const {
  size_t count = 0;
  for (const CompletionRequest::Item& input : request_.inputs) count += input.prompt.ids.size();
  return count;
}

size_t GenerationCall::generated_tokens() const {
  size_t count = 0;
  for (const Choice& choice : choices_) count += choice.task.result().ids.size();
  return count;
}

}  // namespace clearhead::serve
