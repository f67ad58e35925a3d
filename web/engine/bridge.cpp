// The engine's one entry point for JavaScript: a named call, with JSON in and JSON out. Each worker
// has its own engine, and so one model.
#include <new>

#include "api/json_fields.h"
#include "api/token_json.h"
#include "base/error.h"
#include "options.h"
#include "view/viewer.h"

// In imports.js.
extern "C" bool is_cancelled();
extern "C" void emit_text(const char* json);

namespace clearhead::web {
namespace {

/// Not an Error, so that nothing on the way takes it for an answer.
struct Cancelled {};

void heartbeat() {
  if (is_cancelled()) throw Cancelled();
}

std::optional<Model> the_model;
std::optional<viewer::Viewer> the_viewer;

/// The text, and the second one if the options have a `pair`.
Input read_text(const Json& request) {
  const Json pair = request["options"]["pair"];
  if (pair.present()) return Input::pair(request["text"].as_string(), pair.as_string());
  return read_input(request["text"]);
}

void generate(const Model& model, const Json& request, ResultWriter& result) {
  auto options = read_options<GenerateOptions>(request["options"]);
  if (request["streams"].bool_or(false)) {
    options.on_text = [](std::string_view text) {
      if (!text.empty()) emit_text(json_string(text).c_str());
      return true;
    };
  }
  result.fields(model.generate(read_text(request), options));
}

void embed(const Model& model, const Json& request, JsonWriter& json) {
  const auto options = read_options<EmbedOptions>(request["options"]);
  std::vector<Input> texts;
  for (const Json& text : request["texts"].items()) texts.push_back(read_input(text));
  const Embeddings result = model.embed(texts, options);
  size_t row = 0;
  const auto write_next = [&](const auto& /*each*/) { json.slice(result.vectors, row++); };
  if (options.tokens) {
    json.key("embeddings").list(result.tokens, [&](const auto& tokens) {
      json.list(tokens, write_next);
    });
    json.field("tokens", result.tokens);
  } else {
    json.key("embeddings").list(texts, write_next);
  }
  json.field("cut", result.cut);
  json.field("limit", result.limit);
}

void call_model(const Model& model, std::string_view name, const Json& request, JsonWriter& json) {
  const Json options = request["options"];
  ResultWriter result(json, {"by_layer", "mean", "sinks"});
  if (name == "tokenize") {
    refuse_unknown(options, "special");
    return TokenListing(model.tokenizer(), read_text(request), options["special"].bool_or(true))
        .write(json);
  }
  if (name == "attend")
    return result.fields(
        model.attend(read_text(request), read_options<AttendOptions>(options, "pair")));
  if (name == "predict")
    return result.fields(model.predict(read_text(request), read_options<PredictOptions>(options)));
  if (name == "generate") return generate(model, request, result);
  if (name == "embed") return embed(model, request, json);
  fail(ErrorKind::invalid_argument, "the engine has no call named {}", quote(name));
}

void call_loader(std::string_view name, const Json& request, JsonWriter& json) {
  auto options = read_options<LoadOptions>(request["options"]);
  options.heartbeat = heartbeat;
  const std::string& folder = request["folder"].as_string();
  ResultWriter result(json);
  if (name == "info") return result.fields(info(folder, options));
  if (name == "pull") return result.fields(pull(folder, options));
  const Model& model = the_model.emplace(load(folder, options));
  result.fields(model.runtime());
  json.key("config");
  result.value(model.config());
}

std::string dispatch(std::string_view name, const Json& request) {
  if (name == "about" || name == "ask") {
    if (!the_viewer) the_viewer.emplace(the_model.value(), std::nullopt, ViewOptions());
    if (name == "about") return the_viewer->about();
    return the_viewer->answer(request["name"].as_string(), request["question"].as_string(), {});
  }
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  if (request["folder"].present()) {
    call_loader(name, request, json);
  } else {
    call_model(the_model.value(), name, request, json);
  }
  json.finish();
  return text;
}

std::string failure(std::string_view kind, std::string_view message) {
  const auto as_property = [](std::string_view option, std::string_view value) {
    const bool plain = value == "true" || value == "false" || parse_number(value);
    if (value.empty()) return std::optional(fmt::format("`{}`", option));
    return std::optional(
        fmt::format("`{}: {}`", option, plain ? std::string(value) : quote(value)));
  };
  return fmt::format(R"({{"failure":{{"kind":"{}","message":{}}}}})", kind,
                     json_string(spell_options(message, as_property)));
}

std::string answer(std::string_view name, std::string_view request) {
  try {
    return dispatch(name, Json::parse(request, "the call"));
  } catch (const JsonError& error) {
    const bool is_callers = std::string_view(error.what()).starts_with("the call");
    return failure(name_of(is_callers ? ErrorKind::invalid_argument : error.kind()), error.what());
  } catch (const Error& error) {
    return failure(name_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return failure("too_large", "the tab ran out of memory; use a shorter text or a smaller model");
  } catch (const Cancelled&) {
    return failure("cancelled", "the call was cancelled");
  }
}

}  // namespace
}  // namespace clearhead::web

/// The answer lasts until the next call.
extern "C" const char* clearhead_call(const char* name, const char* request) {
  static std::string text;
  std::string().swap(text);  // The last answer may be large, so it goes first.
  text = clearhead::web::answer(name, request);
  return text.c_str();
}
