// How a chat model marks its reasoning and its tool calls. Checkpoints do not declare that, so it
// is found from the chat template.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generate/chat_format.h"
#include "serve/chat/conversation.h"

namespace clearhead::serve {

inline constexpr std::string_view kArgumentsMarker = "[ARGS]";
inline constexpr std::string_view kCallIdMarker = "[CALL_ID]";

struct CallSyntax {
  enum class Layout {
    objects,  ///< An opener and {"name": …, "arguments": …} for each call.
    list,     ///< One opener, and a list of those.
    named,    ///< An opener, the name, kArgumentsMarker and the arguments, for each call.
    bare,     ///< Such JSON as the whole reply. An opener is optional.
  };

  Layout layout = Layout::bare;
  std::vector<std::string> openers = {};
  std::string closer = {};
  std::string arguments_key = "arguments";
  bool one_call_per_turn = false;
  size_t id_length = 0;  ///< If not 0, the template takes only ids of that length.

  /// As the model would write them.
  [[nodiscard]] std::string write(const std::vector<ToolCall>& calls) const;
};

struct ReasoningMarkers {
  std::string open;
  std::string close;
};

struct ChatDialect {
  /// Throws if the model cannot chat.
  explicit ChatDialect(const LoadedModel& model);

  ChatFormat format;
  std::optional<ReasoningMarkers> reasoning;
  /// The template's variable for the tools. Empty if it has none, or if its calls cannot be parsed.
  std::string tools_variable;
  CallSyntax calls;
  /// Whether the template writes earlier calls, and their results.
  bool shows_calls = false;
  bool shows_results = false;
};

}  // namespace clearhead::serve
