#include "serve/completion_request.h"

#include <algorithm>

#include "api/option_fields.h"
#include "base/error.h"
#include "base/string_util.h"
#include "grammar/grammar_builder.h"
#include "serve/chat/reply_grammar.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

constexpr int kDefaultTextTokens = 16;  // As at OpenAI.
constexpr int kMaxChoices = 128;
constexpr int kMaxTopLogprobs = 20;
constexpr size_t kMaxStops = 256;
constexpr size_t kMaxStopBytes = 256;

constexpr double kBytesPerReport = 160;

/// Calls f(name, field, flag) on the numbers that a request gives just as the command line does.
void for_each_plain_number(GenerateOptions& options, auto&& f) {
  const auto others = split("max_tokens min_tokens temperature top_k beams length_penalty", ' ');
  for_each_field(options, [&]<typename T>(const char* name, T& field, const Flag& flag = {}) {
    if constexpr (std::same_as<T, double> || std::same_as<T, std::optional<double>> ||
                  std::same_as<T, std::optional<int>>) {
      if (std::ranges::count(others, name) == 0) f(name, field, flag);
    }
  });
}

std::vector<std::string> read_stops(const Json& field) {
  std::vector<std::string> stops;
  for (const Json& item :
       field.is_string() ? std::vector{field} : items_up_to(field, "stop", kMaxStops)) {
    if (item.as_string().empty() || item.as_string().size() > kMaxStopBytes)
      item.reject(fmt::format("1 to {} bytes are expected", kMaxStopBytes));
    stops.push_back(item.as_string());
  }
  return stops;
}

/// The fields that say how tokens are chosen, which hold for every prompt.
class SamplingFields {
 public:
  SamplingFields(const LoadedModel& model, const Json& body, std::string limit_name)
      : model_(model), limit_name_(std::move(limit_name)) {
    const Json& config = model.generation_config;
    // OpenAI's default is to sample, which would only spoil a translation.
    const double usual = config["do_sample"].bool_or(false) ? config["temperature"].number_or(1)
                         : model.spec().encoder             ? 0
                                                            : 1;
    options.max_tokens = whole_within(body[limit_name_], 0);
    options.temperature = number_within(body["temperature"], 0, 2).value_or(usual);
    options.top_k = std::max(body["top_k"].int_or(config["top_k"].int_or(0), -1), 0);
    for_each_plain_number(options, [&]<typename T>(const char* name, T& field, const Flag& flag) {
      if constexpr (std::same_as<T, std::optional<int>>) {
        field = whole_within(body[name], static_cast<int>(flag.least));
      } else if (const auto number = number_within(body[name], flag.least, flag.most)) {
        field = *number;
      }
    });
    if (body["seed"].present()) options.seed = body["seed"].as_bits();
    options.stop = read_stops(body["stop"]);
    options.ignore_eos = body["ignore_eos"].bool_or(false);
    options.show_special = !body["skip_special_tokens"].bool_or(true);
    options.min_tokens =
        whole_within(body["min_tokens"], 0, options.max_tokens.value_or(Json::kIntMax));
    body["logit_bias"].for_each_member([&](const std::string& key, const Json& bias) {
      const long long id = parse_integer(key).value_or(-1);
      if (id < 0 || id >= model.spec().vocab)
        bias.reject(fmt::format("its key must be a token id from 0 to {}", model.spec().vocab - 1));
      options.logit_bias[static_cast<int>(id)] = number_within(bias, -100, 100).value_or(0);
    });
  }

  /// Fits `settings` to the room that is left.
  [[nodiscard]] GenerationSettings complete(GenerationSettings settings, int prompt_tokens) const {
    const int context = model_.spec().context;
    if (options.max_tokens.value_or(1) > context - prompt_tokens) {
      throw Fault(400,
                  fmt::format("{} is {} and the prompt has {} tokens, but this model's maximum "
                              "context length is {}",
                              limit_name_, settings.max_tokens, prompt_tokens, context),
                  limit_name_, "context_length_exceeded");
    }
    settings.max_tokens = std::min(settings.max_tokens, context - prompt_tokens);
    return settings;
  }

