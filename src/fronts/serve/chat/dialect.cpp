#include "serve/chat/dialect.h"

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead::serve {
namespace {

using Layout = CallSyntax::Layout;

std::optional<CallSyntax> find_call_syntax(const ChatFormat& format) {
  constexpr size_t kMistralId = 9;
  if (format.mentions("<function=") || format.mentions("<arg_key>")) return std::nullopt;  // XML
  // Granite 3.1 writes another opener than its template asks for.
  if (format.mentions("<|tool_call|>"))
    return CallSyntax{Layout::list, {"<|tool_call|>", "<tool_call>"}};
  if (format.mentions("<tool_call>"))  // Hermes, Qwen, SmolLM3 and Granite 4
    return CallSyntax{Layout::objects, {"<tool_call>"}, "</tool_call>"};
  if (format.mentions("[TOOL_CALLS]")) {  // Mistral
    return CallSyntax{.layout = format.mentions(kArgumentsMarker) ? Layout::named : Layout::list,
                      .openers = {"[TOOL_CALLS]"},
                      .id_length = kMistralId};
  }
  if (format.mentions("ipython"))  // Llama 3
    return CallSyntax{Layout::bare, {"<|python_tag|>"}, "", "parameters", true};
  return std::nullopt;
}

std::optional<ReasoningMarkers> find_reasoning_markers(const ChatFormat& format,
                                                       const TextPipeline& tokenizer) {
  for (const ReasoningMarkers& markers :
       {ReasoningMarkers{"<think>", "</think>"}, ReasoningMarkers{"[THINK]", "[/THINK]"}}) {
    if (format.mentions(markers.open) || format.mentions(markers.close) ||
        tokenizer.find(markers.close))
      return markers;
  }
  return std::nullopt;
}

/// A conversation with one tool. Empty if the template refuses it.
std::string render_probe(const ChatFormat& format, std::string_view variable, bool with_call) {
  std::vector<std::string> messages = {R"({"role": "user", "content": "a"})"};
  if (with_call) {
    messages.emplace_back(R"({"role": "assistant", "content": "", "tool_calls": [{"id": "123456789",
        "type": "function", "function": {"name": "probe_tool", "arguments": {"a": "probe_argument"}}}]})");
    messages.emplace_back(
        R"({"role": "tool", "content": "probe_result", "tool_call_id": "123456789"})");
  }
  const std::string tools = R"([{"type": "function", "function": {"name": "probe_tool",
      "description": "a", "parameters": {"type": "object", "required": ["a"],
      "properties": {"a": {"type": "string", "description": "a"}}}}}])";
  try {
    const std::string variables = format.variables(fmt::format(R"({{"{}": {}}})", variable, tools));
    return format.render(messages, variables, true, true);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

std::string CallSyntax::write(const std::vector<ToolCall>& calls) const {
  std::vector<std::string> parts;
  for (const ToolCall& call : calls) {
    const std::string object = fmt::format(R"({{"name": {}, "{}": {}}})", json_string(call.name),
                                           arguments_key, call.arguments);
    parts.push_back(
        layout == Layout::objects ? fmt::format("{}\n{}\n{}", openers[0], object, closer)
        : layout == Layout::named
            ? fmt::format("{}{}{}{}", openers[0], call.name, kArgumentsMarker, call.arguments)
            : object);
  }
  if (layout == Layout::list) return fmt::format("{}[{}]", openers[0], join(parts, ", "));
  return join(parts, "\n");
}

ChatDialect::ChatDialect(const LoadedModel& model)
    : format(model),
      reasoning(find_reasoning_markers(format, model.require_tokenizer().pipeline())) {
  const std::optional<CallSyntax> syntax = find_call_syntax(format);
  if (!syntax) return;
  for (const char* variable : {"tools", "xml_tools"}) {
    if (render_probe(format, variable, false).find("probe_tool") == std::string::npos) continue;
    const std::string history = render_probe(format, variable, true);
    tools_variable = variable;
    calls = *syntax;
    shows_calls = history.find("probe_argument") != std::string::npos;
    shows_results = history.find("probe_result") != std::string::npos;
    return;
  }
}

}  // namespace clearhead::serve
