// What the page looks at, and how it names the model's parts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"
#include "loaded/loaded_model.h"
#include "view/answer.h"

namespace clearhead::viewer {

/// The model's name, without the path to it if it is a folder.
std::string shareable_name(const Origin& origin);
const char* name_of(AttentionKind kind);
/// The kinds of attention that a model has, in the order in which it runs them.
std::vector<AttentionKind> kinds_of(const Spec& spec);
/// Throws unless the model has that kind.
AttentionKind read_kind(const Spec& spec, const Json& name);
const StackSpec& stack_of(const Spec& spec, AttentionKind kind);
/// A hook point inside one layer's attention of that kind.
HookPoint attention_point(const Spec& spec, AttentionKind kind, int layer, Site site);

/// Empty unless the input is a pair.
std::string second_of(const Input& input);
/// The page holds its text and sends it with each question, so a huge one becomes an excerpt.
Input shorten_for_page(const LoadedModel& model, const Input& input);

/// A string is text, and a list is ids.
std::optional<Input> read_input(const Json& given);
void write_input(Answer& out, std::string_view name, const std::optional<Input>& input);
/// Throws, in words that suit a page, unless `input` has from 1 to `limit` tokens.
void require_length(const LoadedModel& model, const Input& input, int limit, std::string_view what);

struct Head {
  AttentionKind kind;
  int layer;
  int head;

  bool operator==(const Head&) const = default;
};

/// A text, and what is done to the model while it reads it.
struct ViewRequest {
  Input text;
  std::optional<Input> target;
  bool truncate = false;
  std::vector<Head> off;  ///< Heads that the page can switch on again.
  Edits other_edits;

  /// Sorts `options.edits` into heads that are off and the rest.
  static ViewRequest from(const Spec& spec, Input text, const ViewOptions& options);
  /// With the text, target and heads that a question names, if it names any.
  [[nodiscard]] ViewRequest changed_by(const Spec& spec, const Json& question) const;
  /// Whether the two give the same run, given that one was made from the other.
  [[nodiscard]] bool same_as(const ViewRequest& other) const;

  [[nodiscard]] Edits edits(const Spec& spec) const;
  [[nodiscard]] bool is_edited() const { return !off.empty() || !other_edits.empty(); }
};

}  // namespace clearhead::viewer
