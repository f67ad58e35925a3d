#include "train/assistant_mask.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "generate/turn.h"

namespace clearhead {
namespace {

using Span = ChatTemplate::Spans::value_type;  // Of bytes.
constexpr std::string_view kMark = "CLEARHEAD_TURN_HERE";

size_t shared_start(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

size_t shared_end(std::string_view a, std::string_view b) {
  return std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
}

class RenderedConversation {
 public:
  RenderedConversation(const ChatRenderer& chat, const Json& messages, const Json& tools,
                       const std::vector<int>& end_tokens)
      : chat_(chat),
        with_tools_(tools.truthy()),
        variables_(chat.variables(with_tools_ ? R"({"tools":)" + tools.dump() + "}" : "")) {
    for (const Json& message : messages.items()) read(message);
    if (std::ranges::count(is_learned_, true) == 0)
      fail(ErrorKind::bad_file,
           "the conversation has no assistant turn to learn from; add one, or remove it");
    text_ = chat.render(objects_, variables_, false, with_tools_, &marked_);
    tokens = chat.encode_text(text_);
    for (const EncodedToken& token : tokens) {
      if (token.text >= 0 && std::ranges::count(end_tokens, token.id) > 0)
        endings_.emplace_back(token.bytes.begin, token.bytes.end);
    }
    if (with_tools_ && chat.render(objects_, chat.variables(""), false) == text_) refuse_tools();
  }

  [[nodiscard]] ChatTemplate::Spans learned_spans() const {
    const auto replies = std::ranges::count(turns_, "assistant", &Turn::role);
    if (!marked_.empty() && std::ssize(marked_) != replies) {
      if (std::ranges::count(is_learned_, true) != replies)
        fail(ErrorKind::unsupported,
             "the chat template does not mark each assistant turn once, so none can have a weight "
             "of 0");
      for (const Turn& turn : turns_) (void)end_of_calls(turn, {0, text_.size()});
      return marked_;
    }
    ChatTemplate::Spans spans;
    for (size_t i = 0, reply = 0; i < turns_.size();
         reply += turns_[i++].role == "assistant" ? 1 : 0) {
      if (!is_learned_[i]) continue;
      (void)end_of_calls(turns_[i],
                         spans.emplace_back(marked_.empty() ? find_turn(i) : marked_[reply]));
    }
    return spans;
  }

  Encoding tokens;

 private:
  void read(const Json& message) {
    const Turn& turn = turns_.emplace_back(read_turn(message));
    if (turn.calls.empty() && !message["content"].present()) (void)message["content"].as_string();
    message.for_each_member([&](const std::string& key, const Json& value) {
      if (value.truthy() && key != "weight" &&
          std::ranges::count(split(kTurnKeys, ' '), key) == 0 && chat_.mentions(key))
        value.reject("the chat template may use that key, but is not given it; remove it",
                     ErrorKind::unsupported);
    });
    is_learned_.push_back(turn.role == "assistant" && message["weight"].int_or(1, 0, 1) == 1);
    objects_.push_back(turn_json(turn));
  }

  [[noreturn]] static void refuse_tools() {
    fail(ErrorKind::unsupported,
         "the chat template leaves out tools or their calls; write them in the messages' text, or "
         "choose another model");
  }

  /// Where the name of the turn's last call ends, within those bytes.
  [[nodiscard]] size_t end_of_calls(const Turn& turn, Span within) const {
    size_t at = within.first;
    for (const ToolCall& call : turn.calls) {
      at = text_.find(call.name, at);
      if (at >= within.second) refuse_tools();
      at += call.name.size();
    }
    return at;
  }

  [[nodiscard]] std::string render_start(std::vector<std::string> objects, size_t count,
                                         bool opens_reply) const {
    objects.resize(count);
    return chat_.render(objects, variables_, opens_reply, with_tools_);
  }

  /// A turn may start with text of the template's, as an empty <think> block. The model writes all
  /// that follows its prompt, so the turn starts there.
  [[nodiscard]] size_t after_prompt(size_t turn, size_t body) const {
    const std::string prompt = render_start(objects_, turn, true);
    const std::string opening =
        prompt.substr(shared_start(prompt, render_start(objects_, turn, false)));
    const size_t at = std::string_view(text_).substr(0, body).rfind(opening);
    if (at == std::string::npos) return body;
    const size_t begin = at + opening.size();
    const auto is_between = [&](Span end) { return begin <= end.first && end.second <= body; };
    return std::ranges::any_of(endings_, is_between) ? body : begin;
  }

  /// Most templates mark no turns, and some write a message differently once others follow it. So
  /// the turn is replaced by a mark, and lies where the whole text then differs.
  [[nodiscard]] Span find_turn(size_t turn) const {
    if (turn == 0)
      fail(ErrorKind::bad_file,
           "the assistant speaks first, with no prompt; put a message before that");
    std::vector<std::string> objects = objects_;
    objects[turn] = turn_json({"assistant", std::string(kMark)});
    const std::string whole = render_start(objects, objects.size(), false);
    const std::string start = render_start(objects, turn + 1, false);
    const size_t mark = whole.find(kMark);
    if (mark == std::string::npos || mark != whole.rfind(kMark) ||
        start.find(kMark) == std::string::npos)
      refuse_turn(turn);
    const size_t body = shared_start(text_, whole.substr(0, mark));
    const size_t body_end =
        text_.size() - shared_end(text_.substr(body), whole.substr(mark + kMark.size()));
    const size_t begin = after_prompt(turn, body);

    std::string_view said = turns_[turn].content;
    if (const size_t at = said.rfind("</think>"); at != std::string::npos)
      said.remove_prefix(at + 8);
    said = turns_[turn].calls.empty() ? trim(said) : "";  // Some templates drop a call's text.
    const size_t said_at = text_.find(said, begin);
    if (said_at > body_end) refuse_turn(turn);
    const size_t last =
        std::max(said_at + said.size(), end_of_calls(turns_[turn], {begin, body_end}));

    // It runs through its end token or, without one, through what closes a last turn.
    const std::string closing = start.substr(start.find(kMark) + kMark.size());
    const size_t end = body_end + shared_start(closing, std::string_view(text_).substr(body_end));
    const auto ending = std::ranges::lower_bound(endings_, last, {}, &Span::first);
    return {begin, ending != endings_.end() && ending->first < end ? ending->second : end};
  }

  [[noreturn]] static void refuse_turn(size_t turn) {
    fail(ErrorKind::unsupported,
         "the assistant's turn at message {} cannot be found in what the chat template writes; "
         "put {{% generation %}} and {{% endgeneration %}} around such turns in the template",
         turn + 1);
  }

  const ChatRenderer& chat_;
  bool with_tools_;
  std::string variables_;
  std::vector<Turn> turns_;
  std::vector<bool> is_learned_;
  std::vector<std::string> objects_;  // The turns, as JSON.
  std::string text_;
  ChatTemplate::Spans marked_;
  ChatTemplate::Spans endings_;  // Each end token.
};

}  // namespace

MaskedConversation mask_conversation(const ChatRenderer& chat, const Json& messages,
                                     const Json& tools, const std::vector<int>& end_tokens) {
  const RenderedConversation rendered(chat, messages, tools, end_tokens);
  const ChatTemplate::Spans spans = rendered.learned_spans();
  MaskedConversation result{rendered.tokens, {}};
  for (const EncodedToken& token : rendered.tokens) {
    const auto overlaps = [&](Span span) {
      return token.bytes.begin < span.second && span.first < token.bytes.end;
    };
    result.mask.push_back(token.text >= 0 && std::ranges::any_of(spans, overlaps));
  }
  return result;
}

}  // namespace clearhead
