#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grammar/grammar.h"
#include "serve/chat/dialect.h"

namespace clearhead::serve {

struct ReplyParts {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;  ///< They have no ids.

  [[nodiscard]] bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
};

/// Sorts a reply into its parts as it is written. It holds back whatever may yet be a marker or a
/// call, so the parts are the same however the text is cut. A malformed call stays text.
class ReplyParser {
 public:
  /// With neither reasoning markers nor tools, all is content.
  struct Setup {
    std::optional<ReasoningMarkers> reasoning = {};
    bool reasoning_has_begun = false;
    CallSyntax calls = {};
    /// By name. One with a grammar is called only by arguments that fit it.
    std::map<std::string, std::shared_ptr<const grammar::Grammar>> tools = {};
  };

  explicit ReplyParser(const Setup& setup);

  /// Adds what has become certain to `parts`. With `last`, that is all the rest.
  void push(std::string_view text, bool last, ReplyParts& parts);

 private:
  enum class Stage { start, reasoning, answer };
  enum class Found { calls, text, too_little };

  /// Each returns whether there may be more to read.
  bool read_start();
  bool read_reasoning(std::string& into);
  bool read_answer(ReplyParts& parts);
  /// `text` follows an opener, and is moved past the calls.
  Found read_calls(std::string_view& text, bool has_opener, std::vector<ToolCall>& calls) const;
  /// `object` was parsed from `json`.
  [[nodiscard]] std::optional<ToolCall> read_call(const Json& object, std::string_view json,
                                                  bool has_opener) const;
  /// Moves the text before the first marker, less its trailing white space, to `into`. Returns that
  /// marker, which is then the first thing held after the white space.
  const std::string* release(const std::vector<std::string>& markers, std::string& into);

  const Setup& setup_;
  Stage stage_;
  std::string held_;
  bool last_ = false;
  bool trims_;               // White space that comes next is dropped.
  bool may_be_bare_ = true;  // The answer has had no text yet.
  bool has_called_ = false;
};

}  // namespace clearhead::serve