  GenerateOptions options;

 private:
  const LoadedModel& model_;
  std::string limit_name_;
};

CompletionRequest read_shared(const Json& body, std::string_view own_fields) {
  refuse_unknown(body,
                 fmt::format("{} max_tokens n logprobs keep edits response_format truncate {}",
                             sampling_fields(), own_fields));
  refuse_unknown(body["stream_options"], "include_usage include_obfuscation");
  return {.choices = body["n"].int_or(1, 1, kMaxChoices),
          .stream = body["stream"].bool_or(false),
          .stream_usage = body["stream_options"]["include_usage"].bool_or(false)};
}

/// A limit that the client did not give is cut to what fits the cache and the request's memory.
void clamp_implied_limit(const Engine& engine, const CompletionRequest& request, size_t inputs,
                         int prompt_tokens, GenerationSettings& settings) {
  const int context = engine.model.spec().context;
  const int cached = engine.scheduler.cache_positions(engine.model, 3 * context);
  // Half of what is left of the cache, so that other requests can run beside this one.
  const int room = (cached - prompt_tokens) / 2;
  const double per_token =
      kBytesPerReport + (request.top_logprobs ? 64 + 8 * *request.top_logprobs : 0);
  const double affordable = 0.5e6 * engine.settings.request_mb /
                            (per_token * request.choices * static_cast<double>(inputs));
  const auto fitting = static_cast<int>(std::min<double>(room, affordable));
  settings.max_tokens = std::min(settings.max_tokens, std::max(fitting, 1));
}

void add_input(CompletionRequest& request, CompletionRequest::Item input, const std::string& param,
               Allowance& allowance) {
  constexpr double kBytesPerChoice = 2048;
  const GenerationSettings& settings = input.settings;
  const double choices = request.choices;
  const double prompt = input.prompt.size();
  allowance.spend(static_cast<double>(input.prompt.text.size()) + prompt * kBytesPerToken +
                      choices * (kBytesPerChoice + prompt * sizeof(int)),
                  param);
  allowance.spend(choices * settings.max_tokens * kBytesPerReport, "max_tokens");
  allowance.spend((choices + 1) * 8 * static_cast<double>(settings.biases.size()), "logit_bias");
  allowance.spend(
      (2 * choices + 1) * static_cast<double>(settings.stop_strings.size() * kMaxStopBytes),
      "stop");
  if (request.top_logprobs) {
    const double scored = settings.max_tokens + (request.echo ? prompt : 0);
    allowance.spend(choices * scored * (64 + 8 * *request.top_logprobs), "logprobs");
  }
  request.inputs.push_back(std::move(input));
}

/// Ids get no first token put before them: a client that scores a text counts on their places.
Prompt read_prompt(const LoadedModel& model, const NamedInput& named, int limit, Fit fit) {
  Prompt prompt;
  const std::vector<int>* ids = named.input.ids();
  if (ids == nullptr) {
    if (!fit.cuts()) require_bytes(named.param, named.input.text()->size(), limit);
    blame(named.param, [&] {
      prompt = model.prepare(named.input, fit);
      if (!model.spec().encoder) model.begin_if_empty(prompt);
    });
  }
  if (ids != nullptr) {
    const size_t kept = fit.cuts() ? std::min<size_t>(ids->size(), fit.limit) : ids->size();
    const auto part =
        std::span(*ids).subspan(fit.keep == Fit::Keep::end ? ids->size() - kept : 0, kept);
    prompt.ids.assign(part.begin(), part.end());
  }
  require_length(named.param, prompt.ids.size(), limit);
  if (ids != nullptr) prompt.tokens = model.require_tokenizer().spell(prompt.ids, prompt.text);
  blame(named.param, [&] { model.check(prompt.ids); });
  return prompt;
}

