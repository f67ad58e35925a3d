#include "serve/chat/chat_prompt.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

/// For a model whose template knows no tools.
std::string describe_tools(const Conversation& conversation) {
  std::string text = "\n\nThese functions are available:\n";
  for (size_t i = 0; i < conversation.tools.size(); ++i) {
    if (conversation.choice == Conversation::Choice::named && i != conversation.named) continue;
    text += Json::parse_in_order(conversation.tools[i].definition, "")["function"].dump() + "\n";
  }
  return text + R"(Reply with a call, as {"name": ..., "arguments": {...}}.)";
}

/// Rewrites what the template would drop in silence.
std::vector<Turn> adapt_turns(const ChatDialect& dialect, const Conversation& conversation,
                              size_t first_kept) {
  std::vector<Turn> turns;
  bool after_result = false;
  for (size_t i = 0; i < conversation.turns.size(); ++i) {
    if (i < first_kept && conversation.turns[i].role != "system") continue;
    Turn turn = conversation.turns[i];
    if (!turn.calls.empty() && !dialect.shows_calls) {
      turn.content += (turn.content.empty() ? "" : "\n") + dialect.calls.write(turn.calls);
      turn.calls.clear();
    }
    for (; dialect.calls.one_call_per_turn && turn.calls.size() > 1;
         turn.calls.erase(turn.calls.begin()))
      turns.push_back({.role = "assistant", .calls = {turn.calls[0]}});
    const bool is_result = turn.role == "tool" && !dialect.shows_results;
    if (is_result) turn = {"user", "The function returned: " + turn.content};
    // Many templates insist that the user and the assistant alternate.
    if (std::exchange(after_result, is_result) && turn.role == "user") {
      turns.back().content += "\n" + turn.content;
    } else {
      turns.push_back(std::move(turn));
    }
  }
  if (dialect.tools_variable.empty() && !conversation.tools.empty()) {
    if (turns.back().role != "user") turns.push_back({"user"});
    turns.back().content += describe_tools(conversation);
  }
  if (conversation.continues) turns.back().content += ChatFormat::kGoesOn;
  return turns;
}

class PromptWriter {
 public:
  PromptWriter(const ChatDialect& dialect, const Conversation& conversation, int limit)
      : dialect_(dialect),
        conversation_(conversation),
        limit_(limit),
        with_tools_(!conversation.tools.empty() && !dialect.tools_variable.empty()) {
    blame("chat_template_kwargs",
          [&] { variables_ = dialect.format.variables(conversation.variables); });
    if (conversation.skips_reasoning) variables_ += R"("enable_thinking":false,)";
    if (!with_tools_) return;
    std::vector<std::string> tools;
    tools.reserve(conversation.tools.size());
    for (const Tool& tool : conversation.tools) tools.push_back(tool.definition);
    variables_ += fmt::format(R"("{}":[{}],)", dialect.tools_variable, join(tools, ","));
  }

  /// With the system messages, and the other turns from `first_kept` on.
  [[nodiscard]] ChatPrompt write(size_t first_kept) const {
    constexpr std::string_view kAdvice =
        R"(; "truncate": true drops the oldest turns, as does a server started with --truncate)";
    const std::string_view advice = conversation_.truncate ? "" : kAdvice;
    std::vector<std::string> messages;
    size_t bytes = variables_.size();
    for (const Turn& turn : adapt_turns(dialect_, conversation_, first_kept))
      bytes += messages.emplace_back(turn_json(turn, dialect_.calls.id_length)).size();
    require_bytes(conversation_.param, bytes, limit_, advice);
    ChatPrompt prompt;
    blame(conversation_.param, [&] {
      std::string text =
          dialect_.format.render(messages, variables_, !conversation_.continues, with_tools_);
      if (conversation_.continues) text = ChatFormat::cut_at_mark(text);
      prompt = {dialect_.format.tokenize(text), reasoning_after(text)};
    });
    require_length(conversation_.param, prompt.ids.size(), limit_, advice);
    return prompt;
  }

  [[nodiscard]] bool fits(size_t first_kept, int reply_tokens) const {
    try {
      return std::ssize(write(first_kept).ids) <= limit_ - reply_tokens;
    } catch (const Fault& fault) {
      if (fault.code != "context_length_exceeded") throw;
      return false;
    }
  }

 private:
  [[nodiscard]] ChatPrompt::Reasoning reasoning_after(std::string_view prompt) const {
    using Reasoning = ChatPrompt::Reasoning;
    if (!dialect_.reasoning) return Reasoning::over;
    const auto& [open, close] = *dialect_.reasoning;
    if (conversation_.continues) {
      const std::string_view said = conversation_.turns.back().content;
      const bool is_open = trim(said).starts_with(open) && said.find(close) == std::string::npos;
      return is_open ? Reasoning::begun : Reasoning::over;
    }
    if (trim(prompt).ends_with(open)) return Reasoning::begun;
    return trim(prompt).ends_with(close) ? Reasoning::over : Reasoning::ahead;
  }

  const ChatDialect& dialect_;
  const Conversation& conversation_;
  int limit_;
  bool with_tools_;
  std::string variables_;
};

}  // namespace

ChatPrompt write_chat_prompt(const ChatDialect& dialect, const Conversation& conversation,
                             int limit, int reply_tokens) {
  const PromptWriter writer(dialect, conversation, limit);
  if (!conversation.truncate || writer.fits(0, reply_tokens)) return writer.write(0);
  // Turns are dropped up to a user's, so that no call is parted from its result.
  std::vector<size_t> starts = {0};
  for (size_t i = 1; i < conversation.turns.size(); ++i) {
    if (conversation.turns[i].role == "user") starts.push_back(i);
  }
  const auto is_too_long = [&](size_t first) { return !writer.fits(first, reply_tokens); };
  return writer.write(*std::partition_point(starts.begin(), starts.end() - 1, is_too_long));
}

}  // namespace clearhead::serve
