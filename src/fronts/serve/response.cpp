// The answer of /v1/responses, whole or as events.
#include "serve/generation_call.h"
#include "serve/response_request.h"

namespace clearhead::serve {
namespace {

/// One entry of a response's `output`.
struct OutputItem {
  enum class Kind { reasoning, message, call };

  Kind kind;
  std::string id;
  std::string text = {};  ///< For a call, its arguments.
  std::string name = {};
  std::string call_id = {};
  const char* status = "in_progress";

  /// The start of the names of the events about its text.
  [[nodiscard]] std::string text_event() const {
    return kind == Kind::reasoning ? "reasoning_text"
           : kind == Kind::message ? "output_text"
                                   : "function_call_arguments";
  }

  void write_part(JsonWriter& json) const {
    json.open('{');
    json.field("type", text_event());
    json.field("text", text);
    if (kind == Kind::message) json.key("annotations").literal("[]");
    json.close('}');
  }

  void write(JsonWriter& json) const {
    json.open('{');
    json.field("id", id);
    json.field("status", status);
    if (kind == Kind::call) {
      json.field("type", "function_call");
      json.field("call_id", call_id);
      json.field("name", name);
      json.field("arguments", text);
    } else {
      json.field("type", kind == Kind::message ? "message" : "reasoning");
      kind == Kind::message ? json.field("role", "assistant") : json.key("summary").literal("[]");
      json.key("content").open('[');
      if (status != std::string_view("in_progress")) write_part(json);
      json.close(']');
    }
    json.close('}');
  }
};

class Response final : public GenerationCall {
 public:
  Response(Engine& engine, const Json& body, Allowance& allowance)
      : GenerationCall(engine, read_response_request(engine, body, allowance), body, allowance) {
    for (const auto& [name, usual] : {std::pair("instructions", "null"),
                                      {"max_output_tokens", "null"},
                                      {"metadata", "{}"},
                                      {"parallel_tool_calls", "true"},
                                      {"temperature", "null"},
                                      {"text", R"({"format":{"type":"text"}})"},
                                      {"tool_choice", R"("auto")"},
                                      {"tools", "[]"},
                                      {"top_p", "null"}}) {
      repeated_.emplace_back(name, body[name].present() ? body[name].dump() : usual);
      allowance.spend(static_cast<double>(repeated_.back().second.size()), name);
    }
  }

  void take(Report&& report, const Output& output) override {
    const ReplyParts parts = std::exchange(receive(std::move(report)).unsent, {});
    begin(output);
    if (!parts.reasoning.empty()) add_text(output, Kind::reasoning, parts.reasoning);
    if (!parts.content.empty()) add_text(output, Kind::message, parts.content);
    for (const ToolCall& call : parts.calls) {
      open_item(output, {Kind::call, fresh_id("fc"), "", call.name, fresh_id("call")});
      add_text(output, Kind::call, call.arguments);
      close_item(output, "completed");
    }
  }

  void finish(const Output& output) override {
    const bool is_cut = choices_[0].task.result().finish_reason == FinishReason::length;
    status_ = is_cut ? "incomplete" : "completed";
    if (items_.empty()) open_item(output, {Kind::message, fresh_id("msg")});
    close_item(output, status_);
    if (request_.stream) {
      send_response(output, status_);
    } else {
      JsonWriter json(output);
      write_fields(json);
      json.finish();
    }
    engine_.metrics.count_tokens(prompt_tokens(), generated_tokens());
  }

 private:
  using Kind = OutputItem::Kind;

  void send(const Output& output, const std::string& name, FunctionRef<void(JsonWriter&)> write) {
    if (!request_.stream) return;
    send_event(output, "event: response." + name + "\n", [&](JsonWriter& json) {
      json.field("type", "response." + name);
      json.field("sequence_number", events_++);
      write(json);
    });
  }

  void send_response(const Output& output, const std::string& name) {
    send(output, name, [&](JsonWriter& json) {
      json.key("response").open('{');
      write_fields(json);
      json.close('}');
    });
  }

