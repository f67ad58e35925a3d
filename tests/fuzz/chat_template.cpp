// The input is a template, which is rendered with a fixed conversation.
#include "jinja/chat_template.h"

#include <cstdint>
#include <cstdlib>

#include "base/utf8.h"
#include "clearhead/error.hpp"

constexpr std::string_view kConversation = R"({
"messages": [
{"role": "system", "content": " Be brief.\n"},
{"role": "user", "content": "Café 語🎉?"},
{"role": "assistant", "content": "<think>a</think>b", "tool_calls": [
{"function": {"name": "add", "arguments": {"b": 1, "a": [2.5, null]}}}]},
{"role": "tool", "content": "3"}],
"tools": [{"function": {"name": "add", "parameters": {"properties": {"a": {"type": "array"}}}}}],
"add_generation_prompt": true, "bos_token": "<s>", "eos_token": "</s>"})";

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  try {
    const ChatTemplate chat({reinterpret_cast<const char*>(data), size}, "chat_template.jinja");
    const std::string text = chat.render(kConversation);
    if (valid_utf8_prefix(text) != text.size()) std::abort();
  } catch (const Error&) {
  }
  return 0;
}
