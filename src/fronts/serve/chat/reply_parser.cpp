#include "serve/chat/reply_parser.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "grammar/matcher.h"

namespace clearhead::serve {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr size_t kNowhere = std::string_view::npos;

std::string_view skip_any(std::string_view text, std::string_view characters = kSpaces) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The size of the object or list that `text` starts with, going by its brackets.
size_t bracketed_size(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    }
    if (c == '{' || c == '[') ++depth;
    if ((c == '}' || c == ']') && --depth == 0) return i + 1;
  }
  return kNowhere;
}

bool fits(const grammar::Grammar& grammar, std::string_view text) {
  grammar::Matcher matcher(grammar);
  auto state = grammar::Matcher::kStart;
  for (const char byte : text) {
    state = matcher.next(state, byte);
    if (state == grammar::Matcher::kDead) return false;
  }
  return matcher.accepts(state);
}

}  // namespace

ReplyParser::ReplyParser(const Setup& setup)
    : setup_(setup),
      stage_(!setup.reasoning            ? Stage::answer
             : setup.reasoning_has_begun ? Stage::reasoning
                                         : Stage::start),
      trims_(stage_ == Stage::reasoning) {}

void ReplyParser::push(std::string_view text, bool last, ReplyParts& parts) {
  held_ += text;
  last_ = last;
  for (bool more = true; more;) {
    if (trims_) held_.erase(0, held_.find_first_not_of(kSpaces));
    if (held_.empty()) return;
    trims_ = false;
    more = stage_ == Stage::start       ? read_start()
           : stage_ == Stage::reasoning ? read_reasoning(parts.reasoning)
                                        : read_answer(parts);
  }
}

bool ReplyParser::read_start() {
  const std::string_view open = setup_.reasoning->open;
  const std::string_view text = skip_any(held_);
  if (!text.starts_with(open)) {
    if (!last_ && open.starts_with(text)) return false;
    stage_ = Stage::answer;
    return true;
  }
  held_.erase(0, held_.size() - text.size() + open.size());
  stage_ = Stage::reasoning;
  trims_ = true;
  return true;
}

const std::string* ReplyParser::release(const std::vector<std::string>& markers,
                                        std::string& into) {
  const std::string* found = nullptr;
  size_t end = 0;
  for (; end < held_.size(); ++end) {
    const std::string_view rest = std::string_view(held_).substr(end);
    const auto marker = std::ranges::find_if(markers, [&](std::string_view each) {
      return rest.starts_with(each) || (!last_ && each.starts_with(rest));
    });
    if (marker == markers.end()) continue;
    if (rest.starts_with(*marker)) found = &*marker;
    break;
  }
  if (found != nullptr || !last_)
    end = std::string_view(held_).substr(0, end).find_last_not_of(kSpaces) + 1;
  into.append(held_, 0, end);
  held_.erase(0, end);
  return found;
}

bool ReplyParser::read_reasoning(std::string& into) {
  const std::vector<std::string> close = {setup_.reasoning->close};
  if (release(close, into) == nullptr) return false;
  held_.erase(0, held_.find(close[0]) + close[0].size());
  stage_ = Stage::answer;
  trims_ = true;
  return true;
}

bool ReplyParser::read_answer(ReplyParts& parts) {
  if (setup_.tools.empty()) {
    parts.content += std::exchange(held_, {});
    return false;
  }
  // Llama puts ; between its calls, and never puts them in a list.
  const std::string_view start = skip_any(held_, has_called_ ? " \t\r\n;" : kSpaces);
  if (start.empty() && !last_) return false;
  const bool is_bare =
      may_be_bare_ && setup_.calls.layout == CallSyntax::Layout::bare &&
      (start.starts_with('{') || (start.starts_with('[') && !setup_.calls.one_call_per_turn));
  size_t after_opener = held_.size() - start.size();
  if (!is_bare) {
    const size_t before = parts.content.size();
    const std::string* opener = release(setup_.calls.openers, parts.content);
    may_be_bare_ &= parts.content.size() == before;
    if (opener == nullptr) return false;
    after_opener = held_.find(*opener) + opener->size();
  }

  std::string_view rest = std::string_view(held_).substr(after_opener);
  const Found found = read_calls(rest, !is_bare, parts.calls);
  if (found == Found::too_little && !last_) return false;
  if (found == Found::calls) {
    held_.erase(0, held_.size() - rest.size());
    trims_ = has_called_ = true;
  } else {
    parts.content.append(held_, 0, after_opener);
    held_.erase(0, after_opener);
    may_be_bare_ = false;
  }
  return true;
}

std::optional<ToolCall> ReplyParser::read_call(const Json& object, std::string_view json,
                                               bool has_opener) const {
  const Json arguments = object["arguments"].otherwise(object["parameters"]);
  const auto tool = setup_.tools.find(object["name"].as_string());
  if (tool == setup_.tools.end()) return std::nullopt;
  // With no arguments, any other member may be one that the model has put in the wrong place.
  if (!arguments.present() && (!has_opener || object.size() > 1)) return std::nullopt;
  std::string text = arguments.is_string() ? arguments.as_string()
                     : arguments.present() ? ""
                                           : "{}";
  if (arguments.is_object()) {  // As written, since parsing would round a long number.
    const std::string_view rest = skip_any(json.substr(arguments.offset()));
    text = rest.substr(0, bracketed_size(rest));
  }
  if (!Json::parse(text, "").is_object() || (tool->second && !fits(*tool->second, text)))
    return std::nullopt;
  return ToolCall{"", tool->first, std::move(text)};
}

ReplyParser::Found ReplyParser::read_calls(std::string_view& text, bool has_opener,
                                           std::vector<ToolCall>& calls) const {
  std::optional<std::string_view> name;
  if (setup_.calls.layout == CallSyntax::Layout::named) {
    const size_t marker = text.find(kArgumentsMarker);
    if (marker == kNowhere) return Found::too_little;
    name = trim(text.substr(0, std::min(marker, text.find(kCallIdMarker))));
    text.remove_prefix(marker + kArgumentsMarker.size());
  }
  text = skip_any(text);
  if (!text.empty() && text[0] != '{' && text[0] != '[') return Found::text;
  const size_t size = bracketed_size(text);
  if (size == kNowhere) return Found::too_little;
  std::string json(text.substr(0, size));
  if (name) json = fmt::format(R"({{"name": {}, "arguments": {}}})", json_string(*name), json);

  const std::string_view closer = setup_.calls.closer;
  text = skip_any(text.substr(size));
  if (!last_ && closer.starts_with(text) && text != closer) return Found::too_little;
  if (text.starts_with(closer)) text.remove_prefix(closer.size());

  std::vector<ToolCall> found;
  try {
    const Json parsed = Json::parse_in_order(json, "");
    for (const Json& object : parsed.is_array() ? parsed.items() : std::vector{parsed}) {
      std::optional<ToolCall> call = read_call(object, json, has_opener);
      if (!call) return Found::text;
      found.push_back(std::move(*call));
    }
  } catch (const Error&) {
    return Found::text;
  }
  calls.insert(calls.end(), found.begin(), found.end());
  return found.empty() ? Found::text : Found::calls;
}

}  // namespace clearhead::serve