/// Refuses tools that the model has no way to call, unless a call is required.
void check_tools(const Engine& engine, Conversation& conversation) {
  if (conversation.tools.empty() || conversation.choice != Conversation::Choice::free ||
      !engine.chat.require().tools_variable.empty())
    return;
  conversation.tools.clear();
  if (engine.settings.ignore_tools) return;
  throw Fault(
      400,
      fmt::format(R"(the chat template of {} has no tools in a format that clearhead reads; )"
                  R"(send "tool_choice": "required" to get a call anyway, or start the )"
                  R"(server with --ignore-tools to get plain text)",
                  engine.name),
      "tools");
}

/// Returns the special tokens that the parser must see.
std::vector<int> set_up_parser(ReplyParser::Setup& setup, const ChatDialect& dialect,
                               const Conversation& conversation, const ChatPrompt& prompt,
                               const TextPipeline& tokenizer) {
  std::vector<std::string> markers;
  if (dialect.reasoning && conversation.separates_reasoning &&
      prompt.reasoning != ChatPrompt::Reasoning::over) {
    setup.reasoning = dialect.reasoning;
    setup.reasoning_has_begun = prompt.reasoning == ChatPrompt::Reasoning::begun;
    markers = {dialect.reasoning->open, dialect.reasoning->close};
  }
  // Where calls have no marker, an answer that fits its own schema may look like one.
  const bool is_ambiguous = conversation.schema && dialect.calls.layout == CallSyntax::Layout::bare;
  for (const Tool& tool : conversation.tools)
    setup.tools[tool.name] =
        is_ambiguous && tool.strict ? grammar::compile_schema(tool.parameters) : nullptr;
  if (!setup.tools.empty()) {
    setup.calls = dialect.calls;
    markers.insert(markers.end(), setup.calls.openers.begin(), setup.calls.openers.end());
    markers.insert(markers.end(),
                   {setup.calls.closer, std::string(kArgumentsMarker), std::string(kCallIdMarker)});
  }
  std::vector<int> ids;
  for (const std::string& marker : markers) {
    if (const std::optional<int> id = tokenizer.find(marker)) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

std::string sampling_fields() {
  std::string names =
      "model temperature seed stop stream stream_options logit_bias top_k min_tokens ignore_eos "
      "skip_special_tokens "
      // These cannot change the answer.
      "user store metadata service_tier prompt_cache_key prompt_cache_retention safety_identifier";
  GenerateOptions blank;
  for_each_plain_number(blank, [&](const char* name, auto&&...) { (names += ' ') += name; });
  return names;
}

CompletionRequest read_text_request(const Engine& engine, const Json& body, Allowance& allowance) {
  const LoadedModel& model = engine.model;
  if (model.spec().head.kind != HeadKind::next_token)
    refuse_route(engine.name, "does not write text");
  CompletionRequest request = read_shared(body, "prompt echo best_of suffix");
  require_neutral(body["suffix"], {R"("")"});
  require_neutral(body["best_of"], {std::to_string(request.choices)});
  request.echo = body["echo"].bool_or(false);
  request.top_logprobs = whole_within(body["logprobs"], 0, kMaxTopLogprobs);
  if (request.echo && model.spec().encoder)
    body["echo"].reject("an encoder-decoder's text does not go on from its prompt");

  const SamplingFields sampling(model, body, "max_tokens");
  const std::vector<NamedInput> inputs = read_inputs(body, "prompt", model.spec().vocab);
  if (inputs.size() * request.choices > kMaxSequences) {
    throw Fault(413,
                fmt::format("{} prompts with n = {} are more than the limit of {} choices",
                            inputs.size(), request.choices, kMaxSequences),
                "n", "request_too_large");
  }
  const std::optional<Json> schema = read_answer_schema(body["response_format"]);
  const auto grammar = schema ? grammar::compile_schema(*schema) : nullptr;
  if (grammar) allowance.spend(static_cast<double>(grammar->bytes), "response_format");
  Fit fit;
  // An echo of a truncated prompt would have scores at other places than its client counts on.
  if (body["truncate"].bool_or(engine.settings.truncate) && !request.echo) {
    const int limit = engine.input_limit;
    const int room = std::min(sampling.options.max_tokens.value_or(kDefaultTextTokens), limit - 1);
    fit = model.spec().encoder ? Fit{Fit::Keep::start, limit} : Fit{Fit::Keep::end, limit - room};
  }
  for (const NamedInput& named : inputs) {
    Prompt prompt = read_prompt(model, named, engine.input_limit, fit);
    const int read = model.spec().encoder ? 1 : prompt.size();
    GenerationSettings settings = resolve_settings(model.generation_config, sampling.options,
                                                   model.spec().vocab, read, kDefaultTextTokens);
    constrain(settings, model, grammar);
    if (!sampling.options.max_tokens)
      clamp_implied_limit(engine, request, inputs.size(), prompt.size(), settings);
    add_input(request, {std::move(prompt), sampling.complete(settings, read)}, named.param,
              allowance);
  }
  return request;
}

void add_conversation(CompletionRequest& request, const Engine& engine, Conversation conversation,
                      const Json& body, const std::string& limit_name, Allowance& allowance) {
  const LoadedModel& model = engine.model;
  if (engine.chat.get() == nullptr)
    throw Fault(400, engine.chat.error().what(), "model", "unsupported_route");
  const ChatDialect& dialect = engine.chat.require();
  const TextPipeline& tokenizer = model.require_tokenizer().pipeline();
  const SamplingFields sampling(model, body, limit_name);
  const Json variables = body["chat_template_kwargs"];
  if (variables.present()) conversation.variables = variables.dump();
  check_tools(engine, conversation);

  const int limit = engine.input_limit;
  const std::optional<int> wanted = sampling.options.max_tokens;
  ChatPrompt chat = write_chat_prompt(dialect, conversation, limit, wanted.value_or(limit / 4));
  if (conversation.skips_reasoning && chat.reasoning == ChatPrompt::Reasoning::begun) {
    throw Fault(400, fmt::format(R"({} always reasons; leave out the effort "none")", engine.name),
                "reasoning_effort");
  }
  blame(conversation.param, [&] { model.check(chat.ids); });
  const auto size = static_cast<int>(chat.ids.size());
  GenerationSettings settings =
      sampling.complete(dialect.format.settings(sampling.options, size), size);
  if (!wanted) clamp_implied_limit(engine, request, 1, size, settings);
  constrain(settings, model, make_reply_grammar(dialect, conversation, chat.reasoning, tokenizer));
  if (settings.grammar) allowance.spend(static_cast<double>(settings.grammar->bytes), "the schema");
  settings.shown_tokens = set_up_parser(request.reply, dialect, conversation, chat, tokenizer);
  request.is_chat = true;
  request.continues = conversation.continues;
  add_input(request, {{.ids = std::move(chat.ids)}, std::move(settings)}, conversation.param,
            allowance);
}

CompletionRequest read_chat_request(const Engine& engine, const Json& body, Allowance& allowance) {
  CompletionRequest request = read_shared(
      body,
      "messages max_completion_tokens top_logprobs chat_template_kwargs tools tool_choice "
      "parallel_tool_calls modalities prediction verbosity reasoning_effort separate_reasoning "
      "continue_final_message add_generation_prompt");
  require_neutral(body["modalities"], {R"(["text"])"});
  require_neutral(body["verbosity"], {R"("medium")"});
  const int top = body["top_logprobs"].int_or(0, 0, kMaxTopLogprobs);
  if (body["logprobs"].bool_or(false)) request.top_logprobs = top;
  if (top > 0 && !request.top_logprobs) body["top_logprobs"].reject("logprobs is not true");
  const Json limit = body["max_completion_tokens"];
  if (limit.present()) require_neutral(body["max_tokens"], {limit.dump()});

  Conversation conversation = read_conversation(body);
  conversation.truncate = body["truncate"].bool_or(engine.settings.truncate);
  conversation.separates_reasoning |=
      body["separate_reasoning"].bool_or(engine.settings.separate_reasoning);
  add_conversation(request, engine, std::move(conversation), body,
                   limit.present() ? "max_completion_tokens" : "max_tokens", allowance);
  return request;
}

}  // namespace clearhead::serve
