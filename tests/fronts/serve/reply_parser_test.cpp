#include "serve/chat/reply_parser.h"

#include <gtest/gtest.h>

namespace clearhead::serve {
namespace {

using Layout = CallSyntax::Layout;

/// The parts, with | between them. They must be the same for pieces of any size.
std::string parse_reply(const CallSyntax& syntax, std::string_view text) {
  const ReplyParser::Setup setup{
      ReasoningMarkers{"<think>", "</think>"}, false, syntax, {{"f", nullptr}, {"g", nullptr}}};
  std::string first;
  for (size_t size = 1; size <= text.size(); ++size) {
    ReplyParser parser(setup);
    ReplyParts parts;
    for (size_t at = 0; at < text.size(); at += size)
      parser.push(text.substr(at, size), false, parts);
    parser.push("", true, parts);
    std::string all = parts.reasoning + "|" + parts.content;
    for (const ToolCall& call : parts.calls) all += "|" + call.name + call.arguments;
    if (size == 1) first = all;
    EXPECT_EQ(all, first) << "in pieces of " << size;
  }
  return first;
}

TEST(ReplyParsing, TaggedCalls) {
  const CallSyntax hermes{Layout::objects, {"<tool_call>"}, "</tool_call>"};
  const std::string f =
      "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"z\": \"}</tool_call>\", \"a\": "
      "1}}\n</tool_call>";
  const std::string g = R"(<tool_call>{"arguments": "{\"b\": 2}", "name": "g"})";
  EXPECT_EQ(parse_reply(hermes, "<think>\nSay <tool_call>.\n</think>\n\nOn it.\n" + f + "\n" + g),
            R"(Say <tool_call>.|On it.|f{"z": "}</tool_call>", "a": 1}|g{"b": 2})");
  EXPECT_EQ(parse_reply(hermes, "<think>cut <off </thi"), "cut <off </thi|");
  for (const std::string text :
       {" a < b <think> <tool_ ", "See <tool_call> tags.\n", R"({"name": "f", "arguments": {}})",
        R"(<tool_call>{"name": "f", "city": "x"}</tool_call>)",
        R"(<tool_call>{"name": "f", "arguments": [1]}</tool_call>)", "<tool_call>[]"}) {
    EXPECT_EQ(parse_reply(hermes, text), "|" + text);
  }
}

TEST(ReplyParsing, BareCalls) {
  const CallSyntax llama{Layout::bare, {"<|python_tag|>"}};
  EXPECT_EQ(
      parse_reply(
          llama,
          R"( {"name": "f", "parameters": {}}; {"name": "g", "parameters": {"a": 98765432109876543211}})"),
      R"(||f{}|g{"a": 98765432109876543211})");
  for (const std::string text :
       {R"({"name": "f"})", R"([1] As {"name": "f", "parameters": {}})", "; {"})
    EXPECT_EQ(parse_reply(llama, text), "|" + text);
}

TEST(ReplyParsing, NamedCalls) {
  const CallSyntax mistral{Layout::named, {"[TOOL_CALLS]"}};
  EXPECT_EQ(
      parse_reply(mistral, R"(So.[TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]g[CALL_ID]x1[ARGS]{})"),
      R"(|So.|f{"a": 1}|g{})");
  EXPECT_EQ(parse_reply(mistral, "[TOOL_CALLS]f{}"), "|[TOOL_CALLS]f{}");
}

}  // namespace
}  // namespace clearhead::serve