  void send_item(const Output& output, const std::string& name) {
    send(output, name, [&](JsonWriter& json) {
      json.field("output_index", items_.size() - 1);
      items_.back().write(json.key("item"));
    });
  }

  /// About the last item's text. Without a `key`, the event has its whole part.
  void send_part(const Output& output, const std::string& name, const char* key = nullptr,
                 std::string_view text = "") {
    const OutputItem& item = items_.back();
    if (key == nullptr && item.kind == Kind::call) return;
    send(output, name, [&](JsonWriter& json) {
      json.field("item_id", item.id);
      json.field("output_index", items_.size() - 1);
      item.kind == Kind::call ? json.field("name", item.name) : json.field("content_index", 0);
      if (key == nullptr) return item.write_part(json.key("part"));
      json.field(key, text);
      if (item.kind == Kind::message) json.key("logprobs").literal("[]");
    });
  }

  void begin(const Output& output) {
    if (events_ > 0) return;
    send_response(output, "created");
    send_response(output, "in_progress");
  }

  void open_item(const Output& output, OutputItem item) {
    close_item(output, "completed");
    items_.push_back(std::move(item));
    is_open_ = true;
    send_item(output, "output_item.added");
    send_part(output, "content_part.added");
  }

  void add_text(const Output& output, Kind kind, const std::string& text) {
    if (!is_open_ || items_.back().kind != kind)
      open_item(output, {kind, fresh_id(kind == Kind::message ? "msg" : "rs")});
    items_.back().text += text;
    send_part(output, items_.back().text_event() + ".delta", "delta", text);
  }

  void close_item(const Output& output, const char* status) {
    if (!std::exchange(is_open_, false)) return;
    OutputItem& item = items_.back();
    item.status = status;
    send_part(output, item.text_event() + ".done", item.kind == Kind::call ? "arguments" : "text",
              item.text);
    send_part(output, "content_part.done");
    send_item(output, "output_item.done");
  }

  void write_fields(JsonWriter& json) const {
    json.field("id", id_);
    json.field("object", "response");
    json.field("created_at", created_);
    json.field("model", engine_.name);
    json.field("status", status_);
    json.key("error").null();
    const std::string_view status = status_;
    json.key("incomplete_details")
        .literal(status == "incomplete" ? R"({"reason":"max_output_tokens"})" : "null");
    json.key("output").list(items_, [&](const OutputItem& item) { item.write(json); });
    for (const auto& [name, value] : repeated_) json.key(name).literal(value);
    json.field("store", false);
    json.key("usage");
    status == "in_progress" ? json.null() : write_usage(json);
  }

  void write_usage(JsonWriter& json) const {
    size_t reasoning = 0;
    if (items_[0].kind == Kind::reasoning)
      reasoning = engine_.model.require_tokenizer().pipeline().encode(items_[0].text).size();
    json.open('{');
    json.field("input_tokens", prompt_tokens());
    json.key("input_tokens_details").open('{');
    json.field("cached_tokens", cached_tokens_);
    json.close('}');
    json.field("output_tokens", generated_tokens());
    json.key("output_tokens_details").open('{');
    json.field("reasoning_tokens", std::min(reasoning, generated_tokens()));
    json.close('}');
    json.field("total_tokens", prompt_tokens() + generated_tokens());
    json.close('}');
  }

  const std::string id_ = fresh_id("resp");
  std::vector<std::pair<const char*, std::string>> repeated_;  // Fields of the request, as JSON.
  const char* status_ = "in_progress";
  std::vector<OutputItem> items_;
  bool is_open_ = false;  // The last of them is.
  int events_ = 0;
};

}  // namespace

std::unique_ptr<Call> read_response(Engine& engine, const Json& body, Allowance& allowance) {
  return std::make_unique<Response>(engine, body, allowance);
}

}  // namespace clearhead::serve
